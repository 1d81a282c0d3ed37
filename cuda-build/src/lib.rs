//! Compiles CUDA kernels from a build script into cached, compressed fatbins for many GPUs.
//!
//! ```no_run
//! // In build.rs
//! cuda_build::Build::new().file("kernels/math.cu").compile("math");
//! ```
//!
//! `cuda_rt::include_fatbin!(mod math)` then gives the crate a typed handle for every kernel.
//! `docs/configuration.md` in the repository lists every option and environment variable.

mod api;
mod archs;
mod builder;
mod bundle;
mod cache;
mod cargo;
mod cargo_toml;
#[cfg(feature = "cli")]
mod cli;
mod compile;
mod env;
mod error;
mod gpus;
mod interface;
mod link;
mod output;
mod plan;
mod prepared;
mod preprocess;
mod session;
mod source;
mod static_lib;
mod toolkit;
mod watch;
mod words;

pub use builder::{Build, Compression, FastCompile};
pub use cargo_toml::{compile_manifest, try_compile_manifest};
pub use error::Error;
pub use source::{InputKind, Source};

/// For this project's own tests, benchmarks and command. Not public API.
#[doc(hidden)]
pub mod __private {
    use std::path::{Path, PathBuf};

    #[cfg(feature = "cli")]
    pub use crate::cli::main as cli;
    #[cfg(fuzzing)]
    pub use crate::{
        interface::fuzz as fuzz_lowered_c, plan::fuzz as fuzz_flags, preprocess::fuzz as fuzz_line_markers,
    };

    /// The nvcc that a build would use.
    pub fn nvcc(install_under: &Path) -> Result<PathBuf, crate::Error> {
        Ok(crate::toolkit::find_nvcc(Some(install_under))?.map_err(crate::Error::new)?.path)
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 1000, rng_seed, failure_persistence: None, ..Default::default() }
}
