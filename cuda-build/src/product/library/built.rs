//! A compiled library, which the cache keeps as a whole.

use crate::product::device::Warning;
use crate::runner::cache::{Cache, Digest};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The part of a cache entry that holds all but the objects.
const SUMMARY_PART: &str = "summary";

#[derive(Serialize, Deserialize)]
pub struct Built {
    /// In the order of the archive.
    pub members: Vec<ArchiveMember>,
    /// The manifest's text, for the macros.
    pub manifest: String,
    pub needs: Needs,
    pub warnings: Vec<Warning>,
}

#[derive(Serialize, Deserialize)]
pub struct ArchiveMember {
    /// The linker's errors show it, so it has the source's name.
    pub name: String,
    #[serde(skip)]
    pub object: Vec<u8>,
}

/// What the objects need of other libraries.
#[derive(Serialize, Deserialize)]
pub struct Needs {
    pub undefined: BTreeSet<String>,
    pub device_runtime: bool,
}

impl Built {
    pub fn load(cache: &Cache, key: Digest) -> Option<Self> {
        let mut entry = cache.get(key)?;
        let mut built: Self = serde_json::from_slice(&entry.take(SUMMARY_PART)?).ok()?;
        for ArchiveMember { name, object } in &mut built.members {
            *object = entry.take(name)?;
        }
        Some(built)
    }

    pub fn store(&self, cache: &Cache, key: Digest) {
        let Ok(summary) = serde_json::to_vec(self) else { return };
        let objects = self.members.iter().map(|member| (member.name.as_str(), member.object.as_slice()));
        cache.put(key, &Vec::from_iter(objects.chain([(SUMMARY_PART, summary.as_slice())])));
    }
}
