//! The three files that make a finished bundle.

use super::life_cycle::{Cached, EntryParts};
use crate::runner::cache::Entry;
use cuda_image::__private::content_id;
use cuda_image::__private::manifest::{FORMAT, Manifest};

pub struct Artifacts {
    pub fatbin: Vec<u8>,
    pub description: Description,
}

/// What tells of a fatbin.
pub struct Description {
    /// The manifest's text, for the macros.
    pub manifest: Vec<u8>,
    /// The kernel table's text, for the program.
    pub table: Vec<u8>,
}

impl Cached for Artifacts {
    fn from_entry(entry: &mut Entry) -> Option<Self> {
        let description = Description { manifest: entry.take("manifest")?, table: entry.take("table")? };
        Some(Self { fatbin: entry.take("fatbin")?, description })
    }

    fn parts(&self) -> Option<EntryParts<'_>> {
        let Self { fatbin, description: Description { manifest, table } } = self;
        Some(vec![("fatbin", fatbin.into()), ("manifest", manifest.into()), ("table", table.into())])
    }
}

impl Artifacts {
    pub fn new(fatbin: Vec<u8>, manifest: Manifest) -> Self {
        Self { description: Description::new(content_id(&fatbin), manifest), fatbin }
    }
}

impl Description {
    pub fn new(fatbin_id: u64, mut manifest: Manifest) -> Self {
        manifest.format = FORMAT;
        manifest.fatbin_id = format!("{fatbin_id:016x}");
        Self { table: manifest.table(fatbin_id).into_bytes(), manifest: manifest.to_json().into_bytes() }
    }
}
