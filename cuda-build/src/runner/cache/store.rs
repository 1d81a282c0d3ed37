//! Keeps cache entries in one folder, within a limit on its size.
//!
//! An entry is one file, written whole and then renamed into place, so there are no locks. Its modification time is its
//! last use.

use super::key::Digest;
use crate::base::error::Result;
use crate::base::files::write_atomically;
use crate::base::{env, home, size};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

const SIZE_VARIABLE: &str = "CUDA_BUILD_CACHE_SIZE";
const DEFAULT_LIMIT: u64 = 5 << 30;

pub struct Store {
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
    has_grown: AtomicBool,
}

/// An entry's file, or what a killed build left half-written.
pub struct StoredFile {
    pub path: PathBuf,
    pub size: u64,
    last_use: SystemTime,
}

impl Store {
    pub(super) fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, has_grown: AtomicBool::new(false) }
    }

    /// The store that profiles and checkouts share, unless it is turned off.
    pub fn shared() -> Result<Option<Self>> {
        let is_off = env::var(home::VARIABLE).is_some_and(|value| env::is_off(&value));
        match home::folder() {
            Some(root) if !is_off => Ok(Some(Self::new(root.join("entries"), size_limit()?))),
            _ => Ok(None),
        }
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    pub(super) fn read(&self, key: Digest) -> Option<Vec<u8>> {
        let path = self.path(key);
        let bytes = fs::read(&path).ok()?;
        // A read-only cache is still worth reading.
        let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(bytes)
    }

    pub(super) fn write(&self, key: Digest, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        self.has_grown.store(true, Ordering::Relaxed);
        write_atomically(&self.path(key), bytes)
    }

    /// The files whose names start with a key. Any other in the folder is not ours.
    pub fn files(&self) -> Vec<StoredFile> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let start = name.as_encoded_bytes().get(..2 * blake3::OUT_LEN);
            if start.is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit))
                && let Ok(metadata) = entry.metadata()
                && let Ok(last_use) = metadata.modified()
            {
                files.push(StoredFile { path: entry.path(), size: metadata.len(), last_use });
            }
        }
        files
    }
}

fn size_limit() -> Result<u64> {
    env::var(SIZE_VARIABLE).map_or(Ok(DEFAULT_LIMIT), |text| size::of_variable(SIZE_VARIABLE, &text))
}

impl Drop for Store {
    /// Removes what was used least recently until the rest fits.
    fn drop(&mut self) {
        if !self.has_grown.load(Ordering::Relaxed) {
            return;
        }
        let mut files = self.files();
        files.sort_by_key(|file| std::cmp::Reverse(file.last_use));
        let mut kept = 0;
        for file in files {
            kept += file.size;
            if kept > self.limit {
                // Another build may have removed it first.
                let _ = fs::remove_file(file.path);
            }
        }
    }
}

#[test]
fn the_least_recently_used_goes_first() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Store::new(folder.path().to_owned(), 2500);
    let keys = [b"a", b"b", b"c"].map(|name| blake3::hash(name));
    let store = open();
    for (key, age) in keys.into_iter().zip([30, 20, 10]) {
        store.write(key, &[0; 1000]).unwrap();
        let file = File::options().append(true).open(store.path(key)).unwrap();
        file.set_modified(SystemTime::now() - std::time::Duration::from_secs(age)).unwrap();
    }
    store.read(keys[0]).unwrap();
    drop(store);
    assert_eq!(keys.map(|key| open().read(key).is_some()), [true, false, true]);
}
