//! A quick way to ask the compiler whether a source's text would be the same as in an earlier build.
//!
//! With `-fdirectives-only`, the preprocessor finds every header and decides every condition as usual, and prints every
//! macro's definition, but expands none in the code. That takes a quarter of the time. If its output is the same as
//! before, and so are the files that the full run read, then so is the text.

use super::{Files, Side, Sources, Unit, included_files, preprocessor};
use crate::cache::{Digest, Key};
use crate::error::Result;
use crate::session::Session;
use cuda_image::Arch;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What is known of a text without its bytes.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub digest: [u8; 32],
    /// The files, as the preprocessor spelled them.
    pub files: BTreeSet<String>,
    /// The preprocessor's messages.
    pub log: String,
    /// The functions that the toolkit and the C library declare differently.
    pub clashing: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    summary: Summary,
    /// The hash of each file's content.
    contents: BTreeMap<String, String>,
}

pub struct Scan {
    output: Vec<u8>,
    key: Digest,
}

fn contents(summary: &Summary, unit: &Unit<'_>, files: &Files) -> BTreeMap<String, String> {
    let content = |name: &String| Some((name.clone(), files.digest(&unit.resolve(name)?)?.to_string()));
    summary.files.iter().filter_map(content).collect()
}

impl Scan {
    /// Scans the source, unless the compiler cannot.
    pub fn run(session: &Session, unit: &Unit<'_>, arch: Arch, side: Side) -> Result<Option<Self>> {
        if session.toolkit.host.msvc {
            return Ok(None);
        }
        let step = preprocessor("scan", unit, arch).args(["-Xcompiler=-fdirectives-only"]);
        let (_, output) = session.execute(&step, None, &|folder| unit.stage(folder, side))?;
        let key = Key::of_this_revision("scan").digest(session.key(&step, &[])).part(&session.toolkit.host_commands);
        // Where the text records real paths, it differs between checkouts.
        let key = key.debug(unit.input.flags.records_lines().then_some(&unit.folders)).part(&output.stdout).finish();
        Ok(output.status.success().then_some(Self { output: output.stdout, key }))
    }

    /// The text that an equal scan went with, if its files are the same too.
    pub fn recall(&self, session: &Session, unit: &Unit<'_>) -> Option<Summary> {
        let [json] = session.cache.get_array(self.key)?;
        let record: Record = serde_json::from_slice(&json).ok()?;
        (contents(&record.summary, unit, &session.files) == record.contents).then_some(record.summary)
    }

    /// Notes that this scan goes with the text of `summary`, if that is sure to hold again.
    pub fn record(&self, session: &Session, unit: &Unit<'_>, summary: Summary, sources: &Sources) -> Summary {
        let record = Record { contents: contents(&summary, unit, &session.files), summary };
        let is_sure = included_files(&self.output) == record.summary.files
            && !sources.read_the_clock(unit, &session.files)
            && sources.steadiness(session.start) == super::sources::Steadiness::Unchanged;
        if is_sure && let Ok(json) = serde_json::to_vec(&record) {
            session.cache.put(self.key, &[json]);
        }
        record.summary
    }
}
