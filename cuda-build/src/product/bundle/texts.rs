//! Preprocesses a bundle's units, for the architectures that are built and for those that are only declared.
//!
//! Most sources have the same code for several architectures. A declared one then gets a [`Likeness`] in the place of a text,
//! and no compiler reads it.

use super::scope::BundleRecipe;
use crate::base::error::{Cause, Error, Result};
use crate::product::device::Likeness;
use crate::product::own_codes::own_codes;
use crate::product::pipeline::Pipeline;
use crate::runner::{all, both};
use crate::stage::preprocess::{Side, Text, Unit, View};
use cuda_image::Arch;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub struct BundleTexts<'env> {
    pub bundle: &'env BundleRecipe<'env>,
    /// Those of the built architectures first, in rising order.
    pub accepted: Vec<Arc<Text<'env>>>,
    pub likenesses: Vec<Likeness>,
    /// Warnings of the architectures that cannot be declared.
    pub notes: Vec<String>,
}

impl<'env> BundleTexts<'env> {
    fn none(bundle: &'env BundleRecipe<'env>) -> Self {
        Self { bundle, accepted: Vec::new(), likenesses: Vec::new(), notes: Vec::new() }
    }
}

pub async fn preprocess<'env>(
    pipeline: &Pipeline<'env>,
    bundle: &'env BundleRecipe<'env>,
) -> Result<BundleTexts<'env>> {
    let mut texts = BundleTexts::none(bundle);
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
) -> Result<BundleTexts<'env>> {
    let own = |archs: &BTreeSet<Arch>| {
        BTreeSet::from_iter(archs.iter().copied().filter(|&arch| unit.input.is_built_for(arch)))
    };
    let (built, declared) = (own(&bundle.recipe.targets.archs()), own(&bundle.only_declared));
    let text = |arch| pipeline.preprocess(unit, View { arch, side: Side::Device });
    let codes = async {
        match declared.last() {
            Some(newest) => own_codes(pipeline, unit, *built.first().unwrap_or(newest), &(&built | &declared)).await,
            None => Ok(HashMap::new()),
        }
    };
    let (accepted, codes) = both(all(built.iter().copied().map(text)), codes).await?;
    let mut texts = BundleTexts { accepted, ..BundleTexts::none(bundle) };

    // The newest is the likeliest to compile.
    for &arch in declared.iter().rev() {
        let declaring = |arch| codes.get(&arch).map(|code| code.declaring);
        let mut models = texts.accepted.iter().map(|text| text.view.arch);
        if let Some(like) = models.find(|&model| declaring(arch).is_some() && declaring(model) == declaring(arch)) {
            texts.likenesses.push(Likeness { unit: unit.id, arch, like });
            continue;
        }
        match text(arch).may_fail().await {
            Ok(text) => texts.accepted.push(text),
            Err(error) => texts.notes.push(not_declared(arch, error)?),
        }
    }
    Ok(texts)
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
