//! Where the preprocessor may have looked for a header, and so where a new one could change a text.

use super::files::Files;
use super::header_names::HeaderNames;
use super::sources::{SourceFile, Sources};
use super::unit::Unit;
use crate::toolkit::Toolkit;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Searches<'a> {
    /// Those that are not the system's.
    pub folders: BTreeSet<PathBuf>,
    pub own_files: Vec<&'a SourceFile>,
    pub system_files: Vec<&'a SourceFile>,
    /// What the user's own files and options name.
    own_names: Vec<Arc<HeaderNames>>,
    /// The paths below their folders. A header that was included under a name which a macro put together is known only by that.
    read: Vec<&'a str>,
}

impl<'a> Searches<'a> {
    pub fn of(unit: &'a Unit<'_>, sources: &'a Sources, toolkit: &Toolkit, files: &Files) -> Self {
        let (system_files, own_files): (Vec<_>, Vec<_>) =
            sources.read.iter().partition(|file| files.is_of_system(&file.path, toolkit));
        let mut folders: BTreeSet<PathBuf> = unit.folders.iter().map(|folder| folder.path.clone()).collect();
        folders.extend(toolkit.added_header_folders.iter().cloned());
        folders.extend(own_files.iter().filter_map(|file| file.path.parent().map(Path::to_owned)));

        let of_options = Arc::new(HeaderNames::in_source(unit.own_text().as_bytes()));
        let own_names = own_files.iter().map(|file| files.header_names(&file.path)).chain([of_options]).collect();
        let read = own_files.iter().map(|file| unit.split(&file.name).map_or(file.name.as_str(), |path| path.rest));
        let read = read.filter(|name| Path::new(name).is_relative()).collect();
        Self { folders, own_files, system_files, own_names, read }
    }

    /// Whether a macro may put together the name of any file, to ask whether that exists.
    pub fn has_unknown_names(&self) -> bool {
        let makes_names = self.own_names.iter().any(|names| names.has_pasting || !names.defined.is_empty());
        makes_names && self.own_names.iter().any(|names| names.is_computed)
    }

    /// The headers that the user's own code may look for.
    pub fn own_names(&self) -> BTreeSet<String> {
        let written = self.own_names.iter().flat_map(|names| names.all()).cloned();
        written.chain(self.read.iter().map(|name| name.to_string())).collect()
    }

    /// Those that the system's headers may look for.
    pub fn system_names(&self, files: &Files) -> Arc<BTreeSet<String>> {
        files.names_in_all(Vec::from_iter(self.system_files.iter().map(|file| file.path.as_path())))
    }
}
