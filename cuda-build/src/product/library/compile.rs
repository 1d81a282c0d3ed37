//! Compiles one library: preprocesses, looks for the whole result in the cache, and otherwise builds the device code and the
//! host code side by side.

use super::built::Built;
use super::join::{Parts, join};
use super::members::{HostPart, MemberTexts, build_member, preprocess_member, unread};
use super::modules::build_module;
use super::recipe::{LibraryRecipe, Role};
use super::same_types;
use crate::base::error::{Cause, Result};
use crate::base::{env, watch};
use crate::product::pipeline::Pipeline;
use crate::runner::cache::{Digest, Key};
use crate::runner::{all, both};
use crate::stage::host::Reads;
use crate::toolkit::{Log, Toolkit};
use std::sync::Arc;

pub struct Compiled {
    pub built: Arc<Built>,
    /// With the paths of this checkout.
    pub warnings: Vec<String>,
}

pub async fn build<'env>(pipeline: &Pipeline<'env>, recipe: &'env LibraryRecipe<'env>) -> Result<Compiled> {
    let tools = pipeline.tools();
    let mut warnings = Vec::new();
    let mut texts = Vec::new();
    let preprocess = async |member| match preprocess_member(pipeline, recipe, member).await {
        Err(error) if member.role == Role::LeftOut && error.cause() == Cause::Rejected => Ok(Err(error)),
        other => other.map(Ok),
    };
    for outcome in all(recipe.members().into_iter().map(&preprocess)).await? {
        match outcome {
            Ok(member_texts) => texts.push(member_texts),
            Err(error) => warnings.push(unread(&error)),
        }
    }

    let key = key(recipe, &texts, &tools.toolkit);
    let mut cached = None;
    if !tools.runner.is_verbose() {
        cached = pipeline.spawn(0, move || Ok(Built::load(&tools.runner.cache, key).map(Arc::new))).await?;
    }
    let built = match cached {
        Some(built) => built,
        None => build_anew(pipeline, recipe, &texts, key).await?,
    };

    for text in texts.iter().filter(|texts| texts.member.role != Role::LeftOut).flat_map(MemberTexts::all) {
        warnings.extend(Log::new(&text.log, &text.unit.aliases).warnings());
    }
    let units = || texts.iter().map(|texts| texts.member.unit);
    warnings.extend(built.warnings.iter().flat_map(|warning| warning.with_real_paths(units())));
    Ok(Compiled { built, warnings })
}

/// The key of the whole result.
fn key(recipe: &LibraryRecipe<'_>, texts: &[MemberTexts<'_>], toolkit: &Toolkit) -> Digest {
    let mut key = Key::of_this_revision("library").part(&toolkit.id).part(&toolkit.host_commands).part(env::target());
    key = key.part(&recipe.keeper).debug(recipe.plan.describe()).debug(&recipe.targets).debug(&recipe.host_options);
    key = key.debug(recipe.plan.incremental);
    for prebuilt in &recipe.prebuilt {
        key = key.part(&prebuilt.input.bytes);
    }
    for text in texts.iter().flat_map(MemberTexts::all) {
        key = key.part(&text.unit.input.label).debug(text.view.arch).digest(text.digest);
    }
    key.finish()
}

async fn build_anew<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
    texts: &[MemberTexts<'env>],
    key: Digest,
) -> Result<Arc<Built>> {
    let tools = pipeline.tools();
    let device_texts: Vec<_> = texts.iter().flat_map(|texts| texts.device.iter().cloned()).collect();
    let modules = all(recipe.modules.iter().map(|module| build_module(pipeline, module, &device_texts)));
    let members = all(texts.iter().map(|texts| build_member(pipeline, recipe, texts)));
    let checks = all(texts.iter().map(|texts| same_types::check(pipeline, recipe, texts)));
    let ((modules, members), _) = both(both(modules, members), checks).await?;

    let join_and_store = move || {
        let mut is_cacheable = true;
        for part in &members {
            let HostPart::Built(built) = part else { continue };
            match &built.object.reads {
                Reads::Files(files) => files.iter().try_for_each(|file| watch::path_and_links(file))?,
                Reads::Unknown => watch::rerun_always()?,
            }
            is_cacheable &= built.object.reads == Reads::NOTHING;
        }
        let built = join(tools, recipe, Parts { modules, members })?;
        if is_cacheable {
            built.store(&tools.runner.cache, key);
        }
        Ok(Arc::new(built))
    };
    pipeline.spawn(0, join_and_store).await
}
