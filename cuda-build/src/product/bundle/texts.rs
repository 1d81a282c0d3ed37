//! Preprocesses a bundle's units, for the architectures that are built and for those that are only declared.
//!
//! Most sources declare the same for every architecture, or only fewer kernels for the older ones. Where their outlines show
//! that, a declared architecture gets a [`Likeness`] in the place of a text, and no compiler reads it.

use super::scope::BundleRecipe;
use crate::base::error::{Cause, Error, Result};
use crate::product::device::Likeness;
use crate::product::pipeline::Pipeline;
use crate::runner::{Job, all, both};
use crate::stage::preprocess::{OwnCode, Scan, Side, Sources, Text, Unit, View};
use cuda_image::Arch;
use std::sync::Arc;

pub struct Texts<'env> {
    pub bundle: &'env BundleRecipe<'env>,
    /// Those of the built architectures first, in rising order.
    pub accepted: Vec<Arc<Text<'env>>>,
    pub likenesses: Vec<Likeness>,
    /// Warnings of the architectures that cannot be declared.
    pub notes: Vec<String>,
}

impl<'env> Texts<'env> {
    fn none(bundle: &'env BundleRecipe<'env>) -> Self {
        Self { bundle, accepted: Vec::new(), likenesses: Vec::new(), notes: Vec::new() }
    }
}

/// A unit's scan for one architecture, and the outline that is being made of it.
struct Scanned<'env> {
    view: View,
    scan: Arc<Option<Scan<'env>>>,
    own_code: Job<Option<Arc<OwnCode>>>,
}

/// A text that others may be like.
struct Model {
    arch: Arch,
    own_code: Arc<OwnCode>,
}

pub async fn preprocess<'env>(pipeline: &Pipeline<'env>, bundle: &'env BundleRecipe<'env>) -> Result<Texts<'env>> {
    let mut texts = Texts::none(bundle);
    texts.notes.extend(bundle.note(&pipeline.tools().toolkit));
    for of_unit in all(bundle.recipe.units().map(|unit| preprocess_unit(pipeline, bundle, unit))).await? {
        texts.accepted.extend(of_unit.accepted);
        texts.likenesses.extend(of_unit.likenesses);
        texts.notes.extend(of_unit.notes);
    }
    texts.accepted.sort_by_key(|text| (bundle.only_declared.contains(&text.view.arch), text.view.arch));
    Ok(texts)
}

async fn preprocess_unit<'env>(
    pipeline: &Pipeline<'env>,
    bundle: &'env BundleRecipe<'env>,
    unit: &'env Unit<'env>,
) -> Result<Texts<'env>> {
    let views = |archs: Vec<Arch>| {
        let own = archs.into_iter().filter(|&arch| unit.input.is_built_for(arch));
        own.map(|arch| View { arch, side: Side::Device }).collect::<Vec<_>>()
    };
    let built = views(Vec::from_iter(bundle.recipe.targets.archs()));
    // The newest usually has the most kernels, and so makes the best model.
    let declared = views(bundle.only_declared.iter().copied().rev().collect());
    let mut texts = Texts::none(bundle);
    if declared.is_empty() {
        texts.accepted = all(built.into_iter().map(|view| pipeline.preprocess(unit, view))).await?;
        return Ok(texts);
    }

    let preprocess_built = async |view| {
        let scanned = scan(pipeline, unit, view).await?;
        both(full_text(pipeline, unit, &scanned), scanned.own_code).await
    };
    let scans = all(declared.into_iter().map(|view| scan(pipeline, unit, view)));
    let (built, declared) = both(all(built.into_iter().map(&preprocess_built)), scans).await?;
    let mut models = Vec::new();
    for (text, own_code) in built {
        models.extend(Model::new(&text, own_code));
        texts.accepted.push(text);
    }

    for scanned in declared {
        let arch = scanned.view.arch;
        let own_code = scanned.own_code.clone().await?;
        let likeness = |model: &Model| {
            let lacking = own_code.as_ref()?.lacking_of(&model.own_code)?;
            Some(Likeness { unit: unit.id, arch, like: model.arch, lacking, scan: (*scanned.scan).as_ref()?.key })
        };
        if let Some(likeness) = models.iter().find_map(likeness) {
            texts.likenesses.push(likeness);
            continue;
        }
        match full_text(pipeline, unit, &scanned).may_fail().await {
            Ok(text) => {
                models.extend(Model::new(&text, own_code));
                texts.accepted.push(text);
            }
            Err(error) => texts.notes.push(not_declared(arch, error)?),
        }
    }
    Ok(texts)
}

impl Model {
    fn new(text: &Text<'_>, own_code: Option<Arc<OwnCode>>) -> Option<Self> {
        let own_code = own_code.filter(|own_code| own_code.outline.accounts_for(text.kernel_marks))?;
        Some(Self { arch: text.view.arch, own_code })
    }
}

async fn scan<'env>(pipeline: &Pipeline<'env>, unit: &'env Unit<'env>, view: View) -> Result<Scanned<'env>> {
    let resources = pipeline.resources;
    let priority = pipeline.front_end_priority(unit.input);
    let scan = pipeline
        .spawn(priority, move || Scan::run(&resources.tools, &resources.files, unit, view).map(Arc::new))
        .await?;
    let to_outline = scan.clone();
    let own_code = pipeline.spawn(priority, move || {
        let Some(scan) = to_outline.as_ref() else { return Ok(None) };
        let Some(own_code) = OwnCode::of(&resources.tools, scan)? else { return Ok(None) };
        resources.watch(unit, &Sources::of(&own_code.files, unit))?;
        Ok(Some(Arc::new(own_code)))
    });
    Ok(Scanned { view, scan, own_code })
}

fn full_text<'env>(pipeline: &Pipeline<'env>, unit: &'env Unit<'env>, scanned: &Scanned<'env>) -> Job<Arc<Text<'env>>> {
    let resources = pipeline.resources;
    let scan = scanned.scan.clone();
    let view = scanned.view;
    pipeline.spawn(pipeline.front_end_priority(unit.input), move || resources.preprocess(unit, view, (*scan).as_ref()))
}

/// The warning for an architecture that is only declared, and that the compiler refuses. Any other error stays one.
pub fn not_declared(arch: Arch, error: Error) -> Result<String> {
    if error.cause() != Cause::Rejected {
        return Err(error);
    }
    let error = error.to_string();
    let reason: Vec<_> = error.lines().take(2).collect();
    Ok(format!("kernels that only {arch} has get no handle: {}", reason.join(": ")))
}
