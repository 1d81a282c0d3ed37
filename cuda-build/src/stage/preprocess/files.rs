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
    scans: Memo<Digest, Result<Option<Arc<Scan>>>>,
    of_system: Memo<OsString, bool>,
    names_in_all: Memo<Digest, Arc<BTreeSet<String>>>,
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

    pub(super) fn scan(&self, tools: &Tools, unit: &Unit<'_>, view: View) -> Result<Option<Arc<Scan>>> {
        let command = Key::new("scan").digest(preprocessor(tools, "scan", unit, view).key()).debug(&unit.folders);
        self.scans.get(command.finish(), || Ok(Scanned::run(tools, unit, view)?.map(|scanned| Arc::new(scanned.scan))))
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
