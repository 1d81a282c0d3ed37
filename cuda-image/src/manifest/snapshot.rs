//! The state of a crate's kernel sources when its build script last ran. cuda-build takes it, and the macros compare it.

use crate::table::content_id;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The variable through which cuda-build tells the macros where the snapshot is.
pub const SNAPSHOT_VARIABLE: &str = "CUDA_SOURCES_AT";

/// What was at the paths that a build depends on. Those in the crate start at its root, which may move.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    /// Files, folders, and paths where there was nothing.
    watched: Vec<String>,
    /// The hash of each watched file. A file that is only in a watched folder has none.
    files: BTreeMap<String, Option<u64>>,
}

impl Snapshot {
    /// What is at these paths now.
    pub fn take(root: &Path, watched: &[PathBuf]) -> Self {
        let mut files = BTreeMap::new();
        for path in watched {
            for file in files_under(path) {
                let hash = files.entry(name(root, &file)).or_insert(None);
                if file == *path {
                    *hash = hash_of(&file);
                }
            }
        }
        Self { watched: watched.iter().map(|path| name(root, path)).collect(), files }
    }

    /// A file that is new or has changed, although its time is before `taken`. Cargo notices every other change.
    pub fn change_that_cargo_misses(&self, root: &Path, taken: SystemTime) -> Option<PathBuf> {
        let is_old =
            |file: &PathBuf| fs::metadata(file).and_then(|data| data.modified()).is_ok_and(|time| time < taken);
        let differs = |file: &PathBuf| match self.files.get(&name(root, file)) {
            Some(hash) => hash.is_some() && *hash != hash_of(file),
            None => true,
        };
        self.watched.iter().flat_map(|path| files_under(&root.join(path))).filter(is_old).find(differs)
    }

    /// The JSON text.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a snapshot has only strings and numbers")
    }

    /// Reads the JSON text.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

fn name(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned()
}

fn hash_of(file: &Path) -> Option<u64> {
    fs::read(file).ok().map(|bytes| content_id(&bytes))
}

/// The file at `path`, or every file below that folder. Links to folders below it are not followed, as they can make a cycle.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return Vec::from_iter(path.is_file().then(|| path.to_owned())) };
    let paths = entries.flatten().map(|entry| entry.path());
    paths.filter(|path| !(path.is_symlink() && path.is_dir())).flat_map(|path| files_under(&path)).collect()
}
