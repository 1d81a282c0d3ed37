//! The files that a preprocessed text came from, and what Cargo must watch for it to stay the same.

use super::files::names_the_clock;
use super::header_names::HeaderNames;
use super::{Files, Stamp, Unit};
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
    /// The files with these names in the preprocessor's output, as they are now.
    pub fn of(names: &BTreeSet<String>, unit: &Unit<'_>) -> Self {
        let file = |name: &String| {
            let path = unit.resolve(name)?;
            Some(SourceFile { stamp: Stamp::of(&path)?, name: name.clone(), path })
        };
        Self { read: names.iter().filter_map(file).collect() }
    }

    /// `start` is a time before the preprocessor started.
    pub fn steadiness(&self, start: SystemTime) -> Steadiness {
        if self.read.iter().any(|file| Stamp::of(&file.path) != Some(file.stamp)) {
            Steadiness::Changed
        } else if self.read.iter().all(|file| file.stamp.is_before(start)) {
            Steadiness::Unchanged
        } else {
            Steadiness::Recent
        }
    }

    /// Whether the text may differ from one run to the next with no edit.
    pub fn read_the_clock(&self, unit: &Unit<'_>, files: &Files) -> bool {
        names_the_clock(unit.own_text().as_bytes()) || self.read.iter().any(|file| files.names_the_clock(&file.path))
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
