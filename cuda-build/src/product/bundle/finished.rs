//! Bundles of finished code, which cannot be linked and so is taken as it is.

use crate::base::error::{Result, bail};
use crate::product::device::{ArchCode, Packed, Stages, UnpackedImage};
use crate::product::recipe::{Code, ReadyInput, Recipe};
use crate::runner::all;
use crate::stage::assemble::PtxModule;
use crate::stage::link::{DeviceObject, Storage, StoredImage};
use cuda_image::__private::{container, entry_bytes};
use cuda_image::EntryKind;
use std::collections::HashMap;
use std::sync::Arc;

const REMEDY: &str = "rebuild it with `nvcc -rdc=true`, or give it a bundle of its own";

/// Whether all the inputs are finished code. Finished code beside anything that needs a link is an error.
pub fn applies(recipe: &Recipe<'_>) -> Result<bool> {
    let Some(finished) = recipe.objects().find(|object| object.is_finished()) else { return Ok(false) };
    let plan = recipe.plan;
    let needs_link = |ready: &ReadyInput<'_>| match &ready.code {
        Code::Compiled(objects) => !objects.iter().all(DeviceObject::is_finished),
        Code::Cuda(_) | Code::NvvmIr => true,
    };
    if plan.options.relocatable || plan.options.lto || recipe.inputs.iter().any(needs_link) {
        let label = &finished.label;
        let arch = finished.images[0].image.arch;
        bail!(
            "{label} holds finished code for {arch}, which cannot be linked into the bundle `{}`; {REMEDY}",
            plan.name
        );
    }

    let mut owners = HashMap::new();
    for object in recipe.objects() {
        for StoredImage { image, .. } in &object.images {
            if let Some(first) = owners.insert((image.kind, image.arch), &object.label) {
                bail!(
                    "{} holds a finished {image} as {first} does, and the two cannot be linked; {REMEDY}",
                    object.label
                );
            }
        }
    }
    Ok(true)
}

/// Every cubin and PTX of the inputs.
pub async fn take<'env>(stages: &Stages<'_, 'env>) -> Result<Vec<ArchCode>> {
    let images = stages.recipe.objects().flat_map(|object| &object.images);
    let loadable = images.filter(|stored| matches!(stored.image.kind, EntryKind::Sass | EntryKind::Ptx));
    all(loadable.map(|stored| take_image(stages, stored))).await
}

async fn take_image<'env>(stages: &Stages<'_, 'env>, stored: &'env StoredImage<'env>) -> Result<ArchCode> {
    let arch = stored.image.arch;
    let kind = stored.image.kind;
    let bytes = stages.pipeline.spawn(stages.priority(), || stored.bytes()).await?;
    let as_entry = match &stored.storage {
        Storage::Entry(entry) => entry_bytes(entry),
        Storage::Bare(_) => None,
    };
    let fatbin = match as_entry {
        Some(entry) => container(&[entry]),
        None if kind == EntryKind::Sass => stages.pack_cubin(arch, bytes.clone(), false).await?,
        None => {
            let ptx = PtxModule { text: bytes.clone(), arch, relocatable: false, code_args: Vec::new() };
            stages.pack_ptx(stages.task(arch), Arc::new(ptx)).await?
        }
    };
    let packed = vec![Packed { fatbin, ptx_of: None }];
    Ok(ArchCode { packed, images: vec![UnpackedImage { kind, bytes }], ..ArchCode::empty(arch) })
}
