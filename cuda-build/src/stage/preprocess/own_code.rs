//! Tells whether a source has the same code for two architectures, in a small part of the time that its texts would take.
//!
//! NVIDIA's own headers do not count, because they are right on every target. So only their macros are kept of a scan, and the
//! host's preprocessor expands what is left.

use super::files::Files;
use super::full_run::{self, FullRun};
use super::marks::Marks;
use super::scan::Scanned;
use super::unit::{Unit, View};
use crate::base::error::Result;
use crate::base::sync::Memo;
use crate::runner::Content;
use crate::runner::cache::{Digest, Key};
use crate::toolkit::line_markers::{Stretch, by_file, keep_only_macros_of};
use crate::toolkit::{Tool, Tools};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

const FILE: &str = "own.cpp";

/// Hashes of a source's code for one architecture.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct OwnCode {
    pub all: [u8; blake3::OUT_LEN],
    /// Without the headers outside the crate that define no kernel and no variable, unless one of those is a template.
    pub declaring: [u8; blake3::OUT_LEN],
}

#[derive(Clone)]
pub struct Reading {
    /// `None` if the preprocessor refuses the source.
    pub code: Option<OwnCode>,
    /// Every file that it has read, as it spelled them.
    pub files: BTreeSet<String>,
}

/// Reads one unit for several architectures, most of whose files have the same code for all.
pub struct OwnCodeReader<'a> {
    tools: &'a Tools,
    files: &'a Files,
    unit: &'a Unit<'a>,
    is_nvidias: Memo<String, bool>,
    marks: Memo<Digest, Marks>,
}

impl<'a> OwnCodeReader<'a> {
    pub fn new(tools: &'a Tools, files: &'a Files, unit: &'a Unit<'a>) -> Self {
        Self { tools, files, unit, is_nvidias: Memo::default(), marks: Memo::default() }
    }

    pub fn read(&self, view: View) -> Result<Reading> {
        if let Some(scanned) = self.files.scan_in_full(self.tools, self.unit, view)?
            && let Some(code) = self.read_scan(&scanned, view)?
        {
            return Ok(Reading { code: Some(code), files: scanned.files });
        }
        Ok(match full_run::run(self.tools, self.unit, view)? {
            FullRun::Accepted { bytes, summary } => {
                Reading { code: Some(self.hash(&self.without_nvidias_code(&bytes))), files: summary.files }
            }
            FullRun::Refused { files, .. } => Reading { code: None, files },
        })
    }

    fn read_scan(&self, Scanned { scan, printed, .. }: &Scanned, view: View) -> Result<Option<OwnCode>> {
        let runner = &self.tools.runner;
        let key = Key::of_this_revision("own code").digest(scan.key).finish();
        if let Some(known) = runner.cache.get_record(key) {
            return Ok(Some(known));
        }
        let subject = self.unit.subject_in(view);
        let code = runner.time("extract the own code of", &subject, || self.without_nvidias_code(printed));
        let mut step = self
            .tools
            .step(Tool::HostCompiler, "expand", subject.clone())
            .args(["-E", "-P", "-w", "-undef", "-nostdinc", FILE])
            .input(FILE, Content::bytes(code));
        step.prints_result = true;
        let finished = runner.execute(&step)?;
        if !finished.status.success() {
            return Ok(None);
        }
        let code = runner.time("hash the own code of", &subject, || self.hash(&finished.printed));
        runner.cache.put_record(key, &code);
        Ok(Some(code))
    }

    fn without_nvidias_code(&self, text: &[u8]) -> Vec<u8> {
        let toolkit = &self.tools.toolkit;
        keep_only_macros_of(text, |name| self.is_nvidias.get(name.to_owned(), || toolkit.has_header(Path::new(name))))
    }

    fn hash(&self, expanded: &[u8]) -> OwnCode {
        let stretches = by_file(expanded);
        let digests = Vec::from_iter(stretches.iter().map(|stretch| blake3::hash(stretch.code)));
        let marks_of = |(stretch, digest): (&Stretch<'_>, &Digest)| self.marks.get(*digest, || Marks::of(stretch.code));
        let marks = Vec::from_iter(stretches.iter().zip(&digests).map(marks_of));
        let marked = stretches.iter().zip(&marks).filter(|(_, marks)| **marks != Marks::None);
        let marked_files = BTreeSet::from_iter(marked.map(|(stretch, _)| &stretch.file));
        let has_template = marks.contains(&Marks::Template);

        let (mut all, mut declaring) = (blake3::Hasher::new(), blake3::Hasher::new());
        for (Stretch { file, .. }, digest) in stretches.iter().zip(&digests) {
            all.update(digest.as_bytes());
            if has_template || marked_files.contains(file) || self.unit.is_of_crate(file) {
                declaring.update(digest.as_bytes());
            }
        }
        OwnCode { all: all.finalize().into(), declaring: declaring.finalize().into() }
    }
}
