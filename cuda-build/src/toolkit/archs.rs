//! Decides which GPU architectures to build.
//!
//! The crate's own list and the environment come in, and the list that holds becomes a [`Request`]. With a toolkit,
//! that gives the [`Targets`]: the cubins and the PTX to make.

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
pub struct Request {
    pub text: String,
    pub origin: Origin,
    pub list: ArchList,
    /// The `a` and `f` targets in the crate's own list.
    declared_suffixed: Vec<Arch>,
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
    let toolkit = toolkit?;
    if list.named().archs().into_iter().any(|arch| !toolkit.supports(arch)) {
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

/// Whether a default list has `native`, and there is a GPU for it to stand for.
pub fn names_a_gpu_here(default: &str) -> bool {
    if !items(default).any(is_native) {
        return false;
    }
    cargo::watch_variable("CUDA_VISIBLE_DEVICES");
    !is_cross_build() && gpus::query().is_ok()
}

/// The list with the toolkit's default in the place of `native`.
fn without_native(list: &str) -> String {
    let replace =
        |item: &str| if is_native(item) { item.to_lowercase().replacen(NATIVE, DEFAULT, 1) } else { item.to_owned() };
    Vec::from_iter(items(list).map(replace)).join(";")
}

/// The `a` and `f` targets that a list names. A list that cannot be read has none.
fn suffixed_archs(list: &str) -> Vec<Arch> {
    let Ok(list) = list.parse::<ArchList>() else { return Vec::new() };
    list.named().archs().into_iter().filter(|arch| arch.suffix() != Suffix::None).collect()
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
    /// The first list that is set. With no toolkit nothing is built, so no GPU is asked.
    pub fn new(options: &ArchOptions, toolkit: Option<&Toolkit>) -> Result<Self> {
        let crates_list = options.own.as_deref().or(options.default.as_deref());
        let declared_suffixed = crates_list.map(suffixed_archs).unwrap_or_default();
        if let Some(text) = env::var(&Origin::Override.to_string()) {
            return Ok(Self { declared_suffixed, ..Self::parse(text, Origin::Override)? });
        }
        if options.own.is_some() {
            return Self::declared(options);
        }
        for origin in [Origin::CMake, Origin::ComputeCap, Origin::PyTorch] {
            let text = usable_items(&env::var(&origin.to_string()).unwrap_or_default(), origin, toolkit);
            if !text.is_empty() {
                return Self::parse(text, origin);
            }
        }
        match &options.default {
            Some(text) if toolkit.is_some() && names_a_gpu_here(text) => {
                Ok(Self { declared_suffixed, ..Self::parse(text.clone(), Origin::NativeDefault)? })
            }
            _ => Self::declared(options),
        }
    }

    /// The list that would hold without the environment and without a GPU.
    pub fn declared(options: &ArchOptions) -> Result<Self> {
        match options {
            ArchOptions { own: Some(text), .. } => Self::parse(text.clone(), Origin::Crate),
            ArchOptions { default: Some(text), .. } => Self::parse(without_native(text), Origin::CrateDefault),
            _ => Self::parse(DEFAULT.to_owned(), Origin::Default),
        }
    }

    fn parse(text: String, origin: Origin) -> Result<Self> {
        let list = text.parse().map_err(|error| Error::new(format!("in {origin}, {error}")))?;
        Ok(Self { text, origin, list, declared_suffixed: Vec::new() })
    }

    /// What the list's own tool would make of `targets`.
    pub fn in_dialect(&self, mut targets: Targets) -> Targets {
        match self.origin {
            Origin::CMake => {
                targets.ptx.extend(items(&self.text).filter_map(|item| item.parse::<Arch>().ok()));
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
        let targets = self.list.resolve(env::target().starts_with("aarch64"), |preset| match preset {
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
            bail!(
                "CUDA {} cannot build for {arch}, which {} asks for; choose from {}, or use another toolkit",
                toolkit.version,
                self.origin,
                list(&toolkit.archs)
            );
        }
        Ok(targets)
    }

    /// Every architecture in the list, whether or not the toolkit supports it. No GPU is asked.
    pub fn archs_without_native(&self, toolkit: &Toolkit) -> Result<BTreeSet<Arch>> {
        Ok(self.expand(toolkit, || Ok(Vec::new()))?.archs())
    }

    fn native(&self, toolkit: &Toolkit) -> Result<Vec<Arch>> {
        let refuse = |why: String| {
            Error::new(format!("{} asks for `native`, but {why}; name the GPUs, like CUDA_BUILD_ARCHS=86", self.origin))
        };
        if is_cross_build() {
            return Err(refuse(format!("the build is for another machine ({})", env::target())));
        }
        cargo::watch_variable("CUDA_VISIBLE_DEVICES");
        let driver = gpus::query().map_err(refuse)?;
        driver.gpus.iter().map(|gpu| self.arch_for(toolkit, gpu.capability)).collect()
    }

    fn arch_for(&self, toolkit: &Toolkit, gpu: Capability) -> Result<Arch> {
        // The crate's code for this GPU may need the features of its `a` or `f` target, and be a stub without them.
        let fits = |arch: &Arch| arch.cubin_runs_on(gpu) && toolkit.supports(*arch);
        match self.declared_suffixed.iter().copied().filter(fits).max() {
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
