//! Keeps cache entries in one folder, within a limit on its size.
//!
//! An entry is one file, written whole and then renamed into place, so there are no locks. Its modification time is its
//! last use.

use super::key::Digest;
use super::unused::{self, UnusedFolder};
use crate::base::error::Result;
use crate::base::files::write_atomically;
use crate::base::{env, home, size};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

const SIZE_VARIABLE: &str = "CUDA_BUILD_CACHE_SIZE";
const DEFAULT_LIMIT: u64 = 5 << 30;

pub struct Store {
    pub folder: PathBuf,
    /// In bytes.
    pub limit: u64,
    /// The user's cache folder, if the store is in that.
    home: Option<PathBuf>,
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
        Self { folder, limit, home: None, has_grown: AtomicBool::new(false) }
    }

    /// The store that profiles and checkouts share, unless it is turned off.
    pub fn shared() -> Result<Option<Self>> {
        let is_off = env::var(home::VARIABLE).is_some_and(|value| env::is_off(&value));
        match home::folder() {
            Some(home) if !is_off => {
                let (folder, limit) = (home.join("entries"), size_limit()?);
                Ok(Some(Self { folder, limit, home: Some(home), has_grown: AtomicBool::new(false) }))
            }
            _ => Ok(None),
        }
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(key.to_hex().as_str())
    }

    pub(super) fn open(&self, key: Digest) -> Option<File> {
        let path = self.path(key);
        let file = File::open(&path).ok()?;
        // A read-only cache is still worth reading.
        let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(file)
    }

    pub(super) fn read(&self, key: Digest) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(key)?.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    /// The path that an entry is about to be written to.
    pub(super) fn make_room(&self, key: Digest) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.folder)?;
        self.has_grown.store(true, Ordering::Relaxed);
        Ok(self.path(key))
    }

    pub(super) fn write(&self, key: Digest, bytes: &[u8]) -> io::Result<()> {
        write_atomically(&self.make_room(key)?, bytes)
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
        let folders = self.home.iter().flat_map(|home| unused::folders_in(home)).map(Kept::Folder);
        let mut all = Vec::from_iter(self.files().into_iter().map(Kept::File).chain(folders));
        all.sort_by_key(|kept| std::cmp::Reverse(kept.last_use()));
        let mut total = 0;
        for kept in all {
            total += kept.size();
            match kept {
                _ if total <= self.limit => {}
                // Another build may have removed it first.
                Kept::File(file) => _ = fs::remove_file(file.path),
                Kept::Folder(folder) => folder.remove(),
            }
        }
    }
}

/// What counts toward the limit.
enum Kept {
    File(StoredFile),
    Folder(UnusedFolder),
}

impl Kept {
    fn size(&self) -> u64 {
        let (Self::File(StoredFile { size, .. }) | Self::Folder(UnusedFolder { size, .. })) = self;
        *size
    }

    fn last_use(&self) -> SystemTime {
        let (Self::File(StoredFile { last_use, .. }) | Self::Folder(UnusedFolder { last_use, .. })) = self;
        *last_use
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
