//! A bundle's part in the life cycle: its key, its compile for every architecture, and its files.

use super::finished;
use super::join::join;
use super::texts::{BundleTexts, not_declared};
use crate::base::env;
use crate::base::error::Result;
use crate::plan::InputKind;
use crate::product::artifacts::Artifacts;
use crate::product::device::{ArchCode, Stages, Warning, build_arch, declare_arch, need_no_link};
use crate::product::life_cycle::{Built, ReadyToCompile};
use crate::product::output::{self, DeviceCode};
use crate::product::pipeline::{Pipeline, Resources};
use crate::product::prepared::Staging;
use crate::runner::all;
use crate::runner::cache::{Digest, Key};
use crate::stage::pack::Packer;
use crate::toolkit::Log;
use cuda_image::Arch;
use std::path::Path;
use std::sync::Arc;

impl<'env> ReadyToCompile<'env> for BundleTexts<'env> {
    type Code = Artifacts;

    fn key(&self, resources: &Resources) -> Digest {
        let Self { bundle, accepted, likenesses, .. } = self;
        let toolkit = &resources.tools.toolkit;
        let plan = bundle.recipe.plan;
        let mut key = Key::of_this_revision("bundle").part(&toolkit.id).part(env::package()).part(&plan.name);
        key = key.debug(plan.describe()).debug(&bundle.recipe.targets).debug(&bundle.only_declared);
        key = key.debug(plan.incremental).debug(bundle.recipe.mode()).debug(likenesses);
        for text in accepted {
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

    async fn compile(&self, pipeline: &Pipeline<'env>) -> Result<Arc<Built<Artifacts>>> {
        let plan = self.bundle.recipe.plan;
        let archs = build_archs(pipeline, self).await?;
        pipeline.spawn(pipeline.priority(&plan.inputs), move || join(plan, archs).map(Arc::new)).await
    }

    fn warnings(&self, of_later_stages: &[Warning]) -> Vec<String> {
        let mut warnings = self.notes.clone();
        for text in self.accepted.iter().filter(|text| !self.bundle.only_declared.contains(&text.view.arch)) {
            warnings.extend(Log::new(&text.log, &text.unit.aliases).warnings());
        }
        warnings.extend(of_later_stages.iter().flat_map(|warning| warning.with_real_paths(self.bundle.recipe.units())));
        warnings
    }

    fn write(&self, resources: &Resources, artifacts: &Artifacts) -> Result<()> {
        let plan = self.bundle.recipe.plan;
        if let Some(staging) = Staging::start(resources, plan, &self.bundle.request)? {
            staging.bundle(artifacts, &self.accepted)?;
        }
        output::write(plan, DeviceCode::of(&artifacts.fatbin)?, &artifacts.description)
    }
}

impl<'env> BundleTexts<'env> {
    /// Whether the files share nothing, on any architecture that is built.
    pub async fn are_independent(&self, pipeline: &Pipeline<'env>) -> Result<bool> {
        let stages = self.stages(pipeline)?;
        let archs = self.bundle.recipe.targets.archs();
        Ok(!all(archs.into_iter().map(|arch| need_no_link(&stages, arch))).await?.contains(&false))
    }

    fn stages<'a>(&'a self, pipeline: &'a Pipeline<'env>) -> Result<Stages<'a, 'env>> {
        let recipe = &self.bundle.recipe;
        let packer = Packer::for_bundle(pipeline.tools(), recipe.plan.options.compression)?;
        Ok(Stages::new(pipeline, recipe, &self.accepted, packer))
    }
}

async fn build_archs<'env>(pipeline: &Pipeline<'env>, texts: &BundleTexts<'env>) -> Result<Vec<ArchCode>> {
    let BundleTexts { bundle, likenesses, .. } = texts;
    let recipe = &bundle.recipe;
    let stages = texts.stages(pipeline)?;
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
