//! A quick way to ask the compiler whether a source's text would be the same as in an earlier build.
//!
//! With `-fdirectives-only`, the preprocessor finds every header and decides every condition as usual, and prints every
//! macro's definition, but expands none in the code. That takes a quarter of the time.

use super::full_run::preprocessor;
use super::unit::{Unit, View};
use crate::base::error::Result;
use crate::runner::cache::{Digest, Key};
use crate::toolkit::Tools;
use crate::toolkit::line_markers::{included_files, remove_working_folder};
use std::collections::BTreeSet;

#[derive(Clone, Copy)]
pub struct Scan {
    /// It covers the command and all that it printed.
    pub key: Digest,
    /// A hash of the names of its files.
    files: Digest,
}

impl Scan {
    /// Whether it has read exactly these files.
    pub fn has_read(&self, files: &BTreeSet<String>) -> bool {
        self.files == digest_of_names(files)
    }
}

fn digest_of_names(files: &BTreeSet<String>) -> Digest {
    blake3::hash(Vec::from_iter(files.iter().map(String::as_str)).join("\0").as_bytes())
}

/// A scan with its megabytes of output.
pub struct Scanned {
    pub scan: Scan,
    pub printed: Vec<u8>,
    /// The files, as the preprocessor spelled them.
    pub files: BTreeSet<String>,
}

impl Scanned {
    /// Scans the source, unless the compiler cannot.
    pub fn run(tools: &Tools, unit: &Unit<'_>, view: View) -> Result<Option<Self>> {
        if tools.toolkit.host.msvc {
            return Ok(None);
        }
        let step = preprocessor(tools, "scan", unit, view).args(["-Xcompiler=-fdirectives-only"]);
        let mut finished = tools.runner.execute(&step)?;
        if !finished.status.success() {
            return Ok(None);
        }
        remove_working_folder(&mut finished.printed);
        let mut key =
            Key::of_this_revision("scan").digest(step.key()).part(&tools.toolkit.host_commands).part(&finished.printed);
        if unit.input.flags.records_lines() {
            // The text then has real paths, and so differs between checkouts.
            key = key.debug(&unit.folders);
        }
        let files = included_files(&finished.printed);
        let scan = Scan { key: key.finish(), files: digest_of_names(&files) };
        Ok(Some(Self { scan, printed: finished.printed, files }))
    }
}
