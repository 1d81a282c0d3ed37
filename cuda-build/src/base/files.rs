//! Writes files so that no reader sees a part of one, and tells whether a file has changed.
//!
//! The writers take a path and the whole content. [`Stamp::of`] takes a path, and gives a value to compare later.

use super::error::{Error, Result};
use super::spliced::Spliced;
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};
use tempfile::NamedTempFile;

/// The hash of a file's content.
pub fn digest_of(path: &Path) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize())
}

/// The coarsest clock of a file system in use. Two writes this close can leave the same stamp.
const TICK: Duration = Duration::from_secs(2);

/// A file's size and times.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    modified: Duration,
    /// Unlike `modified`, no program can set this back.
    changed: Duration,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let modified = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
        };
        #[cfg(not(unix))]
        let changed = modified;
        Some(Self { size: metadata.len(), modified, changed })
    }

    /// Whether the file's last change was surely before `time`.
    pub fn is_before(self, time: SystemTime) -> bool {
        SystemTime::UNIX_EPOCH + self.changed + TICK < time
    }
}

/// A file that is to be renamed to `path` once it is whole, and that is removed otherwise.
pub fn new_sibling(path: &Path) -> io::Result<NamedTempFile> {
    // It starts with the file's name, so that the cache counts one that a killed build has left.
    tempfile::Builder::new()
        .prefix(path.file_name().unwrap_or_default())
        .suffix(".tmp")
        .make_in(path.parent().unwrap_or(path), |sibling| fs::File::create_new(sibling))
}

/// Replaces the file in one step, so that no reader sees a part of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, &Spliced::of_bytes(bytes))
}

fn replace(path: &Path, content: &Spliced<'_>) -> io::Result<()> {
    let mut sibling = new_sibling(path)?;
    content.write_to(sibling.as_file_mut())?;
    Ok(sibling.into_temp_path().persist(path)?)
}

/// Writes the file unless it is already right, so that what depends on it is not rebuilt.
pub fn update(path: &Path, bytes: &[u8]) -> Result<()> {
    update_spliced(path, &Spliced::of_bytes(bytes))
}

pub fn update_spliced(path: &Path, content: &Spliced<'_>) -> Result<()> {
    if fs::File::open(path).is_ok_and(|old| content.is_content_of(old)) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).and_then(|()| replace(path, content)).map_err(Error::io("write", path))
}

/// Makes a file, or a folder and all below it, a day old. Links are not followed.
///
/// Cargo reruns a script whose watched files are newer than its start, as those that the script has downloaded would be.
pub fn backdate(path: &Path) {
    if path.is_symlink() {
        return;
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        backdate(&entry.path());
    }
    // Windows sets the time only of a file that is open for writing, and a folder cannot be opened so.
    let opened = fs::File::options().append(true).open(path).or_else(|_| fs::File::open(path));
    // If this fails, the script runs once more than it needs to.
    let _ = opened.and_then(|file| file.set_modified(SystemTime::now() - Duration::from_secs(24 * 60 * 60)));
}
