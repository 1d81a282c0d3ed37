//! The objects and the manifest of a compiled library.

use crate::product::life_cycle::{Cached, EntryParts};
use crate::runner::cache::Entry;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// The part of a cache entry that holds all but the objects.
const SUMMARY_PART: &str = "summary";

#[derive(Serialize, Deserialize)]
pub struct Objects {
    /// In the order of the archive.
    pub members: Vec<ArchiveMember>,
    /// The manifest's text, for the macros.
    pub manifest: String,
    pub needs: Needs,
    /// Whether the assembler may have read a file, which no key covers.
    pub has_other_inputs: bool,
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

impl Cached for Objects {
    fn from_entry(entry: &mut Entry) -> Option<Self> {
        let mut objects: Self = serde_json::from_slice(&entry.take(SUMMARY_PART)?).ok()?;
        for ArchiveMember { name, object } in &mut objects.members {
            *object = entry.take(name)?;
        }
        Some(objects)
    }

    fn parts(&self) -> Option<EntryParts<'_>> {
        let summary = serde_json::to_vec(self).ok().filter(|_| !self.has_other_inputs)?;
        let objects = self.members.iter().map(|member| (member.name.as_str(), Cow::from(&member.object)));
        Some(objects.chain([(SUMMARY_PART, summary.into())]).collect())
    }
}
