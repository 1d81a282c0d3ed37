//! Remembers what this build has learned of the files on disk, however many sources include them.

use super::full_run::preprocessor;
use super::header_names::HeaderNames;
use super::scan::{Scan, Scanned};
use super::unit::{Unit, View};
use crate::base::error::Result;
use crate::base::files::digest_of;
use crate::base::sync::Memo;
use crate::runner::cache::Digest;
use crate::runner::cache::Key;
use crate::toolkit::{Toolkit, Tools};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

pub struct Files {
    /// A time before any of them was read.
    pub start: SystemTime,
    digests: Memo<OsString, Option<Digest>>,
    header_names: Memo<OsString, Arc<HeaderNames>>,
    words: Memo<(OsString, &'static str), bool>,
    scans: Memo<Digest, Result<Option<Scan>>>,
    of_system: Memo<OsString, bool>,
    names_in_all: Memo<Digest, Arc<BTreeSet<String>>>,
}

fn scan_command(tools: &Tools, unit: &Unit<'_>, view: View) -> Digest {
    Key::new("scan").digest(preprocessor(tools, "scan", unit, view).key()).debug(&unit.folders).finish()
}

impl Files {
    pub fn start() -> Self {
        Self {
            start: SystemTime::now(),
            digests: Memo::default(),
            header_names: Memo::default(),
            words: Memo::default(),
            scans: Memo::default(),
            of_system: Memo::default(),
            names_in_all: Memo::default(),
        }
    }

    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.digests.get(path.into(), || digest_of(path).ok())
    }

    pub(super) fn scan(&self, tools: &Tools, unit: &Unit<'_>, view: View) -> Result<Option<Scan>> {
        self.scans.get(scan_command(tools, unit, view), || Ok(Scanned::run(tools, unit, view)?.map(|one| one.scan)))
    }

    /// Scans again for the output, which is too large to keep.
    pub(super) fn scan_in_full(&self, tools: &Tools, unit: &Unit<'_>, view: View) -> Result<Option<Scanned>> {
        let scanned = Scanned::run(tools, unit, view)?;
        self.scans.get(scan_command(tools, unit, view), || Ok(scanned.as_ref().map(|one| one.scan)))?;
        Ok(scanned)
    }

    /// The headers that a file may make the preprocessor look for.
    pub fn header_names(&self, path: &Path) -> Arc<HeaderNames> {
        let read = || HeaderNames::in_source(&fs::read(path).unwrap_or_default());
        self.header_names.get(path.into(), || Arc::new(read()))
    }

    /// The same for a list of files that most sources share.
    pub fn names_in_all(&self, paths: Vec<&Path>) -> Arc<BTreeSet<String>> {
        let list = Vec::from_iter(paths.iter().map(|path| path.as_os_str().as_encoded_bytes())).join(&0);
        self.names_in_all.get(blake3::hash(&list), || {
            let of_each = Vec::from_iter(paths.iter().map(|path| self.header_names(path)));
            Arc::new(of_each.iter().flat_map(|names| names.all()).cloned().collect())
        })
    }

    pub fn is_of_system(&self, path: &Path, toolkit: &Toolkit) -> bool {
        self.of_system.get(path.into(), || toolkit.is_system_path(path))
    }

    pub fn mentions(&self, path: &Path, word: &'static str) -> bool {
        let search = || memchr::memmem::find(&fs::read(path).unwrap_or_default(), word.as_bytes()).is_some();
        self.words.get((path.into(), word), search)
    }
}
