//! The content-addressed cache.
//!
//! An entry is one file, written whole and then renamed into place, so there are no locks. It starts with a checksum of
//! its key and content, and one that fails the check is a miss. Its modification time is its last use.

mod key;
mod size;

pub use key::{Digest, Key};
#[cfg(feature = "cli")]
pub use size::entries;

use crate::env;
use crate::error::Result;
use etcetera::BaseStrategy;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

/// The cache under `OUT_DIR` only has to spare a rerun of the script, and the next edit.
const LOCAL_LIMIT: u64 = 1 << 30;

/// The user's cache folder, even if `CUDA_BUILD_CACHE` is `off`.
pub fn root() -> Option<PathBuf> {
    match env::var("CUDA_BUILD_CACHE").filter(|value| !env::is_off(value)) {
        Some(folder) => Some(env::crate_root().join(folder)),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("cuda-build")),
    }
}

/// One folder of entries.
pub struct Store {
    pub folder: PathBuf,
    pub limit: u64,
    grown: AtomicBool,
}

impl Store {
    fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, grown: AtomicBool::new(false) }
    }

    /// The store that profiles and checkouts share, unless it is turned off.
    pub fn shared() -> Result<Option<Self>> {
        let enabled = !env::var("CUDA_BUILD_CACHE").is_some_and(|value| env::is_off(&value));
        root().filter(|_| enabled).map(|root| Ok(Self::new(root.join("entries"), size::limit()?))).transpose()
    }

    fn get(&self, key: Digest) -> Option<Vec<Vec<u8>>> {
        let path = self.folder.join(key.to_hex().as_str());
        let bytes = fs::read(&path).ok()?;
        let (checksum, mut rest) = bytes.split_first_chunk()?;
        if blake3::keyed_hash(key.as_bytes(), rest) != *checksum {
            return None;
        }
        let mut parts = Vec::new();
        while let Some((len, tail)) = rest.split_first_chunk() {
            let part;
            (part, rest) = tail.split_at_checked(u64::from_le_bytes(*len) as usize)?;
            parts.push(part.to_vec());
        }
        // A read-only cache is still worth reading.
        let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(parts)
    }

    fn put(&self, key: Digest, entry: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        self.grown.store(true, Ordering::Relaxed);
        write_atomically(&self.folder.join(key.to_hex().as_str()), entry)
    }
}

/// The shared store, backed by one under `OUT_DIR` for when that is off or cannot be written.
pub struct Cache {
    stores: Vec<Store>,
}

impl Cache {
    pub fn open(out_dir: &Path) -> Result<Self> {
        let local = Store::new(out_dir.join("cuda-cache"), LOCAL_LIMIT);
        Ok(Self { stores: Store::shared()?.into_iter().chain([local]).collect() })
    }

    /// The parts that were stored under `key`.
    pub fn get(&self, key: Digest) -> Option<Vec<Vec<u8>>> {
        // The local store goes first: if it has the entry, the shared one could not be updated.
        self.stores.iter().rev().find_map(|store| store.get(key))
    }

    /// Like [`get`](Self::get), for an entry of exactly `N` parts.
    pub fn get_array<const N: usize>(&self, key: Digest) -> Option<[Vec<u8>; N]> {
        self.get(key)?.try_into().ok()
    }

    /// Stores the parts if it can. A cache that cannot be written never fails a build.
    pub fn put(&self, key: Digest, parts: &[impl AsRef<[u8]>]) {
        let mut entry = vec![0; blake3::OUT_LEN];
        for part in parts.iter().map(AsRef::as_ref) {
            entry.extend_from_slice(&(part.len() as u64).to_le_bytes());
            entry.extend_from_slice(part);
        }
        let checksum = blake3::keyed_hash(key.as_bytes(), &entry[blake3::OUT_LEN..]);
        entry[..blake3::OUT_LEN].copy_from_slice(checksum.as_bytes());
        let _ = self.stores.iter().any(|store| store.put(key, &entry).is_ok());
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.stores.iter().filter(|store| store.grown.load(Ordering::Relaxed)).for_each(size::trim);
    }
}

/// A name that no other thread or process uses.
pub fn unique_name() -> String {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    // Process ids repeat across containers that share a folder.
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    format!("{:x}-{now:x}-{:x}", std::process::id(), COUNTER.fetch_add(1, Ordering::Relaxed))
}

/// Replaces the file in one step, so that no reader sees a part of it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let sibling = path.with_extension(format!("{}.tmp", unique_name()));
    fs::write(&sibling, bytes)
        .and_then(|()| fs::rename(&sibling, path))
        .inspect_err(|_| drop(fs::remove_file(&sibling)))
}
