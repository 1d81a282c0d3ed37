//! The options that a user can give for loading, and for the driver's compiler and linker.
//!
//! They are plain values that are built by chaining setters. The `rank` module reads the strategy, and `raw_options`
//! turns the rest into the driver's form.

use cuda_image::{Arch, FallbackStrategy};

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

    /// Lets the driver's environment variables override the strategy. It cannot apply them to an image that we chose.
    pub(crate) fn with_environment(self) -> Self {
        if is_enabled("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT") {
            self.strategy(FallbackStrategy::PtxOnly)
        } else if is_enabled("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT") {
            self.strategy(FallbackStrategy::BinaryOnly)
        } else {
            self
        }
    }
}

/// Whether the environment variable `name` is 1. `alias` is read only if `name` is not set.
fn is_enabled(name: &str, alias: &str) -> bool {
    let value = std::env::var(name).or_else(|_| std::env::var(alias));
    value.is_ok_and(|value| value.trim() == "1")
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
    pub(super) max_registers: Option<u32>,
    pub(super) threads_per_block: Option<u32>,
    pub(super) opt_level: Option<OptLevel>,
    pub(crate) target: Option<Arch>,
    pub(super) debug_info: Option<bool>,
    pub(super) line_info: Option<bool>,
    pub(super) cache_mode: Option<CacheMode>,
    pub(super) verbose: Option<bool>,
}

/// Defines a setter for each option, with the name of its field.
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
