//! The content-addressed cache, which keeps the results of steps between builds.

mod entry;
mod key;
mod store;
mod unused;

pub use entry::Entry;
pub use key::{Digest, Key};
pub use store::Store;

use crate::base::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::path::Path;

/// The cache under `OUT_DIR` only has to spare a rerun of the script, and the next edit.
const LOCAL_LIMIT: u64 = 1 << 30;
/// The only part of an entry that holds a record.
const RECORD_PART: &str = "record";

/// The shared store, backed by one under `OUT_DIR` for when that is off or cannot be written.
pub struct Cache {
    /// The shared one first.
    stores: Vec<Store>,
}

/// The sole right to write an entry's file.
#[cfg(feature = "download")]
pub struct Reservation {
    pub path: std::path::PathBuf,
    _lock: File,
}

impl Cache {
    pub fn open(out_dir: &Path) -> Result<Self> {
        let mut stores = Vec::from_iter(Store::shared()?);
        stores.push(Store::new(out_dir.join("cuda-cache"), LOCAL_LIMIT));
        Ok(Self { stores })
    }

    pub fn get(&self, key: Digest) -> Option<Entry> {
        // The local store goes first: if it has the entry, the shared one could not be updated.
        self.stores.iter().rev().find_map(|store| Entry::decode(key, &store.read(key)?))
    }

    /// Stores the parts under their names, if it can. A cache that cannot be written never fails a build.
    pub fn put(&self, key: Digest, parts: &[(&str, &[u8])]) {
        let encoded = Entry::encode(key, parts);
        for store in &self.stores {
            if store.write(key, &encoded).is_ok() {
                return;
            }
        }
    }

    /// Each store's file for a key whose entry is a download, which is kept as it came.
    pub fn downloads(&self, key: Digest) -> impl Iterator<Item = File> {
        self.stores.iter().rev().filter_map(move |store| store.open(key))
    }

    /// Waits until no other build downloads the entry, in the first store that can be written.
    #[cfg(feature = "download")]
    pub fn reserve(&self, key: Digest) -> Result<Reservation> {
        let reserve = |store: &Store| {
            let path = store.make_room(key)?;
            let lock = File::create(path.with_extension("lock"))?;
            lock.lock()?;
            // What a killed build has left can be as large as the entry.
            let is_partial = |file: &Path| {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                name.starts_with(key.to_hex().as_str()) && name.ends_with(".tmp")
            };
            store
                .files()
                .iter()
                .filter(|file| is_partial(&file.path))
                .for_each(|file| _ = std::fs::remove_file(&file.path));
            Ok(Reservation { path, _lock: lock })
        };
        let (local, shared) = self.stores.split_last().expect("there is always the local store");
        let in_shared = shared.iter().find_map(|store| reserve(store).ok());
        in_shared.map_or_else(|| reserve(local).map_err(crate::base::error::Error::io("write to", &local.folder)), Ok)
    }

    pub fn get_record<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        serde_json::from_slice(&self.get(key)?.take(RECORD_PART)?).ok()
    }

    pub fn put_record(&self, key: Digest, record: &impl Serialize) {
        if let Ok(json) = serde_json::to_vec(record) {
            self.put(key, &[(RECORD_PART, &json)]);
        }
    }
}
