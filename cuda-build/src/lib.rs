//! Compiles CUDA kernels from a build script into cached, compressed fatbins for many GPUs.
//!
//! ```no_run
//! // In build.rs
//! cuda_build::Build::new().file("kernels/math.cu").compile("math");
//! ```
//!
//! `cuda_rt::include_fatbin!(mod math)` then gives the crate a typed handle for every kernel.
//! `docs/configuration.md` in the repository lists every option and environment variable.

// The layers, from the bottom up. Each imports only those before it, which `tests/layers.rs` checks.
mod base;

mod syntax;

mod plan;

mod runner;

mod toolkit;

mod stage;

mod product;

mod entry;

pub use base::error::Error;
pub use cuda_image::{Arch, Suffix, Version};
pub use entry::builder::Build;
pub use entry::cargo_toml::{compile_manifest, try_compile_manifest};
pub use entry::products::{Product, compile_all, try_compile_all};
pub use plan::{Compression, Cudart, FastCompile, InputKind, Source};
pub use product::resolve::{Resolved, Toolkit};

/// For this project's own tests, benchmarks and command. Not public API.
#[doc(hidden)]
pub mod __private {
    use std::path::{Path, PathBuf};

    #[cfg(feature = "cli")]
    pub use crate::base::cargo::silence;
    #[cfg(feature = "cli")]
    pub use crate::entry::cli::{main as cli, prepare::Destination, prepare::Shelf};
    #[cfg(fuzzing)]
    pub use crate::plan::fuzz as fuzz_flags;
    #[cfg(fuzzing)]
    pub use crate::product::prepared::fuzz as fuzz_configuration;
    #[cfg(fuzzing)]
    pub use crate::runner::fuzz as fuzz_memory;
    #[cfg(fuzzing)]
    pub use crate::stage::{
        exports::fuzz as fuzz_exports, host::fuzz as fuzz_host, incremental::fuzz as fuzz_incremental,
        interface::fuzz as fuzz_lowered_c, preprocess::fuzz as fuzz_line_markers,
    };

    #[cfg(fuzzing)]
    pub use crate::toolkit::fuzz as fuzz_toolkit;

    /// The nvcc that a build would use.
    pub fn nvcc(install_under: &Path) -> Result<PathBuf, crate::Error> {
        Ok(crate::toolkit::find_nvcc(Some(install_under))?.required()?.path)
    }
}
