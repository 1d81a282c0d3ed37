//! A unit's preprocessed text. Its hash is always known, and its bytes are made only if a later stage has to run.

use super::files::Files;
use super::full_run::{self, FullRun, Summary, preprocessor};
use super::glibc;
use super::scan::Scan;
use super::sources::{Sources, Steadiness};
use super::unit::{Unit, View};
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::runner::cache::Digest;
use crate::runner::{Content, Spilled};
use crate::toolkit::Tools;
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::OnceLock;

pub struct Text<'a> {
    pub unit: &'a Unit<'a>,
    pub view: View,
    pub digest: Digest,
    /// The hash of the text without NVIDIA's own headers.
    pub own_digest: Digest,
    pub sources: Sources,
    /// How often it says `__global__`.
    pub kernel_marks: usize,
    /// The preprocessor's messages.
    pub log: String,
    /// The `math.h` that a compile of the files themselves needs, if the toolkit clashes with the C library.
    pub math_header: Option<String>,
    tools: &'a Tools,
    files: &'a Files,
    bytes: OnceLock<Result<Spilled>>,
}

pub enum Preprocessed<'a> {
    Accepted(Box<Text<'a>>),
    /// The preprocessor failed, after it had read these files. An edit to one of them could mend that.
    Refused {
        error: Error,
        sources: Sources,
    },
}

/// Preprocesses, unless its `scan` shows that the result would be the same as in an earlier build.
pub fn preprocess<'a>(
    tools: &'a Tools,
    files: &'a Files,
    unit: &'a Unit<'a>,
    view: View,
    scan: Option<&Scan<'_>>,
) -> Result<Preprocessed<'a>> {
    if let Some(summary) = scan.and_then(Scan::recall) {
        return Ok(Preprocessed::Accepted(Box::new(Text::new(tools, files, unit, view, &summary))));
    }
    match full_run::run(tools, unit, view)? {
        FullRun::Refused { error, files } => Ok(Preprocessed::Refused { error, sources: Sources::of(&files, unit) }),
        FullRun::Accepted { bytes, summary } => {
            let text = Text {
                bytes: OnceLock::from(tools.runner.scratch.spill(&bytes)),
                ..Text::new(tools, files, unit, view, &summary)
            };
            if let Some(scan) = scan {
                scan.record(&summary, &text.sources);
            }
            Ok(Preprocessed::Accepted(Box::new(text)))
        }
    }
}

impl<'a> Text<'a> {
    fn new(tools: &'a Tools, files: &'a Files, unit: &'a Unit<'a>, view: View, summary: &Summary) -> Self {
        tools.runner.transcribe(&preprocessor(tools, "preprocess", unit, view), &summary.log);
        if let Some(note) = glibc::note(&summary.clashing, tools.toolkit.version) {
            cargo::warn(&note);
        }
        Self {
            unit,
            view,
            digest: summary.digest.into(),
            own_digest: summary.own_digest.into(),
            sources: Sources::of(&summary.files, unit),
            kernel_marks: summary.kernel_marks,
            log: summary.log.clone(),
            math_header: glibc::math_header(&summary.clashing),
            tools,
            files,
            bytes: OnceLock::new(),
        }
    }

    /// The text itself. If a scan gave only its hash, it is made now.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let spilled = self.bytes.get_or_init(|| self.tools.runner.scratch.spill(&self.preprocess_again()?));
        spilled.as_ref().map_err(Error::clone)?.read()
    }

    /// The text as a step's input, with `appendix` after it.
    pub fn content<'t>(&'t self, appendix: &'t str) -> Content<'t> {
        let digest = blake3::keyed_hash(self.digest.as_bytes(), appendix.as_bytes());
        let make = move || Ok(Cow::Owned([&self.bytes()?, appendix.as_bytes()].concat()));
        Content::Deferred { digest, make: Rc::new(make) }
    }

    /// Fails if the files may no longer be those that gave this text.
    pub fn check_steady(&self) -> Result<()> {
        match self.sources.steadiness(self.files.start) {
            Steadiness::Unchanged => Ok(()),
            Steadiness::Recent if self.sources.read_the_clock(self.unit, self.files) => Ok(()),
            Steadiness::Recent => self.preprocess_again().map(drop),
            Steadiness::Changed => Err(self.changed()),
        }
    }

    /// The bytes from a new run of the preprocessor, which must be this text.
    fn preprocess_again(&self) -> Result<Vec<u8>> {
        match full_run::run(self.tools, self.unit, self.view)? {
            FullRun::Accepted { bytes, summary } if self.digest == summary.digest => Ok(bytes),
            FullRun::Accepted { .. } => Err(self.changed()),
            FullRun::Refused { error, .. } => Err(error),
        }
    }

    fn changed(&self) -> Error {
        Error::new(format!("{} or one of its headers changed during the build; build again", self.unit.input.label))
    }
}
