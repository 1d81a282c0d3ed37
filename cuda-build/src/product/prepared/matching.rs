//! Compares a crate's configurations with a plan and with the sources. It needs no toolkit, and asks nothing of this machine.

use super::configuration::{Configuration, FOLDER, Product};
use super::format::Format;
use super::{folder, options, origin};
use crate::base::error::Result;
use crate::base::{env, watch};
use crate::plan::{ArchOptions, Plan};
use crate::toolkit::archs::Request;
use cuda_image::__private::list;
use cuda_image::Arch;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// A configuration that has the name and the kind of a plan.
pub struct Candidate {
    pub file: String,
    pub configuration: Configuration,
    pub state: State,
}

pub enum State {
    /// It is for other options, which differ in these ways.
    OtherOptions(Vec<String>),
    /// It is for the same options, and the sources have changed in these ways.
    Outdated(Vec<String>),
    /// It is for the same options and sources, but has this sign of a wrong result.
    Suspect(String),
    Current,
}

#[derive(Default)]
pub struct Candidates {
    pub readable: Vec<Candidate>,
    /// What is wrong with each of the others.
    pub unreadable: Vec<String>,
}

pub fn crates_folder() -> Result<PathBuf> {
    let folder = env::crate_root().join(FOLDER);
    watch::path(&folder).map(|()| folder)
}

pub fn candidates(plan: &Plan) -> Result<Candidates> {
    let root = crates_folder()?;
    let mut found = Candidates::default();
    for file in folder::file_names(&root).into_iter().filter(|file| folder::product_name(file) == plan.name) {
        match folder::read(&root, &file) {
            Ok(configuration) if configuration.kind() != plan.product => {}
            Ok(mut configuration) => {
                let state = compare(plan, &mut configuration)?;
                found.readable.push(Candidate { file, configuration, state });
            }
            Err(error) => found.unreadable.push(format!("{FOLDER}/{error}")),
        }
    }
    Ok(found)
}

/// The files that have the plan's configuration in the layout of formats 1 and 2, or that are its but cannot be read.
pub fn replaced_by(plan: &Plan) -> Result<Vec<String>> {
    let root = crates_folder()?;
    let mut replaced = Vec::new();
    for file in folder::file_names(&root) {
        if folder::product_name(&file) == plan.name
            && folder::whole_fatbin(&file).is_some()
            && let Ok(configuration) = folder::read(&root, &file)
            && configuration.kind() == plan.product
            && other_options(plan, &configuration)?.is_empty()
        {
            replaced.push(file);
        }
    }
    Ok(replaced)
}

/// It also adds what an earlier format lacks.
fn compare(plan: &Plan, configuration: &mut Configuration) -> Result<State> {
    let changes = other_options(plan, configuration)?;
    if !changes.is_empty() {
        return Ok(State::OtherOptions(changes));
    }
    let format = Format::numbered(configuration.format);
    let tree = format.tree(plan)?;
    let changes = origin::changed_files(&tree, &configuration.origin)?;
    if !changes.is_empty() {
        return Ok(State::Outdated(changes));
    }
    let Product::Bundle(bundle) = &mut configuration.product else { return Ok(State::Current) };
    Ok(match format.open(&mut bundle.manifest, plan, &tree, &configuration.origin)? {
        Some(fault) => {
            State::Suspect(format!("is in format {}, which may be wrong where {fault}", configuration.format))
        }
        None => State::Current,
    })
}

fn other_options(plan: &Plan, configuration: &Configuration) -> Result<Vec<String>> {
    let now = Format::numbered(configuration.format).describe(plan)?;
    let mut changes = options::changes(&configuration.origin.options, &now);
    let declared = Request::declared(&plan.archs)?;
    if !was_built_for(configuration, &declared) {
        changes.push(other_archs(configuration, &declared));
    }
    Ok(changes)
}

fn was_built_for(configuration: &Configuration, request: &Request) -> bool {
    configuration.origin.archs.parse().is_ok_and(|before| request.list == before)
}

/// Says that a configuration is not for the architectures of a request.
pub fn other_archs(configuration: &Configuration, request: &Request) -> String {
    let mut images = Vec::new();
    for image in configuration.modules().into_iter().flatten() {
        images.extend(Some(image.to_string()).filter(|image| !images.contains(image)));
    }
    format!(
        "{} asks for `{}`, but it was built for `{}` ({})",
        request.origin,
        request.text,
        configuration.origin.archs,
        list(images)
    )
}

/// The architectures that the crate's products with this list were prepared for, if it has any such.
///
/// Of several toolkits, the newest decides, because a script that was given its list has chosen for the most GPUs.
pub fn archs_of(options: &ArchOptions) -> Result<Option<BTreeSet<Arch>>> {
    let root = crates_folder()?;
    let declared = Request::declared(options)?;
    let all = folder::file_names(&root).into_iter().filter_map(|file| folder::read(&root, &file).ok());
    let matching = Vec::from_iter(all.filter(|configuration| was_built_for(configuration, &declared)));
    let Some(newest) = matching.iter().map(|configuration| configuration.toolkit).max() else { return Ok(None) };
    let resolved = |configuration: &Configuration| match &configuration.origin.resolved_archs {
        // Format 1 has only the architectures of its images.
        archs if archs.is_empty() => configuration.archs(),
        archs => archs.clone(),
    };
    Ok(Some(matching.iter().filter(|configuration| configuration.toolkit == newest).flat_map(resolved).collect()))
}
