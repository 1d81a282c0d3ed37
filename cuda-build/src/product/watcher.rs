//! Tells Cargo of the files that a text came from, and of every place where a new header could change it.

use crate::base::error::Result;
use crate::base::sync::Memo;
use crate::base::watch;
use crate::runner::cache::{Digest, Key};
use crate::stage::preprocess::{Files, Searches, Sources, Unit};
use crate::toolkit::Toolkit;

#[derive(Default)]
pub struct Watcher {
    /// A unit usually reads the same files for every architecture, so each list is gone through once.
    told: Memo<Digest, Result<()>>,
}

impl Watcher {
    pub fn watch(&self, unit: &Unit<'_>, sources: &Sources, toolkit: &Toolkit, files: &Files) -> Result<()> {
        let names = Vec::from_iter(sources.read.iter().map(|file| file.name.as_str())).join("\0");
        let list = Key::new("watched").debug(&unit.folders).part(unit.own_text()).part(names);
        self.told.get(list.finish(), || tell_cargo(&Searches::of(unit, sources, toolkit, files), files))
    }
}

fn tell_cargo(searches: &Searches<'_>, files: &Files) -> Result<()> {
    searches.system_files.iter().try_for_each(|file| watch::time_of(&file.path))?;
    searches.own_files.iter().try_for_each(|file| watch::path_and_links(&file.path))?;
    watch::searches(&searches.folders, &searches.own_names())?;

    // The rest matters only in a folder that cannot be watched as a whole.
    if !searches.folders.iter().any(|folder| watch::holds_target(folder)) {
        return Ok(());
    }
    if searches.has_unknown_names() {
        watch::rerun_always()?;
    }
    watch::searches(&searches.folders, &searches.system_names(files))
}
