//! The file that gets the tools' whole output, when a flag like `--verbose` or `-Xptxas=-v` asks for it.

use super::diagnostics::translate;
use super::{Subject, lock};
use crate::cache::write_atomically;
use crate::cargo;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// One file covers all the `compile` calls of a build script. Sorted, it reads the same whichever step ends first.
static SECTIONS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub struct Transcript {
    path: PathBuf,
}

impl Transcript {
    pub fn start(out_dir: &Path) -> Self {
        let path = out_dir.join("cuda-build.log");
        cargo::warn(&format!("the compilers' verbose output is in {}", path.display()));
        Self { path }
    }

    pub fn add(&self, action: &str, subject: Subject<'_>, log: &str) {
        if !log.trim().is_empty() {
            let lines: String = log.lines().map(|line| translate(line, subject.names) + "\n").collect();
            lock(&SECTIONS).insert(format!("== {action} {subject}\n{lines}\n"));
        }
    }
}

impl Drop for Transcript {
    /// A file that cannot be written is no reason to fail.
    fn drop(&mut self) {
        let _ = write_atomically(&self.path, String::from_iter(lock(&SECTIONS).iter().cloned()).as_bytes());
    }
}
