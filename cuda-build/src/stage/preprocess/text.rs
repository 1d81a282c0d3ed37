//! A unit's preprocessed text. Its hash is always known, and its bytes are made only if a later stage has to run.

use super::files::Files;
use super::full_run::{self, FullRun, Summary, preprocessor};
use super::glibc;

use super::sources::{Sources, Steadiness};
use super::unit::{Unit, View};
use crate::base::cargo;
use crate::base::error::{Error, Result};
use crate::runner::cache::Digest;
use crate::runner::{Content, Spilled};
use crate::toolkit::Tools;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::OnceLock;

pub struct Text<'a> {
    pub unit: &'a Unit<'a>,
    pub view: View,
    pub digest: Digest,

    pub sources: Sources,
    /// Whether the cache did not know it.
    pub is_new: bool,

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

/// What the cache keeps of the text that a scan went with.
#[derive(Serialize, Deserialize)]
struct Record {
    summary: Summary,
    contents: [u8; blake3::OUT_LEN],
}

/// Preprocesses, unless the scan is the same as in an earlier build, and so are the files that the text then came from.
pub fn preprocess<'a>(tools: &'a Tools, files: &'a Files, unit: &'a Unit<'a>, view: View) -> Result<Preprocessed<'a>> {
    let cache = &tools.runner.cache;
    let scan = files.scan(tools, unit, view)?;
    if let Some(Record { summary, contents }) = scan.and_then(|scan| cache.get_record(scan.key)) {
        let sources = Sources::of(&summary.files, unit);
        if sources.contents(files) == contents {
            return Ok(Preprocessed::Accepted(Box::new(Text::new(tools, files, unit, view, &summary, sources))));
        }
    }
    let (bytes, summary) = match full_run::run(tools, unit, view)? {
        FullRun::Refused { error, files } => {
            return Ok(Preprocessed::Refused { error, sources: Sources::of(&files, unit) });
        }
        FullRun::Accepted { bytes, summary } => (bytes, summary),
    };
    let text = Text {
        bytes: OnceLock::from(tools.runner.scratch.spill(&bytes)),
        is_new: true,
        ..Text::new(tools, files, unit, view, &summary, Sources::of(&summary.files, unit))
    };
    if let Some(scan) = scan.filter(|scan| scan.has_read(&summary.files))
        && !text.sources.read_the_clock(unit, files)
        && text.sources.steadiness(files.start) == Steadiness::Unchanged
    {
        cache.put_record(scan.key, &Record { summary, contents: text.sources.contents(files).into() });
    }
    Ok(Preprocessed::Accepted(Box::new(text)))
}

impl<'a> Text<'a> {
    fn new(
        tools: &'a Tools,
        files: &'a Files,
        unit: &'a Unit<'a>,
        view: View,
        summary: &Summary,
        sources: Sources,
    ) -> Self {
        tools.runner.transcribe(&preprocessor(tools, "preprocess", unit, view), &summary.log);
        if let Some(note) = glibc::note(&summary.clashing, tools.toolkit.version) {
            cargo::warn(&note);
        }
        Self {
            unit,
            view,
            digest: summary.digest.into(),
            sources,
            is_new: false,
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

    /// The text as a step's input.
    pub fn whole(&self) -> Content<'_> {
        Content::Deferred { digest: self.digest, make: Rc::new(|| self.bytes().map(Cow::Owned)) }
    }

    /// The same with `appendix` after it.
    pub fn followed_by<'t>(&'t self, appendix: &'t str) -> Content<'t> {
        let digest = blake3::keyed_hash(self.digest.as_bytes(), appendix.as_bytes());
        let make = move || Ok(Cow::Owned([&self.bytes()?, appendix.as_bytes()].concat()));
        Content::Deferred { digest, make: Rc::new(make) }
    }

    /// Whether one of the user's own files has this word, even where it is not compiled.
    pub fn mentions(&self, word: &'static str) -> bool {
        let mut own = self.sources.read.iter().filter(|file| !self.files.is_of_system(&file.path, &self.tools.toolkit));
        own.any(|file| self.files.mentions(&file.path, word))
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
