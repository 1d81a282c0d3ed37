//! Compiles one bundle: preprocesses, looks for the whole result in the cache, and otherwise builds every architecture.

use super::finished;
use super::join::{Built, join};
use super::scope::BundleRecipe;
use super::texts::{Texts, not_declared, preprocess};
use crate::base::env;
use crate::base::error::Result;
use crate::plan::InputKind;
use crate::product::device::{ArchCode, Likeness, Stages, Warning, build_arch, declare_arch};
use crate::product::pipeline::{Pipeline, Resources};
use crate::product::{output, prepared};
use crate::runner::all;
use crate::runner::cache::{Digest, Key};
use crate::stage::pack::Packer;
use crate::stage::preprocess::Text;
use crate::toolkit::Log;
use cuda_image::Arch;
use std::path::Path;
use std::sync::Arc;

/// Builds the bundle and writes its files. It gives the warnings to show.
pub async fn build<'env>(pipeline: &Pipeline<'env>, bundle: &'env BundleRecipe<'env>) -> Result<Vec<String>> {
    let resources = pipeline.resources;
    let tools = pipeline.tools();
    let plan = bundle.recipe.plan;
    let priority = pipeline.priority(&plan.inputs);

    let Texts { accepted: texts, likenesses, refusals } = preprocess(pipeline, bundle).await?;
    let key = key(bundle, &texts, &likenesses, resources);
    let mut cached = None;
    if !tools.runner.is_verbose() {
        cached = pipeline.spawn(priority, move || Ok(Built::load(&tools.runner.cache, key).map(Arc::new))).await?;
    }
    let built = match cached {
        Some(built) => built,
        None => {
            let archs = build_archs(pipeline, bundle, &texts, &likenesses).await?;
            let join_and_store = move || {
                let built = join(plan, archs)?;
                built.store(&tools.runner.cache, key);
                Ok(Arc::new(built))
            };
            pipeline.spawn(priority, join_and_store).await?
        }
    };

    let mut warnings = Vec::from_iter(bundle.note(&tools.toolkit));
    warnings.extend(refusals);
    warnings.extend(compiler_warnings(bundle, &texts, &built));
    let write = move || {
        prepared::stage(resources, plan, &bundle.request, &built.artifacts, &texts)?;
        output::write(plan, &built.artifacts)
    };
    pipeline.spawn(priority, write).await?;
    Ok(warnings)
}

/// The key of the whole result.
fn key(bundle: &BundleRecipe<'_>, texts: &[Arc<Text<'_>>], likenesses: &[Likeness], resources: &Resources) -> Digest {
    let toolkit = &resources.tools.toolkit;
    let plan = bundle.recipe.plan;
    let mut key = Key::of_this_revision("bundle").part(&toolkit.id).part(env::package()).part(&plan.name);
    key = key.debug(plan.describe()).debug(&bundle.recipe.targets).debug(&bundle.only_declared);
    key = key.debug(plan.incremental);
    for Likeness { unit, arch, like, lacking, scan } in likenesses {
        key = key.debug(unit).debug(arch).debug(like).debug(lacking).digest(*scan);
    }
    for text in texts {
        key = key.debug(text.view.arch).digest(text.digest);
        // A text has no comments, and the manifest has those of the kernels.
        for file in text.sources.read.iter().filter(|file| Path::new(&file.name).is_relative()) {
            key = key.debug(resources.files.digest(&file.path));
        }
    }
    for input in plan.inputs.iter().filter(|input| input.kind != InputKind::Cuda) {
        key = key.part(&input.bytes);
    }
    key.finish()
}

async fn build_archs<'env>(
    pipeline: &Pipeline<'env>,
    bundle: &'env BundleRecipe<'env>,
    texts: &[Arc<Text<'env>>],
    likenesses: &[Likeness],
) -> Result<Vec<ArchCode>> {
    let recipe = &bundle.recipe;
    let packer = Packer::for_bundle(pipeline.tools(), recipe.plan.options.compression)?;
    let stages = Stages::new(pipeline, recipe, texts, packer);
    if bundle.is_finished_code {
        return finished::take(&stages).await;
    }
    let build_or_declare = async |arch: Arch| {
        if !bundle.only_declared.contains(&arch) {
            return build_arch(&stages, arch).await;
        }
        declare_arch(&stages, arch, likenesses).await.or_else(|error| {
            let mut nothing = ArchCode::empty(arch);
            nothing.findings.warnings.push(Warning::plain(not_declared(arch, error)?));
            Ok(nothing)
        })
    };
    let has_input = |arch: &Arch| recipe.plan.inputs.iter().any(|input| input.is_built_for(*arch));
    let archs = recipe.targets.archs().into_iter().filter(has_input).chain(bundle.only_declared.iter().copied());
    all(archs.map(&build_or_declare)).await
}

/// The warnings of the preprocessor and of the later stages, with the paths of this checkout.
fn compiler_warnings(bundle: &BundleRecipe<'_>, texts: &[Arc<Text<'_>>], built: &Built) -> Vec<String> {
    let mut warnings = Vec::new();
    for text in texts.iter().filter(|text| !bundle.only_declared.contains(&text.view.arch)) {
        warnings.extend(Log::new(&text.log, &text.unit.aliases).warnings());
    }
    warnings.extend(built.warnings.iter().flat_map(|warning| warning.with_real_paths(bundle.recipe.units())));
    warnings
}
