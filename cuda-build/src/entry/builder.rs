//! The [`Build`] type, with which a build script says what to compile.
//!
//! Its setters collect [`Settings`]. Its `compile` methods turn those into plans, and have the product layer build
//! them.

use crate::base::error::Error;
use crate::entry::exit::exit_on_error;
use crate::plan::repository::GitInclude;
use crate::plan::{self, Compression, Cudart, FastCompile, Named, Settings, Source};
use crate::product::batch;
use crate::product::resolve::{self, Resolved};
use cuda_image::__private::manifest::RustType;
use std::path::Path;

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
    pub(super) settings: Settings,
}

impl Build {
    /// A build with no inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input of any [kind](crate::InputKind).
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.files([path])
    }

    /// Adds several inputs. Their order does not affect the result.
    pub fn files(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> &mut Self {
        self.settings.selection.named.extend(paths.into_iter().map(|path| Named::File(path.as_ref().to_owned())));
        self
    }

    /// Adds the files that match a pattern, such as `"kernels/**/*.cu"`. At least one must. A new one reruns the build.
    pub fn glob(&mut self, pattern: impl AsRef<str>) -> &mut Self {
        self.settings.selection.patterns.push(pattern.as_ref().to_owned());
        self
    }

    /// Leaves out the inputs that match a pattern, except those given as a [`source`](Self::source).
    ///
    /// A pattern with no `/`, such as `"moe_*.cu"`, is the name of a file or folder anywhere. Any other is a path.
    pub fn exclude(&mut self, pattern: impl AsRef<str>) -> &mut Self {
        self.settings.selection.exclusions.push(pattern.as_ref().to_owned());
        self
    }

    /// Adds an input with options of its own.
    ///
    /// It holds over a [`file`](Self::file) of the same path. Two sources of one path are both built if their
    /// [`archs`](Source::archs) are disjoint.
    pub fn source(&mut self, source: &Source) -> &mut Self {
        self.settings.selection.named.push(Named::Source(source.clone()));
        self
    }

    /// Adds a folder to search for headers.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.settings.common.includes.push(folder.as_ref().to_owned());
        self
    }

    /// Adds a folder of a git repository to search for headers. `commit` is a full hash.
    ///
    /// The commit is fetched once, into the cache. The variable `CUDA_BUILD_GIT_<NAME>`, where `NAME` is the end of the URL
    /// in capitals, names a local copy to use instead.
    pub fn git_include(&mut self, url: &str, commit: &str, folder: &str) -> &mut Self {
        let include = GitInclude { url: url.to_owned(), commit: commit.to_owned(), folder: folder.to_owned() };
        self.settings.common.git_includes.push(include);
        self
    }

    /// Like [`git_include`](Self::git_include), for `include` and `tools/util/include` of NVIDIA's CUTLASS.
    pub fn cutlass(&mut self, commit: &str) -> &mut Self {
        self.settings.common.git_includes.extend(GitInclude::of_cutlass(commit));
        self
    }

    /// Defines a macro as `value`, or as 1. The value reaches the preprocessor unchanged, commas and `$` included.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.settings.common.define(name, value.into());
        self
    }

    /// Like [`define`](Self::define), only for the architectures in ranges like `"..80"`, as [`Source::archs`] takes them.
    ///
    /// In a library it reaches only device code, because one host code serves every GPU.
    pub fn define_for<'a>(&mut self, archs: &str, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.settings.common.define_for(archs, name, value.into());
        self
    }

    /// Adds one nvcc argument. Those that choose the target or the output are refused.
    pub fn flag(&mut self, flag: impl AsRef<str>) -> &mut Self {
        self.settings.common.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Sets the architectures, such as `"80;90a"`. The variable `CUDA_BUILD_ARCHS` overrides this.
    ///
    /// Unless the list speaks of PTX, PTX is added so that every GPU from the lowest plain one up has an image.
    pub fn archs(&mut self, list: impl AsRef<str>) -> &mut Self {
        self.settings.archs.own = Some(list.as_ref().to_owned());
        self
    }

    /// Sets the architectures for when neither [`archs`](Self::archs) nor a variable like `CUDA_COMPUTE_CAP` does.
    ///
    /// In this list, `native` on a machine with no GPU stands for the toolkit's default.
    pub fn default_archs(&mut self, list: impl AsRef<str>) -> &mut Self {
        self.settings.archs.default = Some(list.as_ref().to_owned());
        self
    }

    /// Sets the most compilers that run at once, within Cargo's `-j`. The variable `CUDA_BUILD_JOBS` overrides this.
    pub fn jobs(&mut self, jobs: usize) -> &mut Self {
        self.settings.jobs = Some(jobs);
        self
    }

    /// Writes the results to this folder instead of `OUT_DIR`.
    pub fn out_dir(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.settings.out_dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Instantiates a kernel template, such as `"ops::reduce<float, 256>"`, and names its handle `rust_name`.
    ///
    /// In a library it takes a C++ host function, or an instance of a template for one, and names its binding.
    ///
    /// With several `.cu` files, use [`Source::instantiate`] to say in which.
    pub fn instantiate(&mut self, instance: &str, rust_name: &str) -> &mut Self {
        self.settings.common.instantiate(instance, rust_name);
        self
    }

    /// Instantiates a template for every combination of its arguments. `choices` has a list of values for each argument.
    ///
    /// ```no_run
    /// // Six kernels, from `ops::reduce<float, 64>` to `ops::reduce<int, 256>`.
    /// cuda_build::Build::new()
    ///     .file("kernels/reduce.cu")
    ///     .instantiate_each("ops::reduce", &[&["float", "int"], &["64", "128", "256"]])
    ///     .compile("kernels");
    /// ```
    ///
    /// Each gets the Rust name that its C++ name gives, such as `ops::reduce_f32_64`. A product has at most 4,096 instances.
    pub fn instantiate_each(&mut self, template: &str, choices: &[&[&str]]) -> &mut Self {
        self.settings.common.instantiate_each(template, crate::plan::owned_choices(choices));
        self
    }

    /// Gives Rust a macro, a `constexpr` or `static const` value, an enumerator, or a type that no kernel uses.
    ///
    /// ```no_run
    /// cuda_build::Build::new().file("kernels/sim.cu").export("TILE").export("geo::EPS").export("FileHeader").compile("sim");
    /// ```
    ///
    /// A value becomes a `const` with the type and the value that the compiler gives it, such as `sim::geo::EPS`. It is an error if
    /// that differs between architectures. With several `.cu` files, use [`Source::export`] to say from which.
    pub fn export(&mut self, name: &str) -> &mut Self {
        self.settings.common.exports.push(name.to_owned());
        self
    }

    /// Sets how the images are compressed.
    pub fn compression(&mut self, compression: Compression) -> &mut Self {
        self.settings.options.compression = compression;
        self
    }

    /// Trades optimisation for compile time, for the edit loop. This changes the machine code.
    pub fn fast_compile(&mut self, level: FastCompile) -> &mut Self {
        self.settings.options.fast_compile = level;
        self
    }

    /// After an edit, compiles only the kernels that it can have changed. This can change the machine code.
    ///
    /// `CUDA_BUILD_INCREMENTAL` overrides it. `docs/edit-loop.md` in the repository has the details.
    pub fn incremental(&mut self, enable: bool) -> &mut Self {
        self.settings.incremental = enable;
        self
    }

    /// Lets nvcc optimise one file on several threads (`--split-compile`). This changes the machine code.
    pub fn split_compile(&mut self, enable: bool) -> &mut Self {
        self.settings.options.split_compile = enable;
        self
    }

    /// Fails the build if a kernel uses more registers per thread. It is a check, and does not change the code.
    pub fn register_budget(&mut self, registers: u32) -> &mut Self {
        self.settings.options.register_budget = Some(registers);
        self
    }

    /// Fails the build if a kernel spills registers to local memory.
    pub fn deny_spills(&mut self, enable: bool) -> &mut Self {
        self.settings.options.deny_spills = enable;
        self
    }

    /// Optimises across the inputs when linking them.
    pub fn lto(&mut self, enable: bool) -> &mut Self {
        self.settings.options.lto = enable;
        self
    }

    /// Leaves the bundle unlinked, so that `cuda_rt::Linker` can supply its undefined symbols at run time.
    pub fn relocatable(&mut self, enable: bool) -> &mut Self {
        self.settings.options.relocatable = enable;
        self
    }

    /// With `false`, leaves `<name>.fatbin` out of the executable. The program loads it with `Bundle::open`.
    pub fn embed(&mut self, enable: bool) -> &mut Self {
        self.settings.external = !enable;
        self
    }

    /// Links a library with one of the toolkit's, such as `"cublas"`, or with the driver, `"cuda"`.
    pub fn link(&mut self, library: impl AsRef<str>) -> &mut Self {
        self.settings.link.libraries.push(library.as_ref().to_owned());
        self
    }

    /// Sets how a library gets the CUDA runtime.
    pub fn cudart(&mut self, cudart: Cudart) -> &mut Self {
        self.settings.link.cudart = cudart;
        self
    }

    /// Links every file of a library, for one that the program never calls and that works through its static initialisers.
    pub fn whole_archive(&mut self, enable: bool) -> &mut Self {
        self.settings.link.whole_archive = enable;
        self
    }

    /// Says that the C++ struct or enum `cpp` is this Rust type, such as `crate::Point`. The two are compared field by field.
    ///
    /// Generated handles and bindings then have the Rust type. A product that has no such C++ type is not affected.
    pub fn rust_type(&mut self, cpp: impl AsRef<str>, rust: impl AsRef<str>) -> &mut Self {
        self.map_type(cpp.as_ref(), RustType { text: rust.as_ref().to_owned(), is_unchecked: false })
    }

    /// Like [`rust_type`](Self::rust_type), for a type whose fields cannot be compared, as those of another crate's often cannot.
    ///
    /// You vouch for the fields. The size and the alignment are still compared, and declarations can then use the type unmarked.
    pub fn rust_type_unchecked(&mut self, cpp: impl AsRef<str>, rust: impl AsRef<str>) -> &mut Self {
        self.map_type(cpp.as_ref(), RustType { text: rust.as_ref().to_owned(), is_unchecked: true })
    }

    fn map_type(&mut self, cpp: &str, rust: RustType) -> &mut Self {
        self.settings.mapping.types.insert(cpp.to_owned(), rust);
        self
    }

    /// Says that a host function's result of the C++ type `cpp` tells whether it has failed, so that its binding returns `Result<()>`.
    ///
    /// `check` is the path of a `fn(T) -> Result<(), E>`, such as `crate::check`. `E` is an error or a string.
    pub fn status(&mut self, cpp: impl AsRef<str>, check: impl AsRef<str>) -> &mut Self {
        self.settings.mapping.statuses.insert(cpp.as_ref().to_owned(), check.as_ref().to_owned());
        self
    }

    /// Says that this host function returns a value, although that has the type of a [`status`](Self::status).
    pub fn plain_result(&mut self, function: impl AsRef<str>) -> &mut Self {
        self.settings.mapping.plain_results.insert(function.as_ref().to_owned());
        self
    }

    /// The architectures and the toolkit that this build would use, for a script that chooses files or `cfg`s by them.
    ///
    /// ```no_run
    /// let mut build = cuda_build::Build::new();
    /// if build.resolve().archs().iter().all(|arch| arch.number() >= 80) {
    ///     build.define("ENABLE_FP8", None);
    ///     println!("cargo::rustc-cfg=has_fp8");
    /// }
    /// ```
    ///
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn resolve(&self) -> Resolved {
        exit_on_error(self.try_resolve())
    }

    /// Like [`resolve`](Self::resolve), returning the error.
    pub fn try_resolve(&self) -> Result<Resolved, Error> {
        resolve::resolve(&self.settings)
    }

    /// Builds one bundle. Several inputs are device-linked.
    ///
    /// It writes `<name>.fatbin`, a `<name>.<arch>.fatbin` for each architecture, and `<name>.manifest.json`.
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile(&self, name: &str) {
        exit_on_error(self.try_compile(name));
    }

    /// Like [`compile`](Self::compile), returning the error.
    pub fn try_compile(&self, name: &str) -> Result<(), Error> {
        batch::build(&[vec![plan::one(&self.settings, name)?]])
    }

    /// Builds a bundle of each input, named by its stem. Equal stems get their folders as a prefix (`a_k`, `b_k`).
    ///
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile_each(&self) {
        exit_on_error(self.try_compile_each());
    }

    /// Like [`compile_each`](Self::compile_each), returning the error.
    pub fn try_compile_each(&self) -> Result<(), Error> {
        batch::build(&[plan::each(&self.settings)?])
    }

    /// Builds `.cu` files with host code (`<<<...>>>`) into a static library, and links it and the CUDA runtime.
    ///
    /// `cuda_rt::include_library!` then gives a typed function for each `extern "C"` function that they define.
    /// On failure it shows the error as Cargo shows errors, and ends the process.
    pub fn compile_static(&self, name: &str) {
        exit_on_error(self.try_compile_static(name));
    }

    /// Like [`compile_static`](Self::compile_static), returning the error.
    pub fn try_compile_static(&self, name: &str) -> Result<(), Error> {
        batch::build(&[vec![plan::library(&self.settings, name)?]])
    }
}
