//! The builder: options, and the calls that start a build.

use crate::error::Error;
use crate::source::{Source, SourceOptions};
use crate::{bundle, cargo, plan, static_lib};
use std::path::{Path, PathBuf};

/// How a bundle's images are compressed. The driver decompresses the one that it loads.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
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
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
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
pub(crate) struct BundleOptions {
    pub compression: Compression,
    pub fast_compile: FastCompile,
    pub split_compile: bool,
    pub register_budget: Option<u32>,
    pub deny_spills: bool,
    pub lto: bool,
    pub relocatable: bool,
}

/// Builds bundles of CUDA kernels.
///
/// ```no_run
/// cuda_build::Build::new()
///     .file("kernels/math.cu")
///     .include("kernels/include")
///     .define("TILE", Some("32"))
///     .archs("80;90a")
///     .compile("math");
/// ```
///
/// Relative paths start at the crate root. The setters never fail; bad values are reported by the call that compiles.
#[derive(Clone, Default, Debug)]
pub struct Build {
    pub(crate) sources: Vec<Source>,
    pub(crate) common: SourceOptions,
    pub(crate) options: BundleOptions,
    pub(crate) archs: Option<String>,
    pub(crate) out_dir: Option<PathBuf>,
    pub(crate) external: bool,
}

impl Build {
    /// A build with no inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input of any [kind](crate::InputKind).
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.source(&Source::new(path))
    }

    /// Adds several inputs. Their order does not affect the result.
    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.sources.extend(paths.into_iter().map(Source::new));
        self
    }

    /// Adds an input with options of its own. It replaces an earlier input of the same path.
    pub fn source(&mut self, source: &Source) -> &mut Self {
        self.sources.push(source.clone());
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.common.includes.push(folder.as_ref().to_owned());
        self
    }

    /// Defines a macro as `value`, or as 1. The value reaches the preprocessor unchanged, commas and `$` included.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.common.defines.push((name.to_owned(), value.into().map(str::to_owned)));
        self
    }

    /// Adds one nvcc argument. Those that choose the target or the output are refused.
    pub fn flag(&mut self, flag: impl AsRef<str>) -> &mut Self {
        self.common.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Sets the architectures, such as `"80;90a"`. The variable `CUDA_BUILD_ARCHS` overrides this.
    ///
    /// Unless the list speaks of PTX, PTX is added so that every GPU from the lowest plain one up has an image.
    pub fn archs(&mut self, list: impl AsRef<str>) -> &mut Self {
        self.archs = Some(list.as_ref().to_owned());
        self
    }

    /// Writes the results to this folder instead of `OUT_DIR`.
    pub fn out_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.out_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Instantiates a kernel template, such as `"ops::reduce<float, 256>"`, and names its handle `rust_name`.
    ///
    /// With several `.cu` files, use [`Source::instantiate`] to say in which.
    pub fn instantiate(&mut self, instance: &str, rust_name: &str) -> &mut Self {
        self.common.instances.push((instance.to_owned(), rust_name.to_owned()));
        self
    }

    /// Sets how the images are compressed.
    pub fn compression(&mut self, compression: Compression) -> &mut Self {
        self.options.compression = compression;
        self
    }

    /// Trades optimisation for compile time, for the edit loop. This changes the machine code.
    pub fn fast_compile(&mut self, level: FastCompile) -> &mut Self {
        self.options.fast_compile = level;
        self
    }

    /// Lets nvcc optimise one file on several threads (`--split-compile`). This changes the machine code.
    pub fn split_compile(&mut self, enable: bool) -> &mut Self {
        self.options.split_compile = enable;
        self
    }

    /// Fails the build if a kernel uses more registers per thread. It is a check, and does not change the code.
    pub fn register_budget(&mut self, registers: u32) -> &mut Self {
        self.options.register_budget = Some(registers);
        self
    }

    /// Fails the build if a kernel spills registers to local memory.
    pub fn deny_spills(&mut self, enable: bool) -> &mut Self {
        self.options.deny_spills = enable;
        self
    }

    /// Optimises across the inputs when linking them.
    pub fn lto(&mut self, enable: bool) -> &mut Self {
        self.options.lto = enable;
        self
    }

    /// Leaves the bundle unlinked, so that `cuda_rt::Linker` can supply its undefined symbols at run time.
    pub fn relocatable(&mut self, enable: bool) -> &mut Self {
        self.options.relocatable = enable;
        self
    }

    /// With `false`, leaves `<name>.fatbin` out of the executable. The program loads it with `Bundle::open`.
    pub fn embed(&mut self, enable: bool) -> &mut Self {
        self.external = !enable;
        self
    }

    /// Builds one bundle. Several inputs are device-linked.
    ///
    /// It writes `<name>.fatbin`, a `<name>.<arch>.fatbin` for each architecture, and `<name>.manifest.json`.
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile(&self, name: &str) {
        cargo::exit_on_error(self.try_compile(name));
    }

    /// Like [`compile`](Self::compile), returning the error.
    pub fn try_compile(&self, name: &str) -> Result<(), Error> {
        bundle::build_all(&[plan::one(self, name)?])
    }

    /// Builds a bundle of each input, named by its stem. Equal stems get their folders as a prefix (`a_k`, `b_k`).
    ///
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile_each(&self) {
        cargo::exit_on_error(self.try_compile_each());
    }

    /// Like [`compile_each`](Self::compile_each), returning the error.
    pub fn try_compile_each(&self) -> Result<(), Error> {
        bundle::build_all(&plan::each(self)?)
    }

    /// Builds `.cu` files with host code (`<<<...>>>`) into a static library, and links it and the CUDA runtime.
    ///
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile_static(&self, name: &str) {
        cargo::exit_on_error(self.try_compile_static(name));
    }

    /// Like [`compile_static`](Self::compile_static), returning the error.
    pub fn try_compile_static(&self, name: &str) -> Result<(), Error> {
        static_lib::build(&plan::library(self, name)?)
    }
}
