//! The [`Source`] type, with which the user names one input and the options that can differ between inputs.
//!
//! The setters only store what they are given. It is checked when the source becomes an input of a plan.

use super::defines::Define;
use super::instances::Instantiation;
use super::repository::GitInclude;
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// What an input holds. It is told from the content unless [`Source::kind`] states it.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InputKind {
    /// CUDA C++.
    Cuda,
    /// PTX text.
    Ptx,
    /// A cubin.
    Cubin,
    /// A fatbin.
    Fatbin,
    /// A host object with device code.
    Object,
    /// A static library of such objects.
    Library,
    /// NVVM IR, as text or bitcode.
    NvvmIr,
    /// C++ for the host's compiler alone, in a library. It is never told from the content.
    Cpp,
    /// C for the host's compiler alone, in a library. It is never told from the content.
    C,
}

impl InputKind {
    /// Whether it has host code that is already compiled.
    pub(crate) fn has_host_objects(self) -> bool {
        matches!(self, Self::Object | Self::Library)
    }

    pub(crate) fn is_host_only(self) -> bool {
        matches!(self, Self::Cpp | Self::C)
    }
}

/// The options that both a whole build and one source can have.
#[derive(Clone, Default, Debug)]
pub struct SourceOptions {
    pub includes: Vec<PathBuf>,
    pub git_includes: Vec<GitInclude>,
    pub defines: Vec<Define>,
    pub defines_for: Vec<DefineFor>,
    pub flags: Vec<String>,
    pub instantiations: Vec<Instantiation>,
    pub exports: Vec<String>,
}

/// A macro for a range of architectures.
#[derive(Clone, Debug)]
pub struct DefineFor {
    pub archs: String,
    pub name: String,
    pub value: String,
}

impl SourceOptions {
    /// Defines a macro as `value`, or as 1.
    pub fn define(&mut self, name: &str, value: Option<&str>) {
        self.defines.push(Define { name: name.to_owned(), value: Some(value.unwrap_or("1").to_owned()) });
    }

    /// Defines a macro as `value`, or as 1, for the architectures in `archs`.
    pub fn define_for(&mut self, archs: &str, name: &str, value: Option<&str>) {
        let value = value.unwrap_or("1").to_owned();
        self.defines_for.push(DefineFor { archs: archs.to_owned(), name: name.to_owned(), value });
    }

    pub fn instantiate(&mut self, cpp: &str, rust_name: &str) {
        self.instantiations.push(Instantiation::One { cpp: cpp.to_owned(), rust_name: rust_name.to_owned() });
    }

    pub fn instantiate_each(&mut self, template: &str, choices: Vec<Vec<String>>) {
        self.instantiations.push(Instantiation::Product { template: template.to_owned(), choices });
    }
}

pub fn owned_choices(choices: &[&[&str]]) -> Vec<Vec<String>> {
    choices.iter().map(|values| values.iter().map(|value| value.to_string()).collect()).collect()
}

/// An input with options of its own, for [`Build::source`](crate::Build::source).
///
/// ```no_run
/// use cuda_build::{Build, Source};
///
/// Build::new()
///     .archs("75;80;90a")
///     .file("kernels/portable.cu")
///     .source(Source::new("kernels/bf16.cu").archs("80..").flag("--use_fast_math"))
///     .compile_each();
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) path: PathBuf,
    pub(crate) kind: Option<InputKind>,
    pub(crate) archs: Option<String>,
    pub(crate) options: SourceOptions,
}

impl Source {
    /// The file at `path`. A relative path starts at the crate root.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), kind: None, archs: None, options: SourceOptions::default() }
    }

    /// States what the file holds. A compiled file that holds something else is an error.
    pub fn kind(&mut self, kind: InputKind) -> &mut Self {
        self.kind = Some(kind);
        self
    }

    /// Builds this source only for those of the bundle's architectures that match.
    ///
    /// `ranges` is a list of `80..`, `..90`, `80..=89` or one architecture. `90` matches sm_90 and sm_90a, while `90a`
    /// matches only sm_90a.
    pub fn archs(&mut self, ranges: impl AsRef<str>) -> &mut Self {
        self.archs = Some(ranges.as_ref().to_owned());
        self
    }

    /// Adds a folder to search for headers, after the build's.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.options.includes.push(folder.as_ref().to_owned());
        self
    }

    /// Defines a macro, replacing the build's definition of it.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.options.define(name, value.into());
        self
    }

    /// Like [`Build::define_for`](crate::Build::define_for), in this source.
    pub fn define_for<'a>(&mut self, archs: &str, name: &str, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.options.define_for(archs, name, value.into());
        self
    }

    /// Adds an nvcc argument, after the build's.
    pub fn flag(&mut self, flag: impl AsRef<str>) -> &mut Self {
        self.options.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Like [`Build::export`](crate::Build::export), from this source.
    pub fn export(&mut self, name: &str) -> &mut Self {
        self.options.exports.push(name.to_owned());
        self
    }

    /// Like [`Build::instantiate`](crate::Build::instantiate), in this source.
    pub fn instantiate(&mut self, instance: &str, rust_name: &str) -> &mut Self {
        self.options.instantiate(instance, rust_name);
        self
    }

    /// Like [`Build::instantiate_each`](crate::Build::instantiate_each), in this source.
    pub fn instantiate_each(&mut self, template: &str, choices: &[&[&str]]) -> &mut Self {
        self.options.instantiate_each(template, owned_choices(choices));
        self
    }
}
