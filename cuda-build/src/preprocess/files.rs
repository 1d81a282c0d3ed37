//! What this build knows of the files on disk. Each is read once, however many sources include it.

use super::header_names::HeaderNames;
use crate::cache::Digest;
use crate::session::Memo;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// The coarsest clock of a file system in use. Two writes this close can leave the same stamp.
const TICK: Duration = Duration::from_secs(2);

/// A file's size and times.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// Whether a source has a macro whose value is a time.
pub fn names_the_clock(source: &[u8]) -> bool {
    ["__TIME__", "__TIMESTAMP__", "__DATE__"].iter().any(|name| memchr::memmem::find(source, name.as_bytes()).is_some())
}

#[derive(Default)]
pub struct Files {
    digests: Memo<PathBuf, Option<Digest>>,
    listings: Memo<PathBuf, Arc<Vec<String>>>,
    header_names: Memo<PathBuf, Arc<HeaderNames>>,
    clocks: Memo<PathBuf, bool>,
}

impl Files {
    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.digests.get(path.to_owned(), || Some(blake3::hash(&fs::read(path).ok()?)))
    }

    pub fn names_the_clock(&self, path: &Path) -> bool {
        self.clocks.get(path.to_owned(), || names_the_clock(&fs::read(path).unwrap_or_default()))
    }

    /// The names in a folder.
    pub fn list(&self, folder: &Path) -> Arc<Vec<String>> {
        self.listings.get(folder.to_owned(), || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
        })
    }

    /// The headers that a file may make the preprocessor look for.
    pub fn header_names(&self, path: &Path) -> Arc<HeaderNames> {
        self.header_names.get(path.to_owned(), || Arc::new(HeaderNames::in_source(&fs::read(path).unwrap_or_default())))
    }
}
