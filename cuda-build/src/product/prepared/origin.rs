//! Records what prepared code was made from, and tells what has changed since.
//!
//! [`record`] turns the preprocessed texts into an [`Origin`]. [`changed_files`] compares one with the files on disk,
//! and needs no toolkit.

use super::shadows::path_endings;
use super::tree::Tree;
use crate::base::error::Result;
use crate::base::{env, watch};
use crate::plan::Plan;
use crate::product::pipeline::Resources;
use crate::stage::preprocess::{HeaderNames, Text};
use crate::toolkit::HEADER_VARIABLES;

use cuda_image::__private::manifest::Origin;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The files that a bundle's texts were made from, and the names that they looked for.
struct Dependencies {
    own_files: BTreeSet<String>,
    probed: BTreeSet<String>,
    /// Whether a macro gives `__has_include` its header.
    is_computed: bool,
}

fn dependencies(resources: &Resources, plan: &Plan, texts: &[Arc<Text<'_>>]) -> Dependencies {
    let mut own_files = BTreeSet::new();
    for input in &plan.inputs {
        own_files.insert(input.name());
        own_files.extend(input.flags.named.files.iter().map(|path| Tree::name_of(path)));
    }
    let mut probed = BTreeSet::new();
    let mut is_computed = false;
    for text in texts {
        let of_options = HeaderNames::in_source(text.unit.own_text().as_bytes());
        probed.extend(of_options.all().cloned());
        is_computed |= of_options.is_computed;
        for file in &text.sources.read {
            let names = resources.files.header_names(&file.path);
            let pinned = text.unit.split(&file.name).filter(|path| path.folder.is_pinned);
            if pinned.is_some() || resources.tools.toolkit.is_system_path(&file.path) {
                // A new header of the crate's could shadow it, or be one that it tests for.
                probed.insert(pinned.map_or_else(|| include_name(&file.path), |path| path.rest.to_owned()));
                probed.extend(names.tested.iter().cloned());
                continue;
            }
            own_files.insert(match text.unit.split(&file.name) {
                Some(path) => path.folder.name_of(path.rest),
                None => Tree::name_of(&file.path),
            });
            probed.extend(names.all().cloned());
            is_computed |= names.is_computed;
        }
    }
    Dependencies { own_files, probed, is_computed }
}

/// The files of the origin of what was built from these texts and `other_files`. It leaves out only the headers of the toolkit,
/// the system and git commits.
pub fn record(resources: &Resources, plan: &Plan, texts: &[Arc<Text<'_>>], other_files: &[&PathBuf]) -> Origin {
    let Dependencies { mut own_files, probed, is_computed } = dependencies(resources, plan, texts);
    own_files.extend(other_files.iter().map(|file| Tree::name_of(file)));
    let tree = Tree::new(plan);
    let hashed = |names: BTreeSet<String>| {
        BTreeMap::from_iter(names.into_iter().filter_map(|name| Some((name.clone(), tree.hash(&name)?))))
    };
    let system_folders =
        tree.folders.iter().filter(|folder| folder.is_pinned || resources.tools.toolkit.is_system_path(&folder.path));
    let mut origin = Origin {
        files: hashed(own_files),
        probed: probed.into_iter().collect(),

        system_folders: system_folders.map(|folder| folder.name.clone()).collect(),
        ..Origin::default()
    };
    // A lookalike's folder is searched in turn, so this goes on until a comparison would find nothing new.
    origin.files.extend(hashed(tree.lookalikes(&origin)));
    loop {
        let new = hashed(new_lookalikes(&tree, &origin).collect());
        if new.is_empty() {
            break;
        }
        origin.files.extend(new);
    }
    origin.listing = is_computed.then(|| tree.listing(&origin));
    origin
}

/// The name that a system header is likely to be included by: its path below `include`, or else its file name.
fn include_name(header: &Path) -> String {
    let path = header.to_string_lossy();
    match path.rsplit_once("/include/").or(path.rsplit_once('/')) {
        Some((_, ending)) => ending.to_owned(),
        None => path.to_string(),
    }
}

/// Each change to the files since `origin` was recorded. It also tells Cargo where the next one could be.
pub fn changed_files(tree: &Tree, origin: &Origin) -> Result<Vec<String>> {
    watch_all(tree, origin)?;
    let mut changes = Vec::new();
    for (name, before) in &origin.files {
        match tree.hash(name) {
            Some(now) if now == *before => {}
            Some(_) => changes.push(format!("{name} has changed")),
            // It is a header of the author's machine, which the users of the crate need not have.
            None if Path::new(name).is_absolute() => {}
            None => changes.push(format!("{name} is missing")),
        }
    }
    changes.extend(new_lookalikes(tree, origin).map(|name| format!("{name} is new and may shadow a header")));
    changes.extend(replaced_through_variables(tree, origin));

    if changes.is_empty()
        && let Some(before) = &origin.listing
    {
        let now = tree.listing(origin);
        let before = BTreeSet::from_iter(before);
        let now = BTreeSet::from_iter(&now);
        for name in before.symmetric_difference(&now) {
            changes.push(format!("{name} has come or gone, and `__has_include` may ask for it"));
        }
    }
    Ok(changes)
}

/// The headers outside the crate that a variable like `CPATH` now leads to another version of.
fn replaced_through_variables(tree: &Tree, origin: &Origin) -> Vec<String> {
    let folders: Vec<_> = HEADER_VARIABLES.into_iter().flat_map(env::folders).collect();
    let mut changes = Vec::new();
    for (name, before) in origin.files.iter().filter(|(name, _)| Path::new(name).is_absolute()) {
        let endings = path_endings(name).skip(1);
        let candidates = endings.flat_map(|ending| folders.iter().map(move |folder| folder.join(ending)));
        let mut others = candidates
            .map(|path| path.to_string_lossy().into_owned())
            .filter(|other| !origin.files.contains_key(other));
        let differing = others.find(|other| tree.hash(other).is_some_and(|hash| hash != *before));
        changes.extend(differing.map(|other| format!("{other} may be read in place of {name}")));
    }
    changes
}

/// The lookalikes that are not, under any name, among the files of `origin`.
pub fn new_lookalikes<'a>(tree: &'a Tree, origin: &Origin) -> impl Iterator<Item = String> + use<'a> {
    let known: BTreeSet<_> = origin.files.keys().filter_map(|name| tree.identity(name)).collect();
    let is_new = move |name: &String| tree.identity(name).is_some_and(|path| !known.contains(&path));
    tree.lookalikes(origin).into_iter().filter(is_new)
}

fn watch_all(tree: &Tree, origin: &Origin) -> Result<()> {
    for name in origin.files.keys() {
        watch::path_and_links(&tree.path(name))?;
    }
    let endings = origin.files.keys().chain(&origin.probed).flat_map(|name| path_endings(name));
    let folders =
        tree.searched(origin).into_iter().map(|folder| tree.path(&format!("{folder}/")).components().collect());
    watch::searches(&folders.collect(), &endings.map(str::to_owned).collect())
}
