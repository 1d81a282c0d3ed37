//! Tells which of a configuration's architectures a list of architectures needs.

use super::configuration::Configuration;
use super::format::Format;
use crate::base::error::Result;
use crate::toolkit::archs::{Origin, Request};
use crate::toolkit::gpus::Driver;
use cuda_image::{
    Arch, ArchList, Capability, Device, EntryKind, FallbackStrategy, Image, Preset, Refusal, Suffix, Version, select,
};
use std::collections::BTreeSet;

const ANY_DRIVER: Version = Version::new(u32::MAX, 0);

#[derive(Default)]
pub struct Coverage {
    pub archs: BTreeSet<Arch>,
    pub stand_ins: Vec<StandIn>,
}

/// A target that the list stands for, and whose GPU gets the code of another.
pub struct StandIn {
    /// Such as `sm_86` or `compute_86`.
    pub name: String,
    pub asked: Arch,
    pub given: Arch,
    /// Whether the author's compiler has found that the sources have the same code for both, and the user has not insisted.
    pub is_as_good: bool,
}

struct Offer<'a> {
    configuration: &'a Configuration,
    modules: Vec<Vec<Image>>,
    /// The list that it was prepared for.
    list: ArchList,
}

impl Coverage {
    pub fn whole(configuration: &Configuration) -> Self {
        Self { archs: configuration.archs(), stand_ins: Vec::new() }
    }

    /// `None` if the configuration lacks something that the request needs.
    pub fn of(configuration: &Configuration, request: &Request) -> Result<Option<Self>> {
        let Ok(list) = configuration.origin.archs.parse::<ArchList>() else { return Ok(None) };
        if list == request.list {
            return Ok(Some(Self::whole(configuration)));
        }
        let Some(items) = request.items_without_toolkit()? else { return Ok(None) };
        let offer = Offer { configuration, modules: configuration.modules(), list };
        let meant = request.in_dialect(items.clone());
        let named = request.list.named();
        let is_insisted_on = |archs: &BTreeSet<Arch>, arch| request.origin == Origin::Override && archs.contains(&arch);

        let mut coverage = Self::default();
        for asked in meant.cubins {
            let Some(given) = offer.serve(asked.capability(), &mut coverage.archs) else { return Ok(None) };
            if offer.has(EntryKind::Sass, asked).is_some() || given.is_empty() {
                continue;
            }
            let is_same_code = given.iter().all(|image| offer.has_same_code(asked, image));
            if asked.suffix() != Suffix::None && named.cubins.contains(&asked) && !is_same_code {
                return Ok(None);
            }
            let is_as_good = is_same_code && !is_insisted_on(&named.cubins, asked);
            coverage.stand_ins.push(StandIn { name: asked.to_string(), asked, given: given[0].arch, is_as_good });
        }
        for asked in meant.ptx {
            if let Some(arch) = offer.has(EntryKind::Ptx, asked) {
                coverage.archs.insert(arch);
                continue;
            }
            let Some(given) = offer.serve(asked.capability(), &mut coverage.archs) else { return Ok(None) };
            let Some(image) = given.first() else { continue };
            if is_insisted_on(&items.ptx, asked) {
                return Ok(None);
            }
            if items.ptx.contains(&asked) {
                // PTX is asked for the sake of later GPUs.
                coverage.archs.extend(configuration.archs().range(asked..));
            }
            let is_as_good = offer.has_same_code(asked, image);
            coverage.stand_ins.push(StandIn { name: asked.virtual_name(), asked, given: image.arch, is_as_good });
        }
        Ok(Some(coverage))
    }

    /// The release that this machine's driver would have to be for, if it is too old to run the code on one of its GPUs.
    pub fn needs_newer_driver(&self, configuration: &Configuration, driver: &Driver) -> Option<Version> {
        let needed = |images: &[Image], gpu| {
            let selection = select(images, Device::new(gpu, driver.version), FallbackStrategy::default());
            let releases = selection.refused.iter().filter_map(|(_, refusal)| match refusal {
                Refusal::NewerDriver(release) => Some(*release),
                _ => None,
            });
            releases.min().filter(|_| selection.ranked.is_empty())
        };
        let mut modules = configuration.modules();
        modules.iter_mut().for_each(|images| images.retain(|image| self.archs.contains(&image.arch)));
        modules.iter().flat_map(|images| driver.gpus.iter().filter_map(|gpu| needed(images, gpu.capability))).max()
    }
}

impl Offer<'_> {
    /// Adds the architectures of the images that a GPU would load, and gives those images.
    ///
    /// There are none where the sources are limited to other GPUs, and there is no answer where the list had no room for this one.
    fn serve(&self, gpu: Capability, archs: &mut BTreeSet<Arch>) -> Option<Vec<Image>> {
        let best = |images: &Vec<Image>| {
            let selection = select(images, Device::new(gpu, ANY_DRIVER), FallbackStrategy::default());
            Some(images[*selection.ranked.first()?])
        };
        let given = Vec::from_iter(self.modules.iter().filter_map(best));
        archs.extend(given.iter().map(|image| image.arch));
        let listed = &self.configuration.origin.resolved_archs | &self.list.named().archs();
        (!given.is_empty() || self.modules.is_empty() || listed.iter().any(|arch| arch.cubin_runs_on(gpu)))
            .then_some(given)
    }

    /// A plain target gives way to its `a` or `f` one where the sources have code for that.
    fn has(&self, kind: EntryKind, asked: Arch) -> Option<Arch> {
        let stands_for = |image: &&Image| {
            image.kind == kind && image.arch.number() == asked.number() && image.arch.suffix() >= asked.suffix()
        };
        self.modules.iter().flatten().filter(stands_for).map(|image| image.arch).min()
    }

    /// From format 3, a target is added wherever a GPU that the list is meant for has code of its own.
    fn has_same_code(&self, asked: Arch, given: &Image) -> bool {
        let was_compared = if given.arch.number() == asked.number() {
            given.arch.suffix() >= asked.suffix() || !self.list.named().archs().contains(&given.arch)
        } else {
            self.list.has_preset(Preset::AllMajor)
        };
        Format::numbered(self.configuration.format) == Format::Current && given.kind == EntryKind::Sass && was_compared
    }
}
