//! Finds the folder that all of a user's builds share. It holds the cache, installed toolkits and fetched repositories.

use super::env;
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};

pub const VARIABLE: &str = "CUDA_BUILD_CACHE";

/// The folders in it that hold a folder for each commit, and for each toolkit.
pub const COMMITS: &str = "git";
pub const TOOLKITS: &str = "toolkits";
/// What the name of a file ends with, whose time is the last use of the folder beside it. Cargo watches the folder's own times.
pub const LAST_USE: &str = ".used";

/// Notes that a build uses the commit or the toolkit that `path` is in, if it is in one of ours.
pub fn note_use(path: &Path) {
    let Some(home) = folder().and_then(|home| home.canonicalize().ok()) else { return };
    let path = path.canonicalize().unwrap_or_default();
    let is_kept = |folder: &&Path| [COMMITS, TOOLKITS].iter().any(|kind| folder.parent() == Some(&home.join(kind)));
    if let Some(kept) = path.ancestors().find(is_kept) {
        let mut marker = kept.as_os_str().to_owned();
        marker.push(LAST_USE);
        // Nothing is removed from a folder that cannot be written.
        let _ = std::fs::write(marker, "\n");
    }
}

/// The user's cache folder, even if the cache is off.
pub fn folder() -> Option<PathBuf> {
    match env::var(VARIABLE).filter(|value| !env::is_off(value)) {
        Some(folder) => Some(env::crate_root().join(folder)),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("cuda-build")),
    }
}
