//! The options that hold for a whole bundle or library.
//!
//! The builder or `Cargo.toml` fills in a [`BundleOptions`], and the plan carries it to the layers above.

use serde::Deserialize;

/// How a bundle's images are compressed. The driver decompresses the one that it loads.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Compression {
    /// Zstandard at its usual level, on every image. It is LZ4 before CUDA 12.8, and in a static library before 13.
    #[default]
    Balance,
    /// None.
    None,
    /// LZ4, which is quickest to load.
    Speed,
    /// Zstandard at a high level, which is slow to build. Needs CUDA 12.8.
    Size,
}

/// How much optimisation nvcc gives up to compile sooner (`-Ofc`). Any level but `Off` changes the machine code.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FastCompile {
    /// The same code as plain nvcc.
    #[default]
    Off,
    /// Skips the few slowest passes. Needs CUDA 13.0.
    Min,
    /// Between `Min` and `Max`. Needs CUDA 13.0.
    Mid,
    /// The fastest compile and the slowest code. Needs CUDA 12.9.
    Max,
}

/// The options that hold for a whole bundle.
#[derive(Clone, Default, Debug)]
pub struct BundleOptions {
    pub compression: Compression,
    pub fast_compile: FastCompile,
    pub split_compile: bool,
    pub register_budget: Option<u32>,
    pub deny_spills: bool,
    pub lto: bool,
    pub relocatable: bool,
}

/// How a library gets the CUDA runtime.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cudart {
    /// It is linked into the program, which then needs only the driver.
    #[default]
    Static,
    /// The program loads the toolkit's shared library when it starts.
    Shared,
    /// Something else links it.
    None,
}

/// What a library is linked with. A bundle has no use for it.
#[derive(Clone, Default, Debug)]
pub struct LinkOptions {
    pub cudart: Cudart,
    /// The toolkit's libraries, by names like `cublas`.
    pub libraries: Vec<String>,
    pub whole_archive: bool,
}

/// The lists of architectures that the crate gives.
#[derive(Clone, Default, Debug)]
pub struct ArchOptions {
    /// It holds unless `CUDA_BUILD_ARCHS` is set.
    pub own: Option<String>,
    /// It holds only where nothing else chooses.
    pub default: Option<String>,
}
