//! The content-addressed cache, which keeps the results of steps between builds.

mod entry;
mod key;
mod store;

pub use entry::Entry;
pub use key::{Digest, Key};
pub use store::Store;

use crate::base::error::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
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

    pub fn get_record<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        serde_json::from_slice(&self.get(key)?.take(RECORD_PART)?).ok()
    }

    pub fn put_record(&self, key: Digest, record: &impl Serialize) {
        if let Ok(json) = serde_json::to_vec(record) {
            self.put(key, &[(RECORD_PART, &json)]);
        }
    }
}
