//! The three files that make a finished bundle.

use super::life_cycle::{Cached, EntryParts};
use crate::runner::cache::Entry;
use cuda_image::__private::content_id;
use cuda_image::__private::manifest::{FORMAT, Manifest};

pub struct Artifacts {
    pub fatbin: Vec<u8>,
    /// The manifest's text, for the macros.
    pub manifest: Vec<u8>,
    /// The kernel table's text, for the program.
    pub table: Vec<u8>,
}

impl Cached for Artifacts {
    fn from_entry(entry: &mut Entry) -> Option<Self> {
        Some(Self { fatbin: entry.take("fatbin")?, manifest: entry.take("manifest")?, table: entry.take("table")? })
    }

    fn parts(&self) -> Option<EntryParts<'_>> {
        let Self { fatbin, manifest, table } = self;
        Some(vec![("fatbin", fatbin.into()), ("manifest", manifest.into()), ("table", table.into())])
    }
}

impl Artifacts {
    pub fn new(fatbin: Vec<u8>, mut manifest: Manifest) -> Self {
        let fatbin_id = content_id(&fatbin);
        manifest.format = FORMAT;
        manifest.fatbin_id = format!("{fatbin_id:016x}");
        Self { fatbin, table: manifest.table(fatbin_id).into_bytes(), manifest: manifest.to_json().into_bytes() }
    }
}
