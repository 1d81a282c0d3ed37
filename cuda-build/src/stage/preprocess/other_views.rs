//! Recalls a unit's own code for several architectures from its scan for one, so that a file which was not edited costs one run.
//!
//! That scan shows the compiler and the options to be the same. The files of all the architectures must be the same too, and
//! so must the headers that any of them names, whether or not the directive is reached.

use super::files::Files;
use super::full_run::preprocessor;
use super::own_code::{OwnCode, Reading};
use super::searches::Searches;
use super::sources::{Sources, Steadiness};
use super::unit::{Unit, View};
use crate::base::error::Result;
use crate::base::files::Stamp;
use crate::runner::cache::{Digest, Key};
use crate::toolkit::Tools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct OtherViews<'a> {
    tools: &'a Tools,
    files: &'a Files,
    unit: &'a Unit<'a>,
    key: Digest,
}

#[derive(Serialize, Deserialize)]
struct Record {
    codes: Vec<OwnCode>,
    files: BTreeSet<String>,
    state: [u8; blake3::OUT_LEN],
}

/// All that the views depend on beside the scan.
struct State {
    digest: Digest,
    /// Whether no header has appeared since the build began.
    is_steady: bool,
}

impl<'a> OtherViews<'a> {
    /// It gives `None` if the unit cannot be scanned for `built`.
    pub fn new(
        tools: &'a Tools,
        files: &'a Files,
        unit: &'a Unit<'a>,
        built: View,
        views: &[View],
    ) -> Result<Option<Self>> {
        let Some(scan) = files.scan(tools, unit, built)? else { return Ok(None) };
        let commands = views.iter().map(|&view| preprocessor(tools, "scan", unit, view).key());
        let key = commands.fold(Key::of_this_revision("other views").digest(scan.key), Key::digest).finish();
        Ok(Some(Self { tools, files, unit, key }))
    }

    /// The code of each view, and the files of all.
    pub fn recall(&self) -> Option<(Vec<OwnCode>, Sources)> {
        let Record { codes, files, state } = self.tools.runner.cache.get_record(self.key)?;
        let sources = Sources::of(&files, self.unit);
        (self.state(&sources)?.digest == state).then_some((codes, sources))
    }

    pub fn record(&self, readings: &[Reading]) {
        let Some(codes) = readings.iter().map(|reading| reading.code).collect() else { return };
        let files = readings.iter().flat_map(|reading| &reading.files).cloned().collect();
        let sources = Sources::of(&files, self.unit);
        if let Some(State { digest, is_steady: true }) = self.state(&sources)
            && sources.steadiness(self.files.start) == Steadiness::Unchanged
        {
            self.tools.runner.cache.put_record(self.key, &Record { codes, files, state: digest.into() });
        }
    }

    fn state(&self, sources: &Sources) -> Option<State> {
        let toolkit = &self.tools.toolkit;
        let searches =
            Some(Searches::of(self.unit, sources, toolkit, self.files)).filter(|one| !one.has_unknown_names())?;
        let (own_names, system_names) = (searches.own_names(), searches.system_names(self.files));
        let mut found = Vec::new();
        let mut is_steady = true;
        let mut look = |folder: &Path, names: &BTreeSet<String>| {
            for name in names {
                if let Some(stamp) = Stamp::of(&folder.join(name)) {
                    is_steady &= stamp.is_before(self.files.start);
                    found.extend([name.as_bytes(), b"\0"].concat());
                }
            }
            found.push(0);
        };
        for folder in &searches.folders {
            look(folder, &own_names);
            look(folder, &system_names);
        }
        let of_system = toolkit.system_folders().iter().chain(toolkit.include_folders());
        of_system.for_each(|folder: &PathBuf| look(folder, &own_names));
        Some(State { digest: Key::new("state").digest(sources.contents(self.files)).part(found).finish(), is_steady })
    }
}
