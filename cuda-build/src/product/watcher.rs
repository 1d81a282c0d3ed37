//! Tells Cargo of the files that a text came from, and of every place where a new header could change it.

use crate::base::error::Result;
use crate::base::sync::Memo;
use crate::base::watch;
use crate::runner::cache::{Digest, Key};
use crate::stage::preprocess::{Files, HeaderNames, Sources, Unit};
use crate::toolkit::Toolkit;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub struct Watcher {
    /// A unit usually reads the same files for every architecture, so each list is gone through once.
    told: Memo<Digest, Result<()>>,
}

impl Watcher {
    pub fn watch(&self, unit: &Unit<'_>, sources: &Sources, toolkit: &Toolkit, files: &Files) -> Result<()> {
        let mut list = Key::new("watched").debug(&unit.folders).part(unit.own_text());
        for file in &sources.read {
            list = list.part(&file.name);
        }
        self.told.get(list.finish(), || tell_cargo(unit, sources, toolkit, files))
    }
}

fn tell_cargo(unit: &Unit<'_>, sources: &Sources, toolkit: &Toolkit, files: &Files) -> Result<()> {
    let mut searched: BTreeSet<PathBuf> = unit.folders.iter().map(|folder| folder.path.clone()).collect();
    searched.extend(toolkit.added_header_folders.iter().cloned());
    let mut own_files = Vec::new();
    for file in &sources.read {
        if toolkit.is_system_path(&file.path) {
            watch::time_of(&file.path)?;
        } else {
            watch::path_and_links(&file.path)?;
            searched.extend(file.path.parent().map(Path::to_owned));
            own_files.push(file);
        }
    }

    // The names in the system's headers matter only in a folder that cannot be watched as a whole.
    let has_unwatched_folder = searched.iter().any(|folder| watch::holds_target(folder));
    let of_options = Arc::new(HeaderNames::in_source(unit.own_text().as_bytes()));
    let mut names = Vec::from_iter(own_files.iter().map(|file| files.header_names(&file.path)).chain([of_options]));
    if has_unwatched_folder {
        let makes_names = names.iter().any(|names| names.has_pasting || !names.defined.is_empty());
        if makes_names && names.iter().any(|names| names.is_computed) {
            // A macro may put together the name of any file there.
            watch::rerun_always()?;
        }
        names.extend(sources.read.iter().map(|file| files.header_names(&file.path)));
    }
    // A header that was included under a name which a macro put together is known only by its path.
    let read = own_files.iter().map(|file| unit.split(&file.name).map_or(file.name.as_str(), |path| path.rest));
    let read = read.filter(|name| Path::new(name).is_relative());
    let names = names.iter().flat_map(|names| names.all()).map(String::as_str).chain(read).collect();
    watch::searches(&searched, &names)
}
