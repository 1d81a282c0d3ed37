//! Asks sccache what it is set up to do, and what it has done.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// Whether it distributes its work.
#[derive(Deserialize)]
pub enum Distribution {
    Disabled(IgnoredAny),
    NotConnected(IgnoredAny, IgnoredAny),
    SchedulerStatus(IgnoredAny, Servers),
}

#[derive(Deserialize)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `cargo fatbin doctor` shows all of it"))]
pub struct Servers {
    pub num_servers: usize,
    pub num_cpus: usize,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Report {
    /// Its store, such as `Local disk: ...`.
    pub cache_location: String,
    pub version: String,
    pub stats: Statistics,
}

/// They count what its server has done for all its clients.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Statistics {
    pub cache_hits: ByLanguage,
    pub cache_misses: ByLanguage,
    /// By the server's address.
    pub dist_compiles: BTreeMap<String, u64>,
    cache_read_errors: u64,
    cache_write_errors: u64,
    cache_timeouts: u64,
}

#[derive(Deserialize, Default)]
pub struct ByLanguage {
    counts: BTreeMap<String, u64>,
}

/// Why there is no answer.
#[derive(Clone, Copy)]
pub enum Silence {
    /// As when its server cannot reach its store, and so does not start.
    Failed,
    /// It is another program, or a release that says other things.
    NotUnderstood,
}

impl Statistics {
    pub fn store_errors(&self) -> u64 {
        self.cache_read_errors + self.cache_write_errors + self.cache_timeouts
    }
}

impl ByLanguage {
    pub fn total(&self) -> u64 {
        self.counts.iter().filter(|(language, _)| *language != "Rust").map(|(_, count)| count).sum()
    }
}

/// This starts its server.
pub fn distribution(program: &Path) -> Result<Distribution, Silence> {
    ask(program, &["--dist-status"])
}

pub fn report(program: &Path) -> Result<Report, Silence> {
    ask(program, &["--show-stats", "--stats-format=json"])
}

/// It never returns. sccache's server ends after ten minutes with no request, even while it waits for a compile.
pub fn keep_awake(program: &Path) {
    loop {
        std::thread::sleep(Duration::from_secs(60));
        let _ = report(program);
    }
}

fn ask<T: DeserializeOwned>(program: &Path, args: &[&str]) -> Result<T, Silence> {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output().map_err(|_| Silence::Failed)?;
    let has_no_server = !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("sccache: error");
    if has_no_server {
        Err(Silence::Failed)
    } else {
        serde_json::from_slice(&output.stdout).map_err(|_| Silence::NotUnderstood)
    }
}
