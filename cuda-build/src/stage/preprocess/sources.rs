//! The files that a preprocessed text came from, and whether they have changed since.

use super::files::Files;
use super::unit::Unit;
use crate::base::files::Stamp;
use crate::runner::cache::Digest;
use std::collections::BTreeSet;
use std::path::PathBuf;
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

    /// A hash of their names and contents.
    pub fn contents(&self, files: &Files) -> Digest {
        let mut all = Vec::new();
        for SourceFile { name, path, .. } in &self.read {
            all.extend_from_slice(name.as_bytes());
            all.push(0);
            all.extend_from_slice(files.digest(path).unwrap_or(Digest::from([0; _])).as_bytes());
        }
        blake3::hash(&all)
    }

    /// Whether the text may differ from one run to the next with no edit.
    pub fn read_the_clock(&self, unit: &Unit<'_>, files: &Files) -> bool {
        let is_named =
            |name| unit.own_text().contains(name) || self.read.iter().any(|file| files.mentions(&file.path, name));
        ["__TIME__", "__TIMESTAMP__", "__DATE__"].into_iter().any(is_named)
    }
}
