//! Checks what the user has set, and reads the inputs.

use super::environment::{EnvironmentFlags, LTO};
use super::flags::Flags;
use super::folder;
use super::input::Input;
use super::options::{ArchOptions, BundleOptions, Compression, FastCompile, LinkOptions};
use super::selection::Selection;
use super::source::{InputKind, SourceOptions};
use crate::base::error::{Error, Result, bail};
use crate::base::{env, watch};
use cuda_image::__private::manifest::Mapping;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};

const JOBS_VARIABLE: &str = "CUDA_BUILD_JOBS";
const INCREMENTAL_VARIABLE: &str = "CUDA_BUILD_INCREMENTAL";
/// Set by `cargo fatbin prepare`: `<check or write>:<package>:<a new folder for the results>`.
pub const PREPARE_VARIABLE: &str = "CUDA_BUILD_PREPARE";

/// All that a builder or a table in `Cargo.toml` has set. None of it is checked yet.
#[derive(Clone, Default, Debug)]
pub struct Settings {
    pub selection: Selection,
    /// The options that every source has before its own.
    pub common: SourceOptions,
    pub options: BundleOptions,
    pub link: LinkOptions,
    /// What the crate's C++ types mean in Rust. It changes no compiled code.
    pub mapping: Mapping,
    pub archs: ArchOptions,
    /// The most compilers at once.
    pub jobs: Option<usize>,
    pub incremental: bool,
    pub out_dir: Option<PathBuf>,
    /// Whether the fatbin is left out of the executable.
    pub external: bool,
}

impl Settings {
    pub fn out_dir(&self) -> Result<PathBuf> {
        let out_dir = self.out_dir.clone().or_else(|| env::unwatched("OUT_DIR").map(PathBuf::from));
        let unset = || Error::new("OUT_DIR is not set; call this from build.rs, or set `out_dir`");
        Ok(env::crate_root().join(out_dir.ok_or_else(unset)?))
    }

    /// The flags of a source that has no options of its own.
    pub fn common_flags(&self) -> Result<Flags> {
        Flags::new(&EnvironmentFlags::read(&[]), std::slice::from_ref(&self.common))
    }

    fn jobs(&self) -> Result<Option<usize>> {
        // Not watched: it does not change the result.
        if let Some(text) = env::unwatched(JOBS_VARIABLE) {
            let Ok(jobs @ 1..) = text.parse() else {
                bail!("{JOBS_VARIABLE} is `{text}`; set it to a number from 1 up")
            };
            return Ok(Some(jobs));
        }
        if self.jobs == Some(0) {
            bail!("`jobs` is 0, so that nothing could be compiled; set it to a number from 1 up");
        }
        Ok(self.jobs)
    }

    fn is_incremental(&self) -> Result<bool> {
        let is_wanted = match env::var(INCREMENTAL_VARIABLE) {
            None => self.incremental,
            Some(text) if env::is_off(&text) => false,
            Some(text) if env::is_on(&text) => true,
            Some(text) => bail!("{INCREMENTAL_VARIABLE} is `{text}`; set it to 1 or 0"),
        };
        // What is prepared is shipped, and must be what a whole build gives.
        Ok(is_wanted && env::var(PREPARE_VARIABLE).is_none())
    }
}

/// What a plan is for. It displays as the word for that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProductKind {
    Bundle,
    Library,
}

impl fmt::Display for ProductKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bundle => "bundle",
            Self::Library => "library",
        })
    }
}

/// One bundle or static library to build.
pub struct Plan {
    pub product: ProductKind,
    pub name: String,
    /// Sorted by name. The variants of a file are side by side.
    pub inputs: Vec<Input>,
    pub options: BundleOptions,
    pub link: LinkOptions,
    /// What the crate's C++ types mean in Rust. It changes no compiled code.
    pub mapping: Mapping,
    pub archs: ArchOptions,
    /// The most compilers at once, if the crate or the environment limits them.
    pub jobs: Option<usize>,
    /// Whether only changed kernels are compiled. It is no part of the description, so prepared copies still match.
    pub incremental: bool,
    pub out_dir: PathBuf,
    pub external: bool,
    pub environment: EnvironmentFlags,
}

impl Plan {
    /// What messages call it, such as "the bundle `math`".
    pub fn title(&self) -> String {
        format!("the {} `{}`", self.product, self.name)
    }

    /// The number of its files, each of which may have several variants.
    pub fn file_count(&self) -> usize {
        self.inputs.chunk_by(Input::is_same_file).count()
    }

    /// The plan as text that is the same in every checkout.
    pub fn describe(&self) -> BTreeMap<String, Vec<String>> {
        let mut description: BTreeMap<_, _> =
            self.inputs.iter().map(|input| (input.distinct_name(), input.describe())).collect();
        self.add_bundle_options(&mut description);
        description
    }

    /// Adds the options of the whole bundle to a description of its inputs.
    pub fn add_bundle_options(&self, description: &mut BTreeMap<String, Vec<String>>) {
        let BundleOptions { compression, fast_compile, split_compile, register_budget, deny_spills, lto, relocatable } =
            self.options;
        // Prepared bundles store this. Defaults are left out, so that a new option does not outdate them.
        let mut words = Vec::new();
        if compression != Compression::default() {
            words.push(format!("compression {compression:?}"));
        }
        if fast_compile != FastCompile::default() {
            words.push(format!("fast-compile {fast_compile:?}"));
        }
        if let Some(budget) = register_budget {
            words.push(format!("register-budget {budget}"));
        }
        if split_compile {
            words.push("split-compile".to_owned());
        }
        if deny_spills {
            words.push("deny-spills".to_owned());
        }
        if lto {
            words.push("lto".to_owned());
        }
        if relocatable {
            words.push("relocatable".to_owned());
        }
        description.insert("bundle".to_owned(), words);
    }
}

/// The plan for one bundle of all the inputs.
pub fn one(settings: &Settings, name: &str) -> Result<Plan> {
    plan_of_all_inputs(settings, ProductKind::Bundle, name, bundle_environment(settings))
}

/// The plan for a static library of all the inputs.
pub fn library(settings: &Settings, name: &str) -> Result<Plan> {
    plan_of_all_inputs(settings, ProductKind::Library, name, EnvironmentFlags::read(&[]))
}

/// A plan for each of the files.
pub fn each(settings: &Settings) -> Result<Vec<Plan>> {
    let environment = bundle_environment(settings);
    let files = read_files(settings, &environment)?;
    let paths: Vec<&Path> = files.iter().map(|variants| variants[0].path.as_path()).collect();
    let names = names_by_stem(&paths);
    let mut plans = Vec::new();
    for (variants, name) in files.into_iter().zip(names) {
        plans.push(plan(settings, ProductKind::Bundle, name, variants, environment.clone())?);
    }
    Ok(plans)
}

fn bundle_environment(settings: &Settings) -> EnvironmentFlags {
    EnvironmentFlags::read(if settings.options.relocatable { LTO } else { &[] })
}

fn plan_of_all_inputs(
    settings: &Settings,
    product: ProductKind,
    name: &str,
    environment: EnvironmentFlags,
) -> Result<Plan> {
    let has_plain_characters = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    if name.is_empty() || name.len() > 200 || !has_plain_characters {
        bail!("{name:?} cannot name a {product}; use up to 200 letters, digits, `_` and `-`");
    }
    let inputs = read_files(settings, &environment)?.into_iter().flatten().collect();
    plan(settings, product, name.to_owned(), inputs, environment)
}

/// The inputs of each file, of which there is one unless the file has variants.
fn read_files(settings: &Settings, environment: &EnvironmentFlags) -> Result<Vec<Vec<Input>>> {
    watch::except_output_in(&settings.out_dir()?);
    let mut files = Vec::new();
    for sources in settings.selection.variants_by_file()? {
        let mut variants = Vec::new();
        for source in &sources {
            let mut input = Input::new(source, &settings.common, environment)?;
            input.is_variant = sources.len() > 1;
            variants.push(input);
        }
        files.push(variants);
    }
    files.sort_by_key(|variants| variants[0].name());
    if files.is_empty() && !settings.selection.exclusions.is_empty() {
        bail!("there is nothing to compile; add an input that `exclude` does not leave out");
    }
    if files.is_empty() {
        bail!("there is nothing to compile; add an input with `file`");
    }
    let instantiated = settings.common.instantiations.first().map(|first| ("instantiate", first.title()));
    if let Some((verb, name)) = instantiated.or(settings.common.exports.first().map(|first| ("export", first.as_str())))
    {
        let count = |kind| files.iter().filter(|variants| variants[0].kind == kind).count();
        let kind = if count(InputKind::Cuda) == 0 { InputKind::Cpp } else { InputKind::Cuda };

        match count(kind) {
            0 => bail!("cannot {verb} `{name}`, because no input is CUDA or C++ source; add the one that has it"),
            1 => {}
            sources => {
                let extension = if kind == InputKind::Cuda { "cu" } else { "cpp" };
                bail!("cannot tell which of {sources} .{extension} files should {verb} `{name}`; use `Source::{verb}`")
            }
        }
        for input in files.iter_mut().flatten().filter(|input| input.kind == kind) {
            input.add_builds_requests(&settings.common)?;
        }
    }
    Ok(files)
}

fn plan(
    settings: &Settings,
    product: ProductKind,
    name: String,
    mut inputs: Vec<Input>,
    environment: EnvironmentFlags,
) -> Result<Plan> {
    folder::tell_apart(inputs.iter_mut().flat_map(Input::folders_mut));
    let mut options = settings.options.clone();
    options.lto |= inputs.iter().any(|input| input.flags.lto);
    let plan = Plan {
        product,
        name,
        inputs,
        options,
        link: settings.link.clone(),
        mapping: settings.mapping.clone(),
        archs: settings.archs.clone(),
        jobs: settings.jobs()?,
        incremental: settings.is_incremental()?,
        out_dir: settings.out_dir()?,
        external: settings.external,
        environment,
    };
    check_variants(&plan)?;
    match product {
        ProductKind::Bundle => check_bundle(&plan)?,
        ProductKind::Library => check_library(&plan)?,
    }
    Ok(plan)
}

/// A file is linked in one way for all its architectures.
fn check_variants(plan: &Plan) -> Result<()> {
    for pair in plan.inputs.windows(2).filter(|pair| pair[0].is_same_file(&pair[1])) {
        let (one, other) = (&pair[0].flags, &pair[1].flags);
        if one.rdc != other.rdc || one.lto != other.lto {
            let label = &pair[0].label;
            bail!(
                "{label} is given both with and without -rdc=true or -dlto; pass that for all its archs, or for none"
            );
        }
    }
    Ok(())
}

/// Refuses what a bundle cannot have.
fn check_bundle(plan: &Plan) -> Result<()> {
    let title = plan.title();
    if plan.options.lto && plan.options.relocatable {
        bail!("{title} cannot be both `lto` and `relocatable`: the driver does not link LTO-IR; drop one");
    }
    if let Some(input) = plan.inputs.iter().find(|input| input.kind.is_host_only()) {
        bail!("{title} holds only device code, and {} is for the host; build it with `compile_static`", input.label);
    }
    Ok(())
}

/// Refuses what a library cannot have.
fn check_library(plan: &Plan) -> Result<()> {
    let title = plan.title();
    let is_unfit = |input: &&Input| {
        matches!(input.kind, InputKind::Ptx | InputKind::Cubin | InputKind::Fatbin | InputKind::NvvmIr)
    };
    if let Some(input) = plan.inputs.iter().find(is_unfit) {
        bail!("{title} takes only sources, objects and archives, and {} is not one; put it in a bundle", input.label);
    }
    if plan.options.relocatable || plan.external {
        bail!("{title} cannot have `relocatable` or `embed`, which are for bundles; for a device link, pass -rdc=true");
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+".contains(c);
    for library in &plan.link.libraries {
        if !library.starts_with(|c: char| c.is_ascii_alphabetic()) || !library.chars().all(is_plain) {
            bail!("{title} cannot link {library:?}; give one name, like \"cublas\", with no `-l` and no extension");
        }
    }
    Ok(())
}

/// Each path's stem, after as many of its folders as it takes to tell it from the others.
fn names_by_stem(paths: &[&Path]) -> Vec<String> {
    (0..paths.len()).map(|index| distinct_name(paths, index)).collect()
}

/// The shortest name of `paths[index]` that no other path has with as many folders, or else its stem.
fn distinct_name(paths: &[&Path], index: usize) -> String {
    let path = paths[index];
    for folders in 0..path.components().count() {
        let name = stem_with_folders(path, folders);
        let mut others = (0..paths.len()).filter(|&other| other != index);
        if others.all(|other| stem_with_folders(paths[other], folders) != name) {
            return name;
        }
    }
    stem_with_folders(path, 0)
}

/// The stem after the last `folders` folders, with `_` for all but letters and digits.
fn stem_with_folders(path: &Path, folders: usize) -> String {
    let stem = path.with_extension("");
    let parts = stem.components().filter(|part| matches!(part, Component::Normal(_)));
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy()).collect();
    let first = parts.len().saturating_sub(folders + 1);
    parts[first..].join("_").replace(|c: char| !c.is_alphanumeric(), "_")
}

#[test]
fn equal_stems_get_their_folders() {
    let paths = ["/c/a/k.cu", "/c/b/k.cu", "/c/x/b/k.cu", "/c/my-kernel.v2.cu"].map(Path::new);
    assert_eq!(names_by_stem(&paths), ["a_k", "c_b_k", "x_b_k", "my_kernel_v2"]);
}
