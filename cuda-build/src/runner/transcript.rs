//! Keeps every step's whole output, for a user who asks to see it.

use crate::base::cargo;
use crate::base::files::write_atomically;
use crate::base::sync::lock;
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

    pub fn add(&self, title: &str, output: &str) {
        if !output.trim().is_empty() {
            lock(&SECTIONS).insert(format!("== {title}\n{output}\n"));
        }
    }
}

impl Drop for Transcript {
    /// A file that cannot be written is no reason to fail.
    fn drop(&mut self) {
        let text: String = lock(&SECTIONS).iter().cloned().collect();
        let _ = write_atomically(&self.path, text.as_bytes());
    }
}
