//! From a builder to checked descriptions of bundles. Nothing here needs a toolkit.

mod defines;
mod environment;
mod flags;
mod folder;
mod forwarded;
mod input;
mod options;
mod range;

pub use defines::{Define, header as defines_header};
pub use environment::EnvironmentFlags;
pub use flags::{Flags, Include, PreInclude};
pub use folder::Folder;
pub use forwarded::{ROOT_LINK, with_absolute_paths};
pub use input::{Input, is_identifier};

use crate::builder::BundleOptions;
use crate::error::{Error, Result, bail};
use crate::{Build, InputKind, Source, env};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// One bundle or static library to build.
pub struct Plan {
    pub name: String,
    /// Sorted by name.
    pub inputs: Vec<Input>,
    pub options: BundleOptions,
    /// The crate's own list of architectures.
    pub archs: Option<String>,
    pub out_dir: PathBuf,
    pub external: bool,
    pub environment: EnvironmentFlags,
}

impl Plan {
    /// The plan as text that is the same in every checkout.
    pub fn describe(&self) -> BTreeMap<String, Vec<String>> {
        let inputs = self.inputs.iter().map(|input| (input.name(), input.describe()));
        inputs.chain([self.describe_bundle()]).collect()
    }

    /// The entry of [`describe`](Self::describe) for the options of the whole bundle.
    pub fn describe_bundle(&self) -> (String, Vec<String>) {
        let BundleOptions { compression, fast_compile, split_compile, register_budget, deny_spills, lto, relocatable } =
            self.options;
        // Prepared bundles store this. Defaults are left out, so that a new option does not outdate them.
        let set = [
            (compression != Default::default()).then(|| format!("compression {compression:?}")),
            (fast_compile != Default::default()).then(|| format!("fast-compile {fast_compile:?}")),
            register_budget.map(|budget| format!("register-budget {budget}")),
            split_compile.then(|| "split-compile".to_owned()),
            deny_spills.then(|| "deny-spills".to_owned()),
            lto.then(|| "lto".to_owned()),
            relocatable.then(|| "relocatable".to_owned()),
        ];
        ("bundle".to_owned(), set.into_iter().flatten().collect())
    }
}

/// The plan for one bundle of all the builder's inputs.
pub fn one(build: &Build, name: &str) -> Result<Plan> {
    named(build, name, bundle_environment(build))
}

/// The plan for a static library of all the builder's inputs.
pub fn library(build: &Build, name: &str) -> Result<Plan> {
    named(build, name, EnvironmentFlags::read(&[environment::LTO, environment::RELOCATABLE]))
}

/// A plan for each of the builder's inputs.
pub fn each(build: &Build) -> Result<Vec<Plan>> {
    let environment = bundle_environment(build);
    let inputs = inputs(build, &environment)?;
    let names = names_by_stem(&inputs.iter().map(|input| input.path.as_path()).collect::<Vec<_>>());
    inputs.into_iter().zip(names).map(|(input, name)| plan(build, name, vec![input], environment.clone())).collect()
}

fn bundle_environment(build: &Build) -> EnvironmentFlags {
    EnvironmentFlags::read(if build.options.relocatable { &[environment::LTO] } else { &[] })
}

fn named(build: &Build, name: &str, environment: EnvironmentFlags) -> Result<Plan> {
    if name.is_empty() || name.len() > 200 || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
        bail!("{name:?} cannot name a bundle; use up to 200 letters, digits, `_` and `-`");
    }
    plan(build, name.to_owned(), inputs(build, &environment)?, environment)
}

fn inputs(build: &Build, environment: &EnvironmentFlags) -> Result<Vec<Input>> {
    let root = env::crate_root();
    let by_path: BTreeMap<PathBuf, &Source> = build.sources.iter().map(|s| (root.join(&s.path), s)).collect();
    let inputs = by_path.values().map(|source| Input::new(source, &build.common, environment));
    let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
    inputs.sort_by_key(Input::name);
    if inputs.is_empty() {
        bail!("there is nothing to compile; add an input with `file`");
    }
    let sources = inputs.iter().filter(|input| input.kind == InputKind::Cuda).count();
    if let Some((instance, _)) = build.common.instances.first().filter(|_| sources != 1) {
        bail!("cannot tell which of {sources} .cu files should instantiate `{instance}`; use `Source::instantiate`");
    }
    Ok(inputs)
}

fn plan(build: &Build, name: String, mut inputs: Vec<Input>, environment: EnvironmentFlags) -> Result<Plan> {
    folder::tell_apart(inputs.iter_mut().flat_map(Input::folders_mut));
    let out_dir = build.out_dir.clone().or_else(|| env::unwatched("OUT_DIR").map(PathBuf::from));
    let out_dir = out_dir.ok_or_else(|| Error::new("OUT_DIR is not set; call this from build.rs, or set `out_dir`"))?;
    let mut options = build.options.clone();
    options.lto |= inputs.iter().any(|input| input.flags.lto);
    if options.lto && options.relocatable {
        bail!("the bundle `{name}` cannot be both `lto` and `relocatable`: the driver does not link LTO-IR; drop one");
    }
    let out_dir = env::crate_root().join(out_dir);
    Ok(Plan { name, inputs, options, archs: build.archs.clone(), out_dir, external: build.external, environment })
}

/// Each path's stem, after as many of its folders as it takes to tell it from the others.
fn names_by_stem(paths: &[&Path]) -> Vec<String> {
    let name = |path: &Path, folders: usize| {
        let stem = path.with_extension("");
        let parts = stem.components().filter(|part| matches!(part, Component::Normal(_)));
        let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy()).collect();
        parts[parts.len().saturating_sub(folders + 1)..].join("_").replace(|c: char| !c.is_alphanumeric(), "_")
    };
    let unique = |(index, path): (usize, &&Path)| {
        let clashes = |n| paths.iter().enumerate().any(|(i, other)| i != index && name(other, n) == name(path, n));
        name(path, (0..path.components().count()).find(|&folders| !clashes(folders)).unwrap_or(0))
    };
    paths.iter().enumerate().map(unique).collect()
}

/// Splits flags, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(text: &str) {
    for word in crate::words::split(text).into_iter().chain(crate::words::split_file(text)) {
        options::Argument::parse(&word).takes_next();
        crate::words::for_host(&word);
    }
    if let Ok(defines) = Define::parse_list(text) {
        let lines = defines_header(&defines).lines().count();
        assert_eq!(lines, 2 * defines.len(), "a definition must not reach into another line");
    }
}

#[test]
fn equal_stems_get_their_folders() {
    let paths = ["/c/a/k.cu", "/c/b/k.cu", "/c/x/b/k.cu", "/c/my-kernel.v2.cu"].map(Path::new);
    assert_eq!(names_by_stem(&paths), ["a_k", "c_b_k", "x_b_k", "my_kernel_v2"]);
}
