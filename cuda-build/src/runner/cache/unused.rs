//! Finds the fetched commits and the installed toolkits that no build has used for long. Only those count toward the cache's limit.

use crate::base::home;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const LONG: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct UnusedFolder {
    path: PathBuf,
    marker: PathBuf,
    pub size: u64,
    pub last_use: SystemTime,
}

/// Those in the user's cache folder. A folder with no note of a use is not known to be ours.
pub fn folders_in(home: &Path) -> Vec<UnusedFolder> {
    let unused = |marker: fs::DirEntry| {
        let path = marker.path().with_file_name(marker.file_name().to_str()?.strip_suffix(home::LAST_USE)?);
        let last_use = marker.metadata().ok()?.modified().ok()?;
        if last_use.elapsed().ok()? < LONG || !path.is_dir() || path.is_symlink() {
            return None;
        }
        Some(UnusedFolder { size: size_of_all(&path), path, marker: marker.path(), last_use })
    };
    let listings = [home::COMMITS, home::TOOLKITS].into_iter().filter_map(|kind| fs::read_dir(home.join(kind)).ok());
    listings.flatten().flatten().filter_map(unused).collect()
}

/// Links are not followed.
fn size_of_all(folder: &Path) -> u64 {
    let size = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { size_of_all(&entry.path()) } else { metadata.len() })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(size).sum()
}

impl UnusedFolder {
    /// It is renamed first, because a folder that exists is taken to be whole.
    pub fn remove(&self) {
        let doomed = self.marker.with_extension("removed");
        let _ = fs::remove_dir_all(&doomed);
        if fs::rename(&self.path, &doomed).is_ok() {
            let _ = fs::remove_dir_all(&doomed);
            let _ = fs::remove_file(&self.marker);
        }
    }
}
