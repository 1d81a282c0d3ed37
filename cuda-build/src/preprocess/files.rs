//! What this build knows of the files on disk. Each is read once, however many sources include it.

use super::markers::probed_names;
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
}

#[derive(Clone, Copy)]
struct Snapshot {
    digest: Digest,
    stamp: Stamp,
    taken: SystemTime,
}

fn snapshot(path: &Path) -> Option<Snapshot> {
    let stamp = Stamp::of(path)?;
    Some(Snapshot { stamp, digest: blake3::hash(&fs::read(path).ok()?), taken: SystemTime::now() })
}

/// What a file says that makes its meaning depend on more than its content.
#[derive(Default)]
pub struct Mentions {
    pub arch_list: bool,
    pub clock: bool,
    pub probed: Vec<String>,
}

#[derive(Default)]
pub struct Files {
    snapshots: Memo<PathBuf, Option<Snapshot>>,
    listings: Memo<PathBuf, Arc<Vec<String>>>,
    mentions: Memo<Option<Digest>, Arc<Mentions>>,
    /// Whether a list of dependencies still holds.
    pub(super) verdicts: Memo<Digest, bool>,
}

impl Files {
    fn snapshot(&self, path: &Path) -> Option<Snapshot> {
        self.snapshots.get(path.to_owned(), || snapshot(path))
    }

    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.snapshot(path).map(|snapshot| snapshot.digest)
    }

    /// Whether a tool that started at `start`, and has finished, surely read the content that [`digest`] describes.
    ///
    /// [`digest`]: Self::digest
    pub fn was_steady_since(&self, path: &Path, start: SystemTime) -> bool {
        let known = self.snapshot(path).filter(|known| Stamp::of(path) == Some(known.stamp));
        if let Some(known) = known {
            if SystemTime::UNIX_EPOCH + known.stamp.changed + TICK < start.min(known.taken) {
                return true;
            }
            if snapshot(path).is_some_and(|now| now.digest == known.digest) {
                return known.taken < start;
            }
        }
        self.snapshots.forget(&path.to_owned());
        self.snapshot(path);
        false
    }

    /// The names in a folder.
    pub fn list(&self, folder: &Path) -> Arc<Vec<String>> {
        self.listings.get(folder.to_owned(), || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
        })
    }

    pub fn mentions(&self, path: &Path) -> Arc<Mentions> {
        self.mentions.get(self.digest(path), || {
            let bytes = fs::read(path).unwrap_or_default();
            let has = |word: &str| memchr::memmem::find(&bytes, word.as_bytes()).is_some();
            let clock = ["__TIME__", "__DATE__", "__TIMESTAMP__"].into_iter().any(has);
            Arc::new(Mentions { arch_list: has("__CUDA_ARCH_LIST__"), clock, probed: probed_names(&bytes) })
        })
    }
}
