//! Chooses among the images that could be loaded or linked.
//!
//! If none fits, the error says why each was refused, and what to rebuild.

use super::{Candidate, LoadOptions};
use crate::contexts::Gpu;
use crate::error::{Error, ErrorKind, Result};
use cuda_image::{Capability, Device, EntryKind, FallbackStrategy, Image, Refusal, select};
use std::collections::BTreeSet;

/// Images of one kind and architecture. If they are relocatable, they are linked together into one module.
pub struct ImageGroup<'a> {
    /// It is never empty.
    pub members: Vec<&'a Candidate<'a>>,
}

impl<'a> ImageGroup<'a> {
    /// The first image, whose kind and architecture are those of all.
    pub fn first(&self) -> &'a Candidate<'a> {
        self.members[0]
    }
}

/// The groups of images that fit, best first, and at least one.
pub fn rank<'a>(
    gpu: &Gpu,
    label: &str,
    candidates: &'a [Candidate<'a>],
    options: LoadOptions,
) -> Result<Vec<ImageGroup<'a>>> {
    let capability = match options.jit.target {
        Some(target) => target.capability(),
        None => gpu.device.capability,
    };
    let strategy = match candidates {
        // A cubin by itself leaves nothing to choose, and the driver too loads it when PTX is forced.
        [only] if only.is_bare_cubin() => FallbackStrategy::default(),
        _ => options.strategy,
    };
    let images: Vec<Image> = candidates.iter().map(|candidate| candidate.image).collect();
    let selection = select(&images, Device::new(capability, gpu.device.driver), strategy);

    let mut groups = Vec::new();
    for indices in selection.ranked.chunk_by(|&one, &other| in_same_group(images[one], images[other])) {
        let first = images[indices[0]];
        // A group is of no use without all its images.
        let is_incomplete = selection.refused.iter().any(|(refused, _)| in_same_group(images[*refused], first));
        if !is_incomplete {
            let members = indices.iter().map(|&index| &candidates[index]).collect();
            groups.push(ImageGroup { members });
        }
    }
    if groups.is_empty() {
        return Err(no_image_error(label, &gpu.describe(), capability, &images, &selection.refused));
    }
    Ok(groups)
}

/// Fails, as [`rank`] would, if none of `images` fits. They are those of code that the CUDA runtime loads by itself.
pub fn check_some_image_fits(gpu: &Gpu, label: &str, images: &[Image], options: LoadOptions) -> Result<()> {
    let selection = select(images, gpu.device, options.strategy);
    if selection.ranked.is_empty() {
        return Err(no_image_error(label, &gpu.describe(), gpu.device.capability, images, &selection.refused));
    }
    Ok(())
}

fn in_same_group(one: Image, other: Image) -> bool {
    one.kind == other.kind && one.arch == other.arch
}

/// `refused` has the index in `images` of each image that does not fit, with the reason.
fn no_image_error(
    label: &str,
    gpu_description: &str,
    capability: Capability,
    images: &[Image],
    refused: &[(usize, Refusal)],
) -> Error {
    let mut lines = Vec::new();
    let mut remedies = BTreeSet::new();
    for (index, refusal) in refused {
        let image = images[*index];
        if image.kind == EntryKind::Ptx {
            lines.push(format!("\n  {image} (ISA {}): {refusal}", image.version));
        } else {
            lines.push(format!("\n  {image}: {refusal}"));
        }
        let remedy = match refusal {
            Refusal::NewerDriver(_) => " and a toolkit no newer than the driver, or update the driver",
            Refusal::Strategy(_) => ", or lift the restriction below",
            _ => continue,
        };
        remedies.insert(remedy);
    }
    lines.dedup();

    let arch = format!("{}{}", capability.major, capability.minor);
    let remedies = String::from_iter(remedies);
    let reasons = if lines.is_empty() { "\n  it has no image".to_owned() } else { lines.concat() };
    let message = format!(
        "no image of {label} fits {gpu_description}; rebuild it with {arch} in CUDA_BUILD_ARCHS{remedies}{reasons}"
    );
    Error::new(ErrorKind::NoImage, message)
}
