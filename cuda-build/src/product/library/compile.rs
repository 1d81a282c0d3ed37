//! A library's part in the life cycle: its texts, its key, its device code and host code side by side, and its files.

use super::archive::{self, PlainName, announce};
use super::join::{Parts, join};
use super::linking::Linked;
use super::members::{HostPart, MemberTexts, build_member, preprocess_member, read_constants, unread};
use super::modules::build_module;
use super::objects::Objects;
use super::recipe::{LibraryRecipe, Role};
use super::same_types;
use crate::base::error::{Cause, Error, Result};
use crate::base::{env, watch};
use crate::plan::Plan;
use crate::product::device::{FrontEnds, Warning};
use crate::product::life_cycle::{Built, ReadyToCompile};
use crate::product::pipeline::{Pipeline, Resources};
use crate::product::prepared::Staging;
use crate::runner::cache::{Digest, Key};
use crate::runner::{all, both};
use crate::stage::host::Reads;
use crate::toolkit::{self, Log};
use cuda_image::__private::manifest::{Library, LibraryState};
use std::sync::Arc;

pub struct LibraryTexts<'env> {
    recipe: &'env LibraryRecipe<'env>,
    members: Vec<MemberTexts<'env>>,
    /// Warnings of the sources that are left out.
    notes: Vec<String>,
}

/// What the preprocessor has made of one source.
enum Outcome<'env> {
    Texts(MemberTexts<'env>),
    /// It is left out, so this error is only a warning.
    Unread(Error),
}

pub async fn preprocess<'env>(
    pipeline: &Pipeline<'env>,
    recipe: &'env LibraryRecipe<'env>,
) -> Result<LibraryTexts<'env>> {
    let left_out = recipe.left_out.iter().map(|left_out| &left_out.input.label);
    let notes = left_out.map(|label| format!("{label} is left out: it is limited to archs that are not being built"));
    let mut texts = LibraryTexts { recipe, members: Vec::new(), notes: notes.collect() };

    let preprocess = async |member| match preprocess_member(pipeline, recipe, member).await {
        Err(error) if member.role == Role::LeftOut && error.cause() == Cause::Rejected => Ok(Outcome::Unread(error)),
        Err(error) => Err(error),
        Ok(texts) => {
            // They start the longest chains, so they do not wait for the other files' texts.
            if let Role::Cuda { module } = member.role {
                FrontEnds::new(pipeline, &recipe.modules[module], &texts.device).start_new();
            }
            Ok(Outcome::Texts(texts))
        }
    };
    for outcome in all(recipe.members().into_iter().map(&preprocess)).await? {
        match outcome {
            Outcome::Texts(of_member) => texts.members.push(of_member),
            Outcome::Unread(error) => texts.notes.push(unread(&error)),
        }
    }
    Ok(texts)
}

impl<'env> ReadyToCompile<'env> for LibraryTexts<'env> {
    type Code = Objects;

    fn key(&self, resources: &Resources) -> Digest {
        let (recipe, toolkit) = (self.recipe, &resources.tools.toolkit);
        let mut key =
            Key::of_this_revision("library").part(&toolkit.id).part(&toolkit.host_commands).part(env::target());
        key = key.part(&recipe.keeper).debug(recipe.plan.describe()).debug(&recipe.targets).debug(&recipe.host_options);
        key = key.debug(recipe.plan.incremental);
        for prebuilt in &recipe.prebuilt {
            key = key.part(&prebuilt.input.bytes);
        }
        for text in self.members.iter().flat_map(MemberTexts::all) {
            key = key.part(&text.unit.input.label).debug(text.view.arch).digest(text.digest);
        }
        key.finish()
    }

    async fn compile(&self, pipeline: &Pipeline<'env>) -> Result<Arc<Built<Objects>>> {
        let (recipe, texts, tools) = (self.recipe, &self.members, pipeline.tools());
        let device_texts: Vec<_> = texts.iter().flat_map(|texts| texts.device.iter().cloned()).collect();
        let modules = all(recipe.modules.iter().map(|module| build_module(pipeline, module, &device_texts)));
        let members = all(texts.iter().map(|texts| build_member(pipeline, recipe, texts)));
        let checks = all(texts.iter().map(|texts| same_types::check(pipeline, recipe, texts)));
        let constants = all(texts.iter().map(|texts| read_constants(pipeline, recipe, texts)));
        let ((modules, members), (constants, _)) = both(both(modules, members), both(constants, checks)).await?;
        let constants = constants.into_iter().flatten().collect();

        members.iter().try_for_each(watch_assemblers_files)?;
        pipeline.spawn(0, move || join(tools, recipe, Parts { modules, members, constants }).map(Arc::new)).await
    }

    fn warnings(&self, of_later_stages: &[Warning]) -> Vec<String> {
        let mut warnings = self.notes.clone();
        let built = self.members.iter().filter(|texts| texts.member.role != Role::LeftOut);
        for text in built.flat_map(MemberTexts::all) {
            warnings.extend(Log::new(&text.log, &text.unit.aliases).warnings());
        }
        let units = || self.members.iter().map(|texts| texts.member.unit);
        warnings.extend(of_later_stages.iter().flat_map(|warning| warning.with_real_paths(units())));
        warnings
    }

    fn write(&self, resources: &Resources, objects: &Objects) -> Result<()> {
        let LibraryRecipe { plan, request, libraries, host_options, keeper, .. } = self.recipe;
        let tools = &resources.tools;
        let is_of_system = toolkit::libraries::is_of_system(tools, &plan.name)?;
        let plain_name = if is_of_system { PlainName::OfTheSystem } else { PlainName::Free };
        if let Some(staging) = Staging::start(resources, plan, request)? {
            let texts = Vec::from_iter(self.members.iter().flat_map(MemberTexts::all).cloned());
            staging.library(objects, libraries, plain_name, &texts)?;
        }
        let folder = archive::link(plan, objects.members()?, objects.digest(), plain_name)?;
        libraries.tell_cargo(&Linked { plan, host_options, keeper, folder: &folder, needs: &objects.needs }, tools)?;
        announce(plan, &objects.manifest)
    }
}

fn watch_assemblers_files(part: &HostPart<'_>) -> Result<()> {
    let HostPart::Built(built) = part else { return Ok(()) };
    match &built.object.reads {
        Reads::Files(files) => files.iter().try_for_each(|file| watch::path_and_links(file)),
        Reads::Unknown => watch::rerun_always(),
    }
}

/// Writes the manifest of a library that is not built.
pub fn write_absent(plan: &Plan) -> Result<()> {
    let library = Library { name: plan.name.clone(), state: LibraryState::Absent, ..Library::default() };
    announce(plan, &library.to_json())
}
