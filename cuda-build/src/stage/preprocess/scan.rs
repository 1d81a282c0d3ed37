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

pub struct Scan {
    /// It covers the command and all that it printed.
    pub key: Digest,
    /// The files, as the preprocessor spelled them.
    pub files: BTreeSet<String>,
}

/// A scan with its megabytes of output.
pub struct Scanned {
    pub scan: Scan,
    pub printed: Vec<u8>,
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
        let scan = Scan { key: key.finish(), files: included_files(&finished.printed) };
        Ok(Some(Self { scan, printed: finished.printed }))
    }
}
