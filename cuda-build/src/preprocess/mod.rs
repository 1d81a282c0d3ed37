//! Preprocessing. Later steps compile this text and not the files, so its hash says all that they depend on.

mod files;
mod markers;
mod shadows;
mod sources;
mod unit;

pub use files::{Files, Stamp};
pub use markers::included_files;
pub use shadows::lookalikes;
pub use sources::Sources;
pub use unit::{Unit, working_folder_args};

use crate::cache::{Digest, Key};
use crate::cargo;
use crate::error::{Cause, Error, Result, bail};
use crate::session::{Session, Step};
use crate::toolkit::{Tool, ptx_target};
use cuda_image::Arch;
use std::sync::OnceLock;
use std::time::SystemTime;

/// How many states of a source's headers the cache remembers, for people who switch branches.
const REMEMBERED_STATES: usize = 8;
/// How often to preprocess while the files keep changing.
const ATTEMPTS: usize = 3;
const RECORD_PARTS: usize = 5;

/// A unit, preprocessed for one architecture.
pub struct Text<'a> {
    pub unit: &'a Unit<'a>,
    pub arch: Arch,
    pub digest: Digest,
    pub sources: Sources,
    /// The preprocessor's messages.
    pub log: String,
    /// Whether it stopped at an `#error`, which `log` has.
    pub refused: bool,
    as_host: bool,
    bytes: OnceLock<Result<Vec<u8>>>,
}

impl<'a> Text<'a> {
    /// Preprocesses, unless the cache shows that the result would be the same as before.
    pub fn new(session: &Session, unit: &'a Unit<'a>, arch: Arch, as_host: bool) -> Result<Self> {
        let key = unit.key("sources", &session.toolkit).debug((arch, as_host)).part(&unit.input.bytes).finish();
        let records = session.cache.get(key).unwrap_or_default();
        let recall = |record: &[Vec<u8>; RECORD_PARTS]| {
            let [digest, arch_list, refused, log, sources] = record;
            let sources = Sources(String::from_utf8(sources.clone()).ok()?);
            let same_list = arch_list.is_empty() || arch_list == unit.arch_list.as_bytes();
            let (digest, log) = (Digest::from_slice(digest).ok()?, String::from_utf8_lossy(log).into_owned());
            let text = Self {
                unit,
                arch,
                digest,
                sources,
                log,
                refused: !refused.is_empty(),
                as_host,
                bytes: OnceLock::new(),
            };
            (same_list && text.sources.are_current(unit, &session.files)).then_some(text)
        };
        let text = match records.as_chunks().0.iter().find_map(recall) {
            Some(text) => text,
            None => Self::run_and_record(session, unit, arch, as_host, key, &records)?,
        };
        let watched = Key::new("watched").part(&text.sources.0).debug(&unit.folders).finish();
        session.watched.get(watched, || text.sources.watch(unit))?;
        // A folder that does not exist yet is watched through the nearest one that does.
        unit.folders
            .iter()
            .filter_map(|folder| folder.path.ancestors().find(|path| path.exists()))
            .try_for_each(cargo::watch)?;
        Ok(text)
    }

    fn run_and_record(
        session: &Session,
        unit: &'a Unit<'a>,
        arch: Arch,
        as_host: bool,
        key: Digest,
        older: &[Vec<u8>],
    ) -> Result<Self> {
        let files = &session.files;
        // Knowing the user's files beforehand spares a second run when one of them was saved a moment ago.
        files.digest(&unit.input.path);
        let hint = unit.key("latest sources", &session.toolkit).finish();
        if let Some([latest]) = session.cache.get_array(hint) {
            Sources(String::from_utf8_lossy(&latest).into_owned())
                .read()
                .for_each(|name| _ = files.digest(&unit.resolve(name)));
        }
        for _ in 1..ATTEMPTS {
            let start = SystemTime::now();
            let text = Self::run(session, unit, arch, as_host)?;
            let mentions = |name| files.mentions(&unit.resolve(name));
            if text.sources.read().any(|name| unit.split(name).is_some() && mentions(name).clock) {
                return Ok(text);
            }
            if text.sources.were_steady_since(start, unit, files) {
                let arch_list =
                    if text.sources.read().any(|name| mentions(name).arch_list) { &unit.arch_list } else { "" };
                let refused = if text.refused { "refused" } else { "" };
                let record = [arch_list, refused, &text.log, &text.sources.0].map(str::as_bytes);
                let parts =
                    [&text.digest.as_bytes()[..]].into_iter().chain(record).chain(older.iter().map(Vec::as_slice));
                session.cache.put(key, &Vec::from_iter(parts.take(REMEMBERED_STATES * RECORD_PARTS)));
                session.cache.put(hint, &[&text.sources.0]);
                return Ok(text);
            }
        }
        Self::run(session, unit, arch, as_host)
    }

    fn run(session: &Session, unit: &'a Unit<'a>, arch: Arch, as_host: bool) -> Result<Self> {
        let step = Step::new("preprocess", unit.subject(Some(arch)), Tool::Nvcc, &[])
            .args(["-E", "unit.cu", &ptx_target(arch)])
            .args(&unit.source_args)
            .args(&unit.input.flags.nvcc);
        let (_, output) = session.execute(&step, None, &|folder| unit.stage(folder, as_host))?;
        let refused = !output.status.success();
        let mut log = String::from_utf8_lossy(&output.stderr).into_owned();
        if refused {
            // After an `#error` the preprocessor goes on, so its output still names every file. Not so after others.
            let error = step.failure(&output);
            if error.cause() != Cause::Rejected || !log.contains("#error") || log.contains("fatal") {
                return Err(error);
            }
        } else if session.toolkit.host.msvc {
            log = log.replacen("unit.cu", "", 1);
        }
        let sources = Sources::of(&output.stdout, unit, &session.files);
        if !sources.read().any(|name| name.starts_with("dir0/")) {
            bail!("cannot tell which headers {} reads; remove the flag that turns off line markers", unit.input.label);
        }
        let bytes = if unit.input.flags.records_lines() { unit.with_real_paths(output.stdout)? } else { output.stdout };
        Ok(Self {
            unit,
            arch,
            digest: blake3::hash(&bytes),
            sources,
            log,
            refused,
            as_host,
            bytes: OnceLock::from(Ok(bytes)),
        })
    }

    /// The text, unless the preprocessor refused the source.
    pub fn accepted(self) -> Result<Self> {
        if !self.refused {
            return Ok(self);
        }
        let log = crate::session::Log::new(&self.log, &self.unit.names).errors();
        Err(Error::caused(Cause::Rejected, format!("cannot preprocess {}\n{log}", self.unit.subject(Some(self.arch)))))
    }

    /// The text itself. If the cache gave only its hash, it is made again now.
    pub fn bytes(&self, session: &Session) -> Result<&[u8]> {
        let again = || match Self::run(session, self.unit, self.arch, self.as_host)? {
            text if text.digest == self.digest => text.bytes(session).map(<[u8]>::to_vec),
            _ => Err(self.changed()),
        };
        self.bytes.get_or_init(again).as_deref().map_err(Error::clone)
    }

    /// Fails if a tool that read the files from `start` on may have seen something other than this text.
    pub fn check_steady_since(&self, session: &Session, start: SystemTime) -> Result<()> {
        self.sources.were_steady_since(start, self.unit, &session.files).then_some(()).ok_or_else(|| self.changed())
    }

    fn changed(&self) -> Error {
        Error::new(format!("{} or one of its headers changed during the build; build again", self.unit.input.label))
    }
}

/// Reads preprocessed text and a source, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    drop((included_files(bytes), markers::probed_names(bytes)));
}
