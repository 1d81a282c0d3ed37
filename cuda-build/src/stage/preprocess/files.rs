//! Remembers what this build has learned of the files on disk, however many sources include them.
//!
//! A path comes in. The file's digest, the headers that it names, or whether it uses the time of the build goes out,
//! and each is worked out only once.

use super::header_names::HeaderNames;
use crate::base::files::digest_of;
use crate::base::sync::Memo;
use crate::runner::cache::Digest;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub struct Files {
    /// A time before any of them was read.
    pub start: SystemTime,
    digests: Memo<PathBuf, Option<Digest>>,
    header_names: Memo<PathBuf, Arc<HeaderNames>>,
    clocks: Memo<PathBuf, bool>,
}

impl Files {
    pub fn start() -> Self {
        Self {
            start: SystemTime::now(),
            digests: Memo::default(),
            header_names: Memo::default(),
            clocks: Memo::default(),
        }
    }

    pub fn digest(&self, path: &Path) -> Option<Digest> {
        self.digests.get(path.to_owned(), || digest_of(path).ok())
    }

    /// The headers that a file may make the preprocessor look for.
    pub fn header_names(&self, path: &Path) -> Arc<HeaderNames> {
        let read = || HeaderNames::in_source(&fs::read(path).unwrap_or_default());
        self.header_names.get(path.to_owned(), || Arc::new(read()))
    }

    pub fn names_the_clock(&self, path: &Path) -> bool {
        self.clocks.get(path.to_owned(), || names_the_clock(&fs::read(path).unwrap_or_default()))
    }
}

/// Whether a source has a macro whose value is a time.
pub fn names_the_clock(source: &[u8]) -> bool {
    let has = |name: &str| memchr::memmem::find(source, name.as_bytes()).is_some();
    has("__TIME__") || has("__TIMESTAMP__") || has("__DATE__")
}
