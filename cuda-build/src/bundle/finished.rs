//! Bundles of finished code, which is taken as it is.

use super::arch::{ArchBuild, Context};
use crate::error::{Result, bail};
use crate::link::{Content, Object};
use crate::plan::Plan;
use cuda_image::__private::{container, entry_bytes};
use cuda_image::EntryKind;
use std::collections::HashMap;

/// Whether all the inputs are finished code. Finished code beside anything that needs a link is an error.
pub fn applies(plan: &Plan, objects: &[Vec<Object<'_>>]) -> Result<bool> {
    let Some(finished) = objects.iter().flatten().find(|object| object.is_finished()) else { return Ok(false) };
    let needs_link =
        |objects: &Vec<Object<'_>>| objects.is_empty() || objects.iter().any(|object| !object.is_finished());
    let mut owners = HashMap::new();
    let mut forms =
        objects.iter().flatten().flat_map(|object| object.forms.iter().map(move |form| (form.image, object)));
    let clash =
        forms.find_map(|(image, object)| Some((image, owners.insert((image.kind, image.arch), object)?, object)));
    let remedy = "rebuild it with `nvcc -rdc=true`, or give it a bundle of its own";
    if plan.options.relocatable || plan.options.lto || objects.iter().any(needs_link) {
        let (label, arch) = (&finished.label, finished.forms[0].image.arch);
        bail!(
            "{label} holds finished code for {arch}, which cannot be linked into the bundle `{}`; {remedy}",
            plan.name
        );
    }
    if let Some((image, first, second)) = clash {
        bail!(
            "{} holds a finished {image} as {} does, and the two cannot be linked; {remedy}",
            second.label,
            first.label
        );
    }
    Ok(true)
}

pub fn build(context: &Context<'_>) -> Result<Vec<ArchBuild>> {
    let forms = context.objects.iter().flatten().flat_map(|object| &object.forms);
    context.session.parallel(forms.filter(|form| matches!(form.image.kind, EntryKind::Sass | EntryKind::Ptx)), |form| {
        let (arch, bytes) = (form.image.arch, form.bytes()?);
        let (mut build, subject) = (ArchBuild::new(arch), context.subject(arch));
        let stored = if let Content::Entry(entry) = &form.content { entry_bytes(entry) } else { None };
        build.packed.push(match stored {
            Some(stored) => container(&[stored]),
            None if form.image.kind == EntryKind::Sass => context.packer.cubin(subject, (&bytes, arch), false)?,
            None => context.packer.ptx(subject, (&bytes, arch), false, &[])?,
        });
        build.report.images.push((form.image.kind, bytes));
        Ok(build)
    })
}
