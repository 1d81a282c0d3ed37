//! Preprocessing. Later steps compile this text and not the files, so its hash says all that they depend on.
//!
//! It runs in every build. No list of files, flags and variables could tell in advance what the compiler will read.

mod files;
mod glibc;
mod header_names;
mod markers;
mod shadows;
mod sources;
mod unit;

pub use files::{Files, Stamp};
pub use header_names::HeaderNames;
pub use markers::included_files;
pub use shadows::lookalikes;
pub use sources::Sources;
pub use unit::{Side, Unit};

use crate::cache::{Digest, Key};
use crate::cargo;
use crate::error::{Result, bail};
use crate::session::{Session, Step};
use crate::toolkit::{Tool, ptx_target};
use cuda_image::Arch;
use glibc::Clashes;
use sources::Steadiness;
use std::time::SystemTime;

/// A unit, preprocessed for one architecture.
pub struct Text<'a> {
    pub unit: &'a Unit<'a>,
    pub arch: Arch,
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub sources: Sources,
    /// The preprocessor's messages.
    pub log: String,
    /// The `math.h` that a compile of the files themselves needs, if the toolkit clashes with the C library.
    pub math_header: Option<String>,
    side: Side,
}

impl<'a> Text<'a> {
    pub fn new(session: &Session, unit: &'a Unit<'a>, arch: Arch, side: Side) -> Result<Self> {
        let mut step = Step::new("preprocess", unit.subject(Some(arch)), Tool::Nvcc, &[])
            .args(["-E", "unit.cu", &ptx_target(arch)])
            .args(&unit.source_args)
            .args(&unit.input.flags.nvcc);
        step.prints_result = true;
        let start = SystemTime::now();
        let (folder, mut output) = session.execute(&step, None, &|folder| unit.stage(folder, side))?;
        let mut bytes = std::mem::take(&mut output.stdout);
        if session.toolkit.host.msvc {
            bytes = markers::rename_files(&bytes, |path| unit.through_links(path, folder.path()));
        }

        // Also after a failure, which for an architecture that is not built does not end the build.
        let sources = Sources::of(&bytes, unit, start);
        let watched = sources.read.iter().fold(Key::new("watched"), |key, file| key.debug(&file.path));
        let watched = watched.debug(&unit.folders).part(unit.own_text()).finish();
        session.watched.get(watched, || sources.watch(unit, &session.toolkit, &session.files))?;
        if !output.status.success() {
            return Err(step.failure(&output));
        }
        if sources.read.is_empty() {
            bail!("cannot tell which headers {} reads; remove the flag that turns off line markers", unit.input.label);
        }
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        session.transcribe(step.action, step.subject, &log);

        if unit.input.flags.records_lines() {
            // Debuggers and profilers need the real paths.
            bytes = markers::rename_files(&bytes, |name| Some(unit.resolve(name)?.to_str()?.to_owned()));
        }
        let clashes = Clashes::in_text(&bytes);
        clashes.note(session.toolkit.version).iter().for_each(|note| cargo::warn(note));
        clashes.rename(&mut bytes);
        Ok(Self {
            unit,
            arch,
            digest: blake3::hash(&bytes),
            bytes,
            sources,
            log,
            math_header: clashes.math_header(),
            side,
        })
    }

    /// Fails if the files may no longer be those that gave this text.
    pub fn check_steady(&self, session: &Session) -> Result<()> {
        let is_steady = match self.sources.steadiness() {
            Steadiness::Unchanged => true,
            Steadiness::Recent => {
                Self::new(session, self.unit, self.arch, self.side)?.digest == self.digest || self.reads_the_clock()
            }
            Steadiness::Changed => false,
        };
        if !is_steady {
            bail!("{} or one of its headers changed during the build; build again", self.unit.input.label);
        }
        Ok(())
    }

    /// Whether the text may differ from one run to the next with no edit.
    fn reads_the_clock(&self) -> bool {
        let has_clock = |text: &[u8]| {
            ["__TIME__", "__DATE__"].iter().any(|name| memchr::memmem::find(text, name.as_bytes()).is_some())
        };
        has_clock(self.unit.own_text().as_bytes())
            || self.sources.read.iter().any(|file| std::fs::read(&file.path).is_ok_and(|text| has_clock(&text)))
    }
}

/// Reads preprocessed text and a source, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    included_files(bytes);
    markers::rename_files(bytes, |name| Some(name.to_uppercase()));
    HeaderNames::in_source(bytes);
    Clashes::in_text(bytes).rename(&mut bytes.to_vec());
}
