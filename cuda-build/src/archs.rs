//! Which architectures to build.

use crate::error::{Error, Result, bail};
use crate::toolkit::Toolkit;
use crate::{cargo, env, gpus};
use cuda_image::__private::list;
use cuda_image::{Arch, ArchList, Capability, Preset, Suffix, Targets};
use std::collections::BTreeSet;

const DEFAULT: &str = "all-major";
/// The default leaves out older GPUs, which CUDA 13 dropped and much current code does not compile for.
const OLDEST_DEFAULT: u32 = 75;

/// The list that holds, and where it came from.
pub struct Request {
    pub text: String,
    pub origin: &'static str,
    pub list: ArchList,
}

impl Request {
    /// The first list that is set, given the crate's own.
    pub fn new(declared: Option<&str>) -> Result<Self> {
        let variable = |name| Some((env::var(name)?, name));
        let chosen = variable("CUDA_BUILD_ARCHS")
            .or_else(|| Some((declared?.to_owned(), "the crate's `archs`")))
            .or_else(|| ["CUDAARCHS", "CUDA_COMPUTE_CAP", "TORCH_CUDA_ARCH_LIST"].into_iter().find_map(variable));
        chosen.map_or_else(|| Self::declared(None), |(text, origin)| Self::parse(text, origin))
    }

    /// The list that would hold without the environment.
    pub fn declared(declared: Option<&str>) -> Result<Self> {
        match declared {
            Some(text) => Self::parse(text.to_owned(), "the crate's `archs`"),
            None => Self::parse(DEFAULT.to_owned(), "the default"),
        }
    }

    fn parse(text: String, origin: &'static str) -> Result<Self> {
        let list = text.parse().map_err(|error| Error::new(format!("in {origin}, {error}")))?;
        Ok(Self { text, origin, list })
    }

    pub fn is_default(&self) -> bool {
        self.origin == "the default"
    }

    fn expand(&self, toolkit: &Toolkit, native: impl Fn() -> Result<Vec<Arch>>) -> Result<Targets> {
        let oldest = if self.is_default() { OLDEST_DEFAULT } else { 0 };
        let supported = || toolkit.archs.iter().copied().filter(|arch| arch.number() >= oldest);
        self.list.resolve(env::target().starts_with("aarch64"), |preset| match preset {
            Preset::Native => native(),
            Preset::All => Ok(supported().collect()),
            _ => Ok(supported().take(1).chain(supported().filter(|arch| arch.number() % 10 == 0)).collect()),
        })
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
        if env::target().split('-').next() != env::host().split('-').next() {
            return Err(refuse(format!("the build is for another machine ({})", env::target())));
        }
        cargo::watch_variable("CUDA_VISIBLE_DEVICES");
        let driver = gpus::query().map_err(refuse)?;
        driver.gpus.iter().map(|gpu| nearest(toolkit, gpu.capability)).collect()
    }
}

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
