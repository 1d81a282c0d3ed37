//! The choice of which image a GPU should load.
//!
//! [`select`] takes the images on offer, a [`Device`] and a [`FallbackStrategy`]. It returns the images that can be
//! loaded, best first, and a [`Refusal`] for each of the others.

use crate::{Arch, Capability, EntryKind, Suffix, Version};
use std::{cmp::Reverse, fmt};

/// What to load when there is no cubin for exactly this GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
#[non_exhaustive]
pub enum FallbackStrategy {
    /// PTX before a cubin for an older GPU of the same generation.
    PreferPtx = 0,
    /// A cubin for an older GPU of the same generation before PTX.
    #[default]
    PreferCompatibleBinary = 1,
    /// Never PTX, as `CUDA_DISABLE_PTX_JIT=1` asks.
    BinaryOnly = 2,
    /// Never a cubin, not even an exact one, as `CUDA_FORCE_PTX_JIT=1` asks.
    PtxOnly = 3,
}

impl FallbackStrategy {
    fn rules_out(self, kind: EntryKind) -> bool {
        match self {
            Self::BinaryOnly => kind == EntryKind::Ptx,
            Self::PtxOnly => kind == EntryKind::Sass,
            Self::PreferPtx | Self::PreferCompatibleBinary => false,
        }
    }
}

/// A GPU and its driver.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Device {
    /// The GPU's compute capability.
    pub capability: Capability,
    /// The CUDA release that the driver supports.
    pub driver: Version,
}

impl Device {
    /// A GPU of this capability, with a driver for this CUDA release.
    pub const fn new(capability: Capability, driver: Version) -> Self {
        Self { capability, driver }
    }
}

/// A candidate for loading. It displays as `sm_90 cubin` or `compute_90 PTX`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Image {
    /// What it holds.
    pub kind: EntryKind,
    /// Its target.
    pub arch: Arch,
    /// Its format version. For PTX, this is the ISA version.
    pub version: Version,
    /// The CUDA release that built it, if known. A fatbin's headers do not record it.
    pub toolkit: Option<Version>,
    /// Whether it is known to be a cubin that the driver must link first.
    relocatable: bool,
}

impl Image {
    /// An image from an unknown toolkit.
    pub const fn new(kind: EntryKind, arch: Arch, version: Version) -> Self {
        Self { kind, arch, version, toolkit: None, relocatable: false }
    }

    /// The same image, built by this CUDA release.
    pub const fn built_by(self, toolkit: Option<Version>) -> Self {
        Self { toolkit, ..self }
    }

    /// The same image, as a cubin that the driver must link first or not. The driver loads the cubins of a newer
    /// minor release than its own, but does not link them.
    pub const fn relocatable(self, relocatable: bool) -> Self {
        Self { relocatable, ..self }
    }

    /// Why `device` cannot load this image, or `None` if it can.
    fn refusal(&self, device: Device, strategy: FallbackStrategy) -> Option<Refusal> {
        let gpu = device.capability;
        let fits_gpu = match self.kind {
            EntryKind::Sass => self.arch.cubin_runs_on(gpu),
            EntryKind::Ptx => self.arch.ptx_compiles_for(gpu),
            _ => return Some(Refusal::NotLoadable),
        };
        if !fits_gpu {
            return Some(self.why_it_does_not_fit(gpu));
        }
        if strategy.rules_out(self.kind) {
            return Some(Refusal::Strategy(strategy));
        }
        match self.oldest_driver() {
            Some(needed) if needed > device.driver => Some(Refusal::NewerDriver(needed)),
            _ => None,
        }
    }

    fn why_it_does_not_fit(&self, gpu: Capability) -> Refusal {
        if self.arch.capability() > gpu {
            return Refusal::NewerGpu;
        }
        match self.arch.suffix() {
            Suffix::Specific => Refusal::OtherModel,
            Suffix::Family => Refusal::OtherFamily,
            Suffix::None => Refusal::OtherGeneration,
        }
    }

    /// The oldest driver that can load this cubin or PTX, if that is known.
    fn oldest_driver(&self) -> Option<Version> {
        if self.kind == EntryKind::Ptx {
            return Some(self.version.driver_for_ptx());
        }
        let toolkit = self.toolkit?;
        if self.relocatable { Some(toolkit) } else { Some(Version::new(toolkit.major, 0)) }
    }

    /// How good this image is for `gpu`, given that it can be loaded.
    fn tier(&self, gpu: Capability, strategy: FallbackStrategy) -> Tier {
        let own = self.arch.capability();
        if self.kind != EntryKind::Sass {
            Tier::Ptx
        } else if own == gpu {
            Tier::ExactCubin
        } else if own.is_tegra() || gpu.is_tegra() || strategy == FallbackStrategy::PreferPtx {
            Tier::LastResortCubin
        } else {
            Tier::CompatibleCubin
        }
    }
}

/// The classes of loadable images, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    ExactCubin,
    CompatibleCubin,
    Ptx,
    LastResortCubin,
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arch = if self.kind == EntryKind::Sass { self.arch.to_string() } else { self.arch.virtual_name() };
        f.pad(&format!("{arch} {}", self.kind))
    }
}

/// Why an image cannot be loaded.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// It is for a newer GPU.
    NewerGpu,
    /// It is a cubin for an older generation.
    OtherGeneration,
    /// It is an `f` target of another family.
    OtherFamily,
    /// It is an `a` target for another capability.
    OtherModel,
    /// It needs a driver for this CUDA release.
    NewerDriver(Version),
    /// This strategy rules out its kind.
    Strategy(FallbackStrategy),
    /// It is neither a cubin nor PTX.
    NotLoadable,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NewerGpu => f.write_str("it is for a newer GPU"),
            Self::OtherGeneration => f.write_str("a cubin runs only within its own GPU generation"),
            Self::OtherFamily => f.write_str("an `f` target runs only within its own GPU family"),
            Self::OtherModel => f.write_str("an `a` target runs only on exactly its own compute capability"),
            Self::NewerDriver(needs) => write!(f, "it needs a driver for CUDA {needs} or later"),
            Self::Strategy(FallbackStrategy::PtxOnly) => {
                f.write_str("cubins are ruled out by CUDA_FORCE_PTX_JIT or the PtxOnly strategy")
            }
            Self::Strategy(_) => f.write_str("PTX is ruled out by CUDA_DISABLE_PTX_JIT or the BinaryOnly strategy"),
            Self::NotLoadable => f.write_str("the driver loads only cubins and PTX"),
        }
    }
}

/// The result of [`select`]. Each image's index is in exactly one of the two lists.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The images to try, best first.
    pub ranked: Vec<usize>,
    /// The others, with the reason.
    pub refused: Vec<(usize, Refusal)>,
}

/// Ranks `images` for a device.
///
/// An exact cubin is first. Compatible cubins and PTX follow in the order that `strategy` gives; within each, the
/// newer target wins, then `a` over `f` over plain. To or from a Jetson GPU, another model's cubin is the last resort.
pub fn select(images: &[Image], device: Device, strategy: FallbackStrategy) -> Selection {
    let mut selection = Selection::default();
    for (index, image) in images.iter().enumerate() {
        match image.refusal(device, strategy) {
            Some(refusal) => selection.refused.push((index, refusal)),
            None => selection.ranked.push(index),
        }
    }
    selection.ranked.sort_by_key(|&index| {
        let image = &images[index];
        (image.tier(device.capability, strategy), Reverse(image.arch))
    });
    selection
}
