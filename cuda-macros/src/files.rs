//! Reads what the build script has written for the macros, once for all of a crate's declarations.

use cuda_image::__private::manifest::{SNAPSHOT_VARIABLE, Snapshot};
use proc_macro2::Span;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};
use syn::{Error, Result};

/// Parsed files of one kind, by their paths.
pub struct Cache<T>(Mutex<BTreeMap<String, Parsed<T>>>);

struct Parsed<T> {
    /// The contents of the file when it was parsed.
    bytes: Vec<u8>,
    value: Arc<T>,
}

impl<T> Cache<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Reads the file at `path`, and parses it unless the same bytes were parsed before. Errors point at `span`.
    ///
    /// The bytes are compared because an editor keeps this process running while the file changes.
    pub fn read(
        &self,
        path: &str,
        span: Span,
        parse: fn(&[u8]) -> std::result::Result<T, cuda_image::Error>,
    ) -> Result<Arc<T>> {
        refuse_stale_kernels(span)?;
        let unreadable = |error: &dyn std::fmt::Display| {
            Error::new(span, format!("cannot read {path}: {error}; run `cargo clean` and build again"))
        };
        let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(parsed) = cache.get(path).filter(|parsed| parsed.bytes == bytes) {
            return Ok(Arc::clone(&parsed.value));
        }
        let value = Arc::new(parse(&bytes).map_err(|error| unreadable(&error))?);
        cache.insert(path.to_owned(), Parsed { bytes, value: Arc::clone(&value) });
        Ok(value)
    }
}

/// Fails if a source has changed since the build script ran, in a way that Cargo has not noticed.
fn refuse_stale_kernels(span: Span) -> Result<()> {
    /// The snapshots that the sources have been found to match, each with its time.
    static MATCHED: Mutex<BTreeMap<PathBuf, SystemTime>> = Mutex::new(BTreeMap::new());

    let (Some(path), Some(root)) = (env::var_os(SNAPSHOT_VARIABLE), env::var_os("CARGO_MANIFEST_DIR")) else {
        return Ok(());
    };
    let path = PathBuf::from(path);
    // A build system that hands rustc only the files that it names has no such blind spot.
    let Ok(taken) = fs::metadata(&path).and_then(|data| data.modified()) else { return Ok(()) };
    let mut matched = MATCHED.lock().unwrap_or_else(PoisonError::into_inner);
    if matched.get(&path) == Some(&taken) {
        return Ok(());
    }
    let snapshot = fs::read(&path).ok().and_then(|bytes| Snapshot::parse(&bytes));
    let Some(file) = snapshot.and_then(|snapshot| snapshot.change_that_cargo_misses(root.as_ref(), taken)) else {
        matched.insert(path, taken);
        return Ok(());
    };
    let (file, package) = (file.display(), env::var("CARGO_PKG_NAME").unwrap_or_default());
    let message = format!(
        "{file} has changed since the kernels were compiled, but it has an older time, so Cargo has not compiled them again; \
         run `touch` on it, or `cargo clean -p {package}`"
    );
    Err(Error::new(span, message))
}
