//! The files that a preprocessed text came from, and what Cargo must watch for it to stay the same.

use super::header_names::HeaderNames;
use super::{Files, Stamp, Unit, included_files};
use crate::error::Result;
use crate::toolkit::Toolkit;
use crate::watch;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub struct SourceFile {
    /// As the preprocessor spelled it.
    pub name: String,
    pub path: PathBuf,
    /// As it was when the preprocessor had finished.
    stamp: Stamp,
}

pub struct Sources {
    pub read: Vec<SourceFile>,
    /// When the preprocessor started.
    start: SystemTime,
}

/// How sure it is that the files are still those that the preprocessor read.
#[derive(PartialEq)]
pub enum Steadiness {
    Unchanged,
    /// They have not changed since it finished, but one may have while it ran.
    Recent,
    Changed,
}

impl Sources {
    /// The files that `text` came from, in a run that began at `start`.
    pub fn of(text: &[u8], unit: &Unit<'_>, start: SystemTime) -> Self {
        let file = |name: String| {
            let path = unit.resolve(&name)?;
            Some(SourceFile { stamp: Stamp::of(&path)?, name, path })
        };
        Self { read: included_files(text).into_iter().filter_map(file).collect(), start }
    }

    pub fn steadiness(&self) -> Steadiness {
        if self.read.iter().any(|file| Stamp::of(&file.path) != Some(file.stamp)) {
            Steadiness::Changed
        } else if self.read.iter().all(|file| file.stamp.is_before(self.start)) {
            Steadiness::Unchanged
        } else {
            Steadiness::Recent
        }
    }

    /// Tells Cargo of the files, and of every place where a new header could change the text.
    pub fn watch(&self, unit: &Unit<'_>, toolkit: &Toolkit, files: &Files) -> Result<()> {
        let mut folders: BTreeSet<PathBuf> = unit.folders.iter().map(|folder| folder.path.clone()).collect();
        folders.extend(toolkit.added_header_folders.iter().cloned());
        let mut own_files = Vec::new();
        for file in &self.read {
            if toolkit.is_system_path(&file.path) {
                watch::path(&file.path)?;
            } else {
                watch::path_and_links(&file.path)?;
                folders.extend(file.path.parent().map(Path::to_owned));
                own_files.push(file);
            }
        }
        // The system's headers name nothing outside the folders that are searched.
        let scanned = if folders.iter().any(|folder| watch::holds_target(folder)) {
            self.read.iter().collect()
        } else {
            own_files
        };
        let mut names = vec![Arc::new(HeaderNames::in_source(unit.own_text().as_bytes()))];
        names.extend(scanned.iter().map(|file| files.header_names(&file.path)));
        watch::searches(&folders, &names.iter().flat_map(|names| names.all()).map(String::as_str).collect())
    }
}
