//! Turns [`JitOptions`] into the arrays of keys and values that the driver's loader and linker take.
//!
//! The driver also answers through those arrays, so its logs and the time that it took are read back from here.

use super::JitOptions;
use crate::driver::numbers::JitOption;
use crate::error::{Result, bail};
use cuda_image::{Arch, Suffix};
use std::ffi::{CStr, c_void};
use std::time::Duration;

const LOG_BYTES: usize = 1 << 16;
const SHORT_LOG_BYTES: usize = 1024;

/// The arrays that the driver takes. It writes to them for as long as a link lasts, and they never move.
pub struct RawOptions {
    keys: Vec<u32>,
    values: Vec<*mut c_void>,
    /// The info log, then the error log.
    logs: Vec<u8>,
}

/// The three arguments by which a driver function takes options. The pointers are valid while the [`RawOptions`] live.
pub struct OptionArrays {
    pub count: u32,
    pub keys: *mut u32,
    pub values: *mut *mut c_void,
}

/// The `CUjit_target` of an architecture.
fn jit_target(arch: Arch) -> u32 {
    const SPECIFIC_BASE: u32 = 0x10000;
    const FAMILY_BASE: u32 = 0x20000;
    match arch.suffix() {
        Suffix::Specific => SPECIFIC_BASE + arch.number(),
        Suffix::Family => FAMILY_BASE + arch.number(),
        _ => arch.number(),
    }
}

impl RawOptions {
    /// The options that are set, with no logs.
    pub fn new(jit: JitOptions) -> Result<Self> {
        if jit.target.is_some() && jit.threads_per_block.is_some() {
            bail!(InvalidInput, "the driver does not take `target` together with `threads_per_block`; drop one");
        }
        let mut raw = Self { keys: Vec::new(), values: Vec::new(), logs: Vec::new() };
        raw.push_if_set(JitOption::MaxRegisters, jit.max_registers);
        raw.push_if_set(JitOption::ThreadsPerBlock, jit.threads_per_block);
        raw.push_if_set(JitOption::OptLevel, jit.opt_level.map(|level| level as u32));
        raw.push_if_set(JitOption::Target, jit.target.map(jit_target));
        raw.push_if_set(JitOption::DebugInfo, jit.debug_info.map(u32::from));
        raw.push_if_set(JitOption::LineInfo, jit.line_info.map(u32::from));
        raw.push_if_set(JitOption::CacheMode, jit.cache_mode.map(|mode| mode as u32));
        raw.push_if_set(JitOption::Verbose, jit.verbose.map(u32::from));
        Ok(raw)
    }

    /// With room for the logs and the wall time.
    pub fn with_logs(jit: JitOptions) -> Result<Self> {
        Self::with_logs_of(LOG_BYTES, jit)
    }

    /// For a cubin, of which the driver has a few lines to say at most. Full-sized logs would slow its load.
    pub fn with_short_logs(jit: JitOptions) -> Result<Self> {
        Self::with_logs_of(SHORT_LOG_BYTES, jit)
    }

    fn with_logs_of(bytes: usize, jit: JitOptions) -> Result<Self> {
        let mut raw = Self::new(jit)?;
        raw.logs = vec![0; 2 * bytes];
        let info_log = raw.logs.as_mut_ptr();
        let error_log = info_log.wrapping_add(bytes);
        // The last byte of each log stays a NUL.
        let size = std::ptr::without_provenance_mut(bytes - 1);
        raw.push(JitOption::InfoLog, info_log.cast());
        raw.push(JitOption::InfoLogBytes, size);
        raw.push(JitOption::ErrorLog, error_log.cast());
        raw.push(JitOption::ErrorLogBytes, size);
        raw.push(JitOption::WallTime, std::ptr::null_mut());
        Ok(raw)
    }

    fn push(&mut self, key: JitOption, value: *mut c_void) {
        self.keys.push(key as u32);
        self.values.push(value);
    }

    /// The driver takes a number in the place of a pointer.
    fn push_if_set(&mut self, key: JitOption, number: Option<u32>) {
        if let Some(number) = number {
            self.push(key, std::ptr::without_provenance_mut(number as usize));
        }
    }

    pub fn arrays(&mut self) -> OptionArrays {
        OptionArrays { count: self.keys.len() as u32, keys: self.keys.as_mut_ptr(), values: self.values.as_mut_ptr() }
    }

    fn log(&self, start: usize) -> String {
        let bytes = self.logs.get(start..).unwrap_or_default();
        let text = CStr::from_bytes_until_nul(bytes).unwrap_or_default();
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
        let index = self.keys.iter().position(|&key| key == JitOption::WallTime as u32)?;
        let milliseconds = f32::from_bits(self.values[index].addr() as u32);
        Duration::try_from_secs_f32(milliseconds / 1000.0).ok()
    }
}
