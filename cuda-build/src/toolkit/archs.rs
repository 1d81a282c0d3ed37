//! Decides which GPU architectures to build.

use super::opened::Toolkit;
use crate::base::error::{Error, Result, bail};
use crate::base::{cargo, env};
use crate::plan::ArchOptions;
use crate::toolkit::gpus;
use cuda_image::__private::list;
use cuda_image::{Arch, ArchList, Capability, Preset, Suffix, Targets};
use std::collections::BTreeSet;
use std::fmt;

const NATIVE: &str = "native";
const DEFAULT: &str = "all-major";
/// The default leaves out older GPUs, which CUDA 13 dropped and much current code does not compile for.
const OLDEST_DEFAULT: u32 = 75;

/// Where a list comes from, which decides how it is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// `CUDA_BUILD_ARCHS`.
    Override,
    Crate,
    /// CMake's `CUDAARCHS`, in which an item with no suffix means a cubin and PTX.
    CMake,
    /// `CUDA_COMPUTE_CAP`, for which cudaforge builds the `a` or `f` target.
    ComputeCap,
    /// `TORCH_CUDA_ARCH_LIST`.
    PyTorch,
    /// The crate's `default_archs`, with `native` taken as the toolkit's default.
    CrateDefault,
    /// The crate's `default_archs`, where it has `native` and there is a GPU.
    NativeDefault,
    Default,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Override => "CUDA_BUILD_ARCHS",
            Self::Crate => "the crate's `archs`",
            Self::CMake => "CUDAARCHS",
            Self::ComputeCap => "CUDA_COMPUTE_CAP",
            Self::PyTorch => "TORCH_CUDA_ARCH_LIST",
            Self::CrateDefault | Self::NativeDefault => "the crate's `default_archs`",
            Self::Default => "the default",
        })
    }
}

/// The list that holds, and where it came from.
#[derive(Clone)]
pub struct Request {
    pub text: String,
    pub origin: Origin,
    pub list: ArchList,
    /// The targets that the crate's own list names.
    of_crate: BTreeSet<Arch>,
}

/// A target that is nearer to one GPU than the one that a list gives it, such as sm_90a for sm_90, or sm_89 for sm_80.
#[derive(Clone, Copy)]
pub struct Nearer {
    pub arch: Arch,
    /// What the GPU gets without it.
    pub usual: Arch,
    /// Whether the crate itself names `usual` for this GPU, and so has chosen that code.
    pub is_usual_chosen: bool,
    /// Whether no other GPU needs the cubin of `usual`.
    pub replaces_cubin: bool,
    /// Whether no other GPU needs its PTX either, or it has none.
    pub replaces_all: bool,
}

impl Nearer {
    pub fn add_to(&self, targets: &mut Targets, usual: &Targets) {
        targets.cubins.extend(usual.cubins.contains(&self.usual).then_some(self.arch));
        targets.ptx.extend(usual.ptx.contains(&self.usual).then_some(self.arch));
        if self.replaces_cubin {
            targets.cubins.remove(&self.usual);
        }
        if self.replaces_all {
            targets.ptx.remove(&self.usual);
        }
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c.is_whitespace() || matches!(c, ';' | ',' | '"' | '\'' | '\u{feff}'))
        .filter(|item| !item.is_empty())
}

/// The items of another tool's list that we can build. With no toolkit, that is all that we understand.
fn usable_items(list: &str, origin: Origin, toolkit: Option<&Toolkit>) -> String {
    let mut usable = Vec::new();
    for item in items(list) {
        match why_unusable(item, toolkit) {
            Some(why) => cargo::warn(&format!("`{item}` in {origin} is skipped: {why}")),
            None => usable.push(item),
        }
    }
    usable.join(";")
}

fn why_unusable(item: &str, toolkit: Option<&Toolkit>) -> Option<String> {
    let Ok(list) = item.parse::<ArchList>() else {
        return Some("it is not a GPU architecture".to_owned());
    };
    if let Some(toolkit) = toolkit
        && list.named().archs().into_iter().any(|arch| !toolkit.supports(arch))
    {
        return Some(format!("CUDA {} cannot build for it", toolkit.version));
    }
    if is_native(item) {
        return gpus::query().err();
    }
    None
}

fn is_native(item: &str) -> bool {
    item.to_lowercase().starts_with(NATIVE)
}

fn is_cross_build() -> bool {
    env::target().split('-').next() != env::host().split('-').next()
}

/// The driver and the GPUs that the result will run on, or why they are not known.
pub fn gpus_of_target() -> Result<&'static gpus::Driver, String> {
    if is_cross_build() {
        return Err(format!("the build is for another machine ({})", env::target()));
    }
    gpus::query()
}

/// The same, for a list that has `native`.
fn native_gpus() -> Result<&'static gpus::Driver, String> {
    cargo::watch_variable("CUDA_VISIBLE_DEVICES");
    gpus_of_target()
}

/// Whether a default list has `native`, and there is a GPU for it to stand for.
fn names_a_gpu_here(default: &str) -> bool {
    items(default).any(is_native) && native_gpus().is_ok()
}

/// The list with the toolkit's default in the place of `native`.
fn without_native(list: &str) -> String {
    let replace =
        |item: &str| if is_native(item) { item.to_lowercase().replacen(NATIVE, DEFAULT, 1) } else { item.to_owned() };
    Vec::from_iter(items(list).map(replace)).join(";")
}

/// The targets that a list names. A list that cannot be read has none.
fn named_archs(list: &str) -> BTreeSet<Arch> {
    list.parse::<ArchList>().map(|list| list.named().archs()).unwrap_or_default()
}

/// The target with all the features of a GPU.
fn most_specific(gpu: Arch) -> Arch {
    Arch::new(gpu.number(), if gpu.number() >= 90 { Suffix::Specific } else { Suffix::None })
}

fn is_for_arm() -> bool {
    env::target().starts_with("aarch64")
}

/// The target that cudaforge builds for a GPU.
fn with_suffix(arch: Arch) -> Arch {
    match (arch.number(), arch.suffix()) {
        (90..=120, Suffix::None) => Arch::new(arch.number(), Suffix::Specific),
        (121.., Suffix::None) => Arch::new(arch.number(), Suffix::Family),
        _ => arch,
    }
}

impl Request {
    /// The first list that is set.
    pub fn new(options: &ArchOptions, toolkit: Option<&Toolkit>) -> Result<Self> {
        let from_outside = |text, origin| Ok(Self::parse(text, origin, options)?.with_crates_suffixes(toolkit));
        if let Some(text) = env::var(&Origin::Override.to_string()) {
            return from_outside(text, Origin::Override);
        }
        if options.own.is_some() {
            return Self::declared(options);
        }
        for origin in [Origin::CMake, Origin::ComputeCap, Origin::PyTorch] {
            let text = usable_items(&env::var(&origin.to_string()).unwrap_or_default(), origin, toolkit);
            if !text.is_empty() {
                return from_outside(text, origin);
            }
        }
        match &options.default {
            Some(text) if names_a_gpu_here(text) => Self::parse(text.clone(), Origin::NativeDefault, options),
            _ => Self::declared(options),
        }
    }

    /// The list that would hold without the environment and without a GPU.
    pub fn declared(options: &ArchOptions) -> Result<Self> {
        match options {
            ArchOptions { own: Some(text), .. } => Self::parse(text.clone(), Origin::Crate, options),
            ArchOptions { default: Some(text), .. } => Self::parse(without_native(text), Origin::CrateDefault, options),
            _ => Self::parse(DEFAULT.to_owned(), Origin::Default, options),
        }
    }

    fn parse(text: String, origin: Origin, options: &ArchOptions) -> Result<Self> {
        let list = text.parse().map_err(|error| Error::new(format!("in {origin}, {error}")))?;
        let of_crate = options.own.as_deref().or(options.default.as_deref()).map(named_archs).unwrap_or_default();
        Ok(Self { text, origin, list, of_crate })
    }

    /// The `a` or `f` target that the crate names for a GPU. Its code may be a stub without that target's features.
    fn crates_target_for(&self, gpu: Capability, toolkit: Option<&Toolkit>) -> Option<Arch> {
        let is_supported = |arch: Arch| toolkit.is_none_or(|toolkit| toolkit.supports(arch));
        let fits = |arch: &Arch| arch.suffix() != Suffix::None && arch.cubin_runs_on(gpu) && is_supported(*arch);
        self.of_crate.iter().copied().rfind(fits)
    }

    /// The list with the crate's own `a` and `f` targets in the place of the plain ones.
    fn with_crates_suffixes(mut self, toolkit: Option<&Toolkit>) -> Self {
        let translate = |archs: &BTreeSet<Arch>| {
            let own = |arch: Arch| self.crates_target_for(arch.capability(), toolkit);
            archs.iter().map(|&arch| own(arch).filter(|_| arch.suffix() == Suffix::None).unwrap_or(arch)).collect()
        };
        let mut named = self.list.named().clone();
        named.cubins = translate(&named.cubins);
        // Plain PTX is for later GPUs, but a crate with no plain target may not compile for one.
        if self.of_crate.iter().all(|arch| arch.suffix() != Suffix::None) {
            named.ptx = translate(&named.ptx);
        }
        *self.list.named_mut() = named;
        self
    }

    /// The targets that the sources may have other code for than for `targets`, on the GPUs that the list is meant for.
    pub fn nearer_targets(&self, targets: &Targets, toolkit: &Toolkit) -> Vec<Nearer> {
        let gpus =
            Vec::from_iter(toolkit.archs.iter().copied().filter(|gpu| is_for_arm() || !gpu.capability().is_tegra()));
        let is_native = self.text.trim().eq_ignore_ascii_case(NATIVE);
        let nearer = |gpu: Arch| {
            let usual = targets.archs().into_iter().rfind(|arch| arch.cubin_runs_on(gpu.capability()))?;
            let is_its_own = usual.number() == gpu.number();
            let is_shared = gpus.iter().any(|other| *other != gpu && usual.cubin_runs_on(other.capability()));
            let replaces_cubin = is_its_own && (is_native || !is_shared);
            let nearer = Nearer {
                arch: most_specific(gpu),
                usual,
                is_usual_chosen: is_its_own && self.of_crate.contains(&usual),
                replaces_cubin,
                replaces_all: replaces_cubin && (is_native || !targets.ptx.contains(&usual)),
            };
            (nearer.arch != usual && (is_its_own || self.list.has_preset(Preset::AllMajor))).then_some(nearer)
        };
        gpus.iter().copied().filter_map(nearer).collect()
    }

    /// What the list's own tool would make of `targets`.
    pub fn in_dialect(&self, mut targets: Targets) -> Targets {
        match self.origin {
            Origin::CMake => {
                let bare = items(&self.text).filter_map(|item| item.parse::<Arch>().ok());
                targets.ptx.extend(bare.filter(|arch| self.list.named().archs().contains(arch)));
            }
            Origin::ComputeCap => targets.cubins = targets.cubins.into_iter().map(with_suffix).collect(),
            _ => {}
        }
        targets
    }

    fn expand(&self, toolkit: &Toolkit, native: impl Fn() -> Result<Vec<Arch>>) -> Result<Targets> {
        let is_default = matches!(self.origin, Origin::Default | Origin::CrateDefault);
        let oldest = if is_default { OLDEST_DEFAULT } else { 0 };
        let supported = || toolkit.archs.iter().copied().filter(|arch| arch.number() >= oldest);
        let targets = self.list.resolve(is_for_arm(), |preset| match preset {
            Preset::Native => native(),
            Preset::All => Ok(supported().collect()),
            _ => Ok(supported().take(1).chain(supported().filter(|arch| arch.number() % 10 == 0)).collect()),
        })?;
        Ok(self.in_dialect(targets))
    }

    /// What to build with this toolkit.
    pub fn targets(&self, toolkit: &Toolkit) -> Result<Targets> {
        let targets = self.expand(toolkit, || self.native(toolkit))?;
        if let Some(arch) = targets.archs().into_iter().find(|&arch| !toolkit.supports(arch)) {
            let renaming = match arch.number() {
                101 if toolkit.is_at_least(13, 0) => ", since CUDA 13 renamed sm_101 to sm_110",
                110 if toolkit.is_at_least(12, 8) => ", since it is called sm_101 before CUDA 13",
                _ => "",
            };
            bail!(
                "CUDA {} cannot build for {arch}, which {} asks for{renaming}; choose from {}, or use another toolkit",
                toolkit.version,
                self.origin,
                list(&toolkit.archs)
            );
        }
        Ok(targets)
    }

    /// Every target in the list, whether or not the toolkit supports it. No GPU is asked.
    pub fn targets_without_native(&self, toolkit: &Toolkit) -> Result<Targets> {
        self.expand(toolkit, || Ok(Vec::new()))
    }

    /// The list's own items, with this machine's GPUs for `native`. There are none if another word needs a toolkit to read it.
    pub fn items_without_toolkit(&self) -> Result<Option<Targets>> {
        if self.list.has_preset(Preset::All) || self.list.has_preset(Preset::AllMajor) {
            return Ok(None);
        }
        let of_gpu = |gpu: &gpus::Gpu| Arch::new(gpu.capability.major * 10 + gpu.capability.minor, Suffix::None);
        self.list.items(|_| Ok(self.gpus()?.iter().map(of_gpu).collect())).map(Some)
    }

    fn gpus(&self) -> Result<&'static [gpus::Gpu]> {
        let refuse = |why: String| {
            Error::new(format!("{} asks for `native`, but {why}; name the GPUs, like CUDA_BUILD_ARCHS=86", self.origin))
        };
        Ok(&native_gpus().map_err(refuse)?.gpus)
    }

    fn native(&self, toolkit: &Toolkit) -> Result<Vec<Arch>> {
        self.gpus()?.iter().map(|gpu| self.arch_for(toolkit, gpu.capability)).collect()
    }

    fn arch_for(&self, toolkit: &Toolkit, gpu: Capability) -> Result<Arch> {
        match self.crates_target_for(gpu, Some(toolkit)) {
            Some(arch) => Ok(arch),
            None => nearest(toolkit, gpu),
        }
    }
}

/// The GPU's own architecture or, with a warning, the newest before it that the toolkit knows.
fn nearest(toolkit: &Toolkit, gpu: Capability) -> Result<Arch> {
    let exact = Arch::new(gpu.major * 10 + gpu.minor, Suffix::None);
    let Some(&arch) = toolkit.archs.iter().rfind(|&&arch| arch <= exact) else {
        bail!("CUDA {} no longer supports this machine's GPU ({exact}); use an older toolkit", toolkit.version);
    };
    if arch != exact {
        let image = if arch.cubin_runs_on(gpu) { format!("the {arch} cubin") } else { arch.virtual_name() + " PTX" };
        cargo::warn(&format!(
            "CUDA {} does not know this machine's GPU ({exact}), which will use {image}",
            toolkit.version
        ));
    }
    Ok(arch)
}
