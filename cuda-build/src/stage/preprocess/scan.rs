//! A quick way to ask the compiler whether a source's text would be the same as in an earlier build.
//!
//! With `-fdirectives-only`, the preprocessor finds every header and decides every condition as usual, and prints every
//! macro's definition, but expands none in the code. That takes a quarter of the time. If its output is the same as
//! before, and so are the files that the full run read, then so is the text.

use super::files::Files;
use super::full_run::{Summary, preprocessor};
use super::sources::{Sources, Steadiness};
use super::unit::{Unit, View};
use crate::base::error::Result;
use crate::runner::cache::{Digest, Key};
use crate::toolkit::Tools;
use crate::toolkit::line_markers::{included_files, remove_working_folder};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What the cache keeps of the text that a scan went with.
#[derive(Serialize, Deserialize)]
struct Record {
    summary: Summary,
    /// The hash of each file's content.
    contents: BTreeMap<String, String>,
}

pub struct Scan<'a> {
    tools: &'a Tools,
    files: &'a Files,
    pub(super) unit: &'a Unit<'a>,
    pub(super) view: View,
    pub(super) printed: Vec<u8>,
    /// It covers the command and all that it printed.
    pub key: Digest,
}

impl<'a> Scan<'a> {
    /// Scans the source, unless the compiler cannot.
    pub fn run(tools: &'a Tools, files: &'a Files, unit: &'a Unit<'a>, view: View) -> Result<Option<Self>> {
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
        Ok(Some(Self { tools, files, unit, view, printed: finished.printed, key: key.finish() }))
    }

    /// The text that an equal scan went with, if its files are the same too.
    pub(super) fn recall(&self) -> Option<Summary> {
        let record: Record = self.tools.runner.cache.get_record(self.key)?;
        (self.contents(&record.summary) == record.contents).then_some(record.summary)
    }

    /// Notes that this scan goes with the text of `summary`, if that is sure to hold again.
    pub(super) fn record(&self, summary: &Summary, sources: &Sources) {
        let record = Record { contents: self.contents(summary), summary: summary.clone() };
        let is_sure = included_files(&self.printed) == summary.files
            && !sources.read_the_clock(self.unit, self.files)
            && sources.steadiness(self.files.start) == Steadiness::Unchanged;
        if is_sure {
            self.tools.runner.cache.put_record(self.key, &record);
        }
    }

    fn contents(&self, summary: &Summary) -> BTreeMap<String, String> {
        let mut contents = BTreeMap::new();
        for name in &summary.files {
            if let Some(path) = self.unit.resolve(name)
                && let Some(digest) = self.files.digest(&path)
            {
                contents.insert(name.clone(), digest.to_string());
            }
        }
        contents
    }
}
