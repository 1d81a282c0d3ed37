//! The objects and the manifest of a compiled library.

use crate::base::env;
use crate::base::error::{Error, Result};
use crate::base::spliced::Spliced;
use crate::product::life_cycle::{Cached, EntryParts};
use crate::product::output::archive::Member;
use crate::product::output::data_object::{Data, Holds};
use crate::runner::cache::{Digest, Entry, Key};
use crate::stage::host::Reads;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// The part of a cache entry that holds all but the objects.
const SUMMARY_PART: &str = "summary";

#[derive(Serialize, Deserialize)]
pub struct Objects {
    /// In the order of the archive.
    pub host: Vec<HostMember>,
    pub fatbins: Vec<Fatbin>,
    /// The manifest's text, for the macros.
    pub manifest: String,
    pub needs: Needs,
    /// What the assembler has read, if anything. No key covers that.
    #[serde(skip)]
    pub other_inputs: Vec<Reads>,
}

#[derive(Serialize, Deserialize)]
pub struct HostMember {
    /// The linker's errors show it, so it has the source's name.
    pub name: String,
    #[serde(skip)]
    pub object: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Fatbin {
    pub member: FatbinMember,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// The object that gives a fatbin to the host code.
#[derive(Clone, Serialize, Deserialize)]
pub struct FatbinMember {
    pub name: String,
    pub symbol: String,
    pub holds: Holds,
}

impl FatbinMember {
    pub fn with<'a>(&self, content: Spliced<'a>) -> Result<Member<'a>> {
        let data = Data { symbol: self.symbol.clone(), holds: self.holds, content };
        Member::of_data(&self.name, &env::target(), vec![data]).ok_or_else(unfit_target)
    }
}

pub fn unfit_target() -> Error {
    Error::new(format!("cannot build a library for {}, which CUDA does not run on", env::target()))
}

impl Objects {
    pub fn members(&self) -> Result<Vec<Member<'_>>> {
        let host = self.host.iter().map(|member| Member::of_object(&member.name, &member.object));
        host.chain(self.fatbins.iter().map(|fatbin| fatbin.member.with(Spliced::of_bytes(&fatbin.bytes)))).collect()
    }

    pub fn digest(&self) -> Digest {
        self.contents().fold(Key::lasting("archive"), |key, (name, bytes)| key.part(name).part(bytes)).finish()
    }

    /// Each member's name and bytes.
    fn contents(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let host = self.host.iter().map(|member| (member.name.as_str(), &member.object[..]));
        host.chain(self.fatbins.iter().map(|fatbin| (fatbin.member.name.as_str(), &fatbin.bytes[..])))
    }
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
        for HostMember { name, object } in &mut objects.host {
            *object = entry.take(name)?;
        }
        for Fatbin { member, bytes } in &mut objects.fatbins {
            *bytes = entry.take(&member.name)?;
        }
        Some(objects)
    }

    fn parts(&self) -> Option<EntryParts<'_>> {
        let summary = serde_json::to_vec(self).ok().filter(|_| self.other_inputs.is_empty())?;
        let objects = self.contents().map(|(name, bytes)| (name, Cow::from(bytes)));
        Some(objects.chain([(SUMMARY_PART, summary.into())]).collect())
    }
}
