//! Options for loading, and for the driver's compiler and linker.

use crate::error::{Result, bail};
use cuda_image::{Arch, FallbackStrategy, Suffix};
use cudarc::driver::sys::CUjit_option::{self, *};
use std::ffi::{CStr, c_void};
use std::time::Duration;

const LOG_BYTES: usize = 1 << 16;

/// How to choose an image and, if it is PTX, compile it.
///
/// ```
/// use cuda_rt::{FallbackStrategy, JitOptions, LoadOptions};
///
/// let options = LoadOptions::new().strategy(FallbackStrategy::PtxOnly).jit(JitOptions::new().max_registers(32));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct LoadOptions {
    pub(crate) strategy: FallbackStrategy,
    pub(crate) jit: JitOptions,
}

impl LoadOptions {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what to take from a fatbin that has no cubin for exactly this GPU.
    pub fn strategy(self, strategy: FallbackStrategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets the options for the driver's compiler.
    pub fn jit(self, jit: JitOptions) -> Self {
        Self { jit, ..self }
    }

    /// The driver cannot apply its own variables to an image that we chose.
    pub(crate) fn with_environment(self) -> Self {
        let is_set =
            |names: [&str; 2]| names.iter().find_map(|name| std::env::var(name).ok()).is_some_and(|v| v.trim() == "1");
        if is_set(["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"]) {
            self.strategy(FallbackStrategy::PtxOnly)
        } else if is_set(["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"]) {
            self.strategy(FallbackStrategy::BinaryOnly)
        } else {
            self
        }
    }
}

/// How hard the driver's compiler optimises.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum OptLevel {
    /// Not at all.
    O0,
    /// Level 1.
    O1,
    /// Level 2.
    O2,
    /// Level 3.
    O3,
    /// The most, and the default.
    O4,
}

/// Where loads from global memory are cached (ptxas's `-dlcm`).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum CacheMode {
    /// In L2 only (`cg`).
    L2Only = 1,
    /// In L1 and L2 (`ca`).
    All = 2,
}

/// Options for the driver's compiler and linker. What is not set is left to the driver.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct JitOptions {
    max_registers: Option<u32>,
    threads_per_block: Option<u32>,
    opt_level: Option<OptLevel>,
    pub(crate) target: Option<Arch>,
    debug_info: Option<bool>,
    line_info: Option<bool>,
    cache_mode: Option<CacheMode>,
    verbose: Option<bool>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $ty:ty);)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $value: $ty) -> Self {
            Self { $name: Some($value), ..self }
        }
    )*};
}

impl JitOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Limits the registers of a thread.
        max_registers(registers: u32);
        /// Limits the registers so that a block can have this many threads. It cannot be combined with a target.
        threads_per_block(threads: u32);
        /// Sets how hard to optimise.
        opt_level(level: OptLevel);
        /// Compiles and links for this architecture instead of the context's. It cannot be set for one input.
        target(arch: Arch);
        /// Generates debug information.
        debug_info(enable: bool);
        /// Generates line numbers.
        line_info(enable: bool);
        /// Sets where loads are cached.
        cache_mode(mode: CacheMode);
        /// Makes the info log list what each kernel uses.
        verbose(enable: bool);
    }
}

/// The arrays that the driver takes. It writes to them for as long as a link lasts, and they never move.
pub struct RawOptions {
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
    /// The info log, then the error log.
    logs: Vec<u8>,
}

impl RawOptions {
    pub fn new(jit: JitOptions) -> Result<Self> {
        if jit.target.is_some() && jit.threads_per_block.is_some() {
            bail!(InvalidInput, "the driver does not take `target` together with `threads_per_block`; drop one");
        }
        let target = jit.target.map(|arch| match arch.suffix() {
            Suffix::Specific => arch.number() + 0x10000,
            Suffix::Family => arch.number() + 0x20000,
            _ => arch.number(),
        });
        let mut raw = Self { keys: Vec::new(), values: Vec::new(), logs: Vec::new() };
        for (key, value) in [
            (CU_JIT_MAX_REGISTERS, jit.max_registers),
            (CU_JIT_THREADS_PER_BLOCK, jit.threads_per_block),
            (CU_JIT_OPTIMIZATION_LEVEL, jit.opt_level.map(|level| level as u32)),
            (CU_JIT_TARGET, target),
            (CU_JIT_GENERATE_DEBUG_INFO, jit.debug_info.map(u32::from)),
            (CU_JIT_GENERATE_LINE_INFO, jit.line_info.map(u32::from)),
            (CU_JIT_CACHE_MODE, jit.cache_mode.map(|mode| mode as u32)),
            (CU_JIT_LOG_VERBOSE, jit.verbose.map(u32::from)),
        ] {
            value.into_iter().for_each(|value| raw.push(key, std::ptr::without_provenance_mut(value as usize)));
        }
        Ok(raw)
    }

    /// With room for the logs and the wall time.
    pub fn with_logs(jit: JitOptions) -> Result<Self> {
        Self::with_logs_of(LOG_BYTES, jit)
    }

    /// For a cubin, of which the driver has a few lines to say at most. Full-sized logs would slow its load.
    pub fn with_short_logs(jit: JitOptions) -> Result<Self> {
        Self::with_logs_of(1024, jit)
    }

    fn with_logs_of(bytes: usize, jit: JitOptions) -> Result<Self> {
        let mut raw = Self { logs: vec![0; 2 * bytes], ..Self::new(jit)? };
        // The last byte of each log stays a NUL.
        let (logs, size) = (raw.logs.as_mut_ptr(), std::ptr::without_provenance_mut(bytes - 1));
        raw.push(CU_JIT_INFO_LOG_BUFFER, logs.cast());
        raw.push(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, size);
        raw.push(CU_JIT_ERROR_LOG_BUFFER, logs.wrapping_add(bytes).cast());
        raw.push(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, size);
        raw.push(CU_JIT_WALL_TIME, std::ptr::null_mut());
        Ok(raw)
    }

    fn push(&mut self, key: CUjit_option, value: *mut c_void) {
        self.keys.push(key as u32);
        self.values.push(value);
    }

    pub fn parts(&mut self) -> (u32, *mut u32, *mut *mut c_void) {
        (self.keys.len() as u32, self.keys.as_mut_ptr(), self.values.as_mut_ptr())
    }

    fn log(&self, start: usize) -> String {
        let text = CStr::from_bytes_until_nul(self.logs.get(start..).unwrap_or_default()).unwrap_or_default();
        text.to_string_lossy().trim_end().to_owned()
    }

    pub fn info_log(&self) -> String {
        self.log(0)
    }

    pub fn error_log(&self) -> String {
        self.log(self.logs.len() / 2)
    }

    /// The driver writes milliseconds, as a `float`, over the option's value.
    pub fn wall_time(&self) -> Option<Duration> {
        let slot = self.values[self.keys.iter().position(|&key| key == CU_JIT_WALL_TIME as u32)?];
        Duration::try_from_secs_f32(f32::from_bits(slot.addr() as u32) / 1000.0).ok()
    }
}
