//! Preprocessing. Later steps compile this text and not the files, so its hash says all that they depend on.
//!
//! The compiler is asked in every build. No list of files, flags and variables could tell in advance what it will read.

mod files;
mod glibc;
mod header_names;
mod markers;
mod scan;
mod shadows;
mod sources;
mod unit;

pub use files::{Files, Stamp};
pub use header_names::HeaderNames;
pub use markers::included_files;
pub use shadows::lookalikes;
pub use sources::{SourceFile, Sources};
pub use unit::{Side, Unit};

use crate::cache::{Digest, Key};
use crate::cargo;
use crate::error::{Error, Result, bail};
use crate::session::{Session, Step};
use crate::toolkit::{Tool, ptx_target};
use cuda_image::Arch;
use scan::{Scan, Summary};
use sources::Steadiness;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// A unit, preprocessed for one architecture.
pub struct Text<'a> {
    pub unit: &'a Unit<'a>,
    pub arch: Arch,
    pub digest: Digest,
    pub sources: Sources,
    /// The preprocessor's messages.
    pub log: String,
    /// The `math.h` that a compile of the files themselves needs, if the toolkit clashes with the C library.
    pub math_header: Option<String>,
    side: Side,
    bytes: OnceLock<Result<Vec<u8>>>,
}

/// The result of a full run of the preprocessor.
struct Preprocessed {
    bytes: Vec<u8>,
    summary: Summary,
}

impl<'a> Text<'a> {
    /// Preprocesses, unless a scan shows that the result would be the same as in an earlier build.
    pub fn new(session: &Session, unit: &'a Unit<'a>, arch: Arch, side: Side) -> Result<Self> {
        let scan = Scan::run(session, unit, arch, side)?;
        let (mut summary, bytes) = match scan.as_ref().and_then(|scan| scan.recall(session, unit)) {
            Some(summary) => (summary, OnceLock::new()),
            None => {
                let Preprocessed { bytes, summary } = preprocess(session, unit, arch, side)?;
                (summary, OnceLock::from(Ok(bytes)))
            }
        };
        let sources = watched_sources(session, unit, &summary.files)?;
        if let Some(scan) = scan.filter(|_| bytes.get().is_some()) {
            summary = scan.record(session, unit, summary, &sources);
        }
        let Summary { digest, log, clashing, .. } = summary;
        session.transcribe("preprocess", unit.subject(Some(arch)), &log);
        glibc::note(&clashing, session.toolkit.version).iter().for_each(|note| cargo::warn(note));
        Ok(Self {
            unit,
            arch,
            digest: digest.into(),
            sources,
            log,
            math_header: glibc::math_header(&clashing),
            side,
            bytes,
        })
    }

    /// The text itself. If a scan gave only its hash, it is made now.
    pub fn bytes(&self, session: &Session) -> Result<&[u8]> {
        let again = || match preprocess(session, self.unit, self.arch, self.side)? {
            Preprocessed { bytes, summary } if self.digest == summary.digest => Ok(bytes),
            _ => Err(self.changed()),
        };
        self.bytes.get_or_init(again).as_deref().map_err(Error::clone)
    }

    /// Fails if the files may no longer be those that gave this text.
    pub fn check_steady(&self, session: &Session) -> Result<()> {
        let is_steady = match self.sources.steadiness(session.start) {
            Steadiness::Unchanged => true,
            Steadiness::Recent => {
                self.sources.read_the_clock(self.unit, &session.files)
                    || self.digest == preprocess(session, self.unit, self.arch, self.side)?.summary.digest
            }
            Steadiness::Changed => false,
        };
        is_steady.then_some(()).ok_or_else(|| self.changed())
    }

    fn changed(&self) -> Error {
        Error::new(format!("{} or one of its headers changed during the build; build again", self.unit.input.label))
    }
}

fn preprocessor<'a>(action: &'static str, unit: &'a Unit<'a>, arch: Arch) -> Step<'a> {
    let step = Step { prints_result: true, ..Step::new(action, unit.subject(Some(arch)), Tool::Nvcc, &[]) };
    step.args(["-E", "unit.cu", &ptx_target(arch)]).args(&unit.source_args).args(&unit.input.flags.nvcc)
}

fn preprocess(session: &Session, unit: &Unit<'_>, arch: Arch, side: Side) -> Result<Preprocessed> {
    let step = preprocessor("preprocess", unit, arch);
    let (folder, mut output) = session.execute(&step, None, &|folder| unit.stage(folder, side))?;
    let mut bytes = std::mem::take(&mut output.stdout);
    if session.toolkit.host.msvc {
        bytes = markers::rename_files(&bytes, |path| unit.through_links(path, folder.path()));
    }
    let files = included_files(&bytes);
    if !output.status.success() {
        // For an architecture that is not built, this does not end the build.
        watched_sources(session, unit, &files)?;
        return Err(step.failure(&output));
    }
    if !files.iter().any(|name| unit.split(name).is_some()) {
        bail!("cannot tell which headers {} reads; remove the flag that turns off line markers", unit.input.label);
    }
    if unit.input.flags.records_lines() {
        // Debuggers and profilers need the real paths.
        bytes = markers::rename_files(&bytes, |name| Some(unit.resolve(name)?.to_str()?.to_owned()));
    }
    let clashing = glibc::rename_clashes(&mut bytes);
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Preprocessed { summary: Summary { digest: blake3::hash(&bytes).into(), files, log, clashing }, bytes })
}

/// The files with these names, after telling Cargo of them.
fn watched_sources(session: &Session, unit: &Unit<'_>, names: &BTreeSet<String>) -> Result<Sources> {
    let sources = Sources::of(names, unit);
    let watched = names.iter().fold(Key::new("watched"), Key::part).debug(&unit.folders).part(unit.own_text());
    session.watched.get(watched.finish(), || sources.watch(unit, &session.toolkit, &session.files))?;
    Ok(sources)
}

/// Reads preprocessed text and a source, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    included_files(bytes);
    markers::rename_files(bytes, |name| Some(name.to_uppercase()));
    HeaderNames::in_source(bytes);
    glibc::rename_clashes(&mut bytes.to_vec());
}
