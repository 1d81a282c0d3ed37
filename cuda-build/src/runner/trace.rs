//! Shows progress while steps run, and writes a timing report afterwards.

use super::terminal;
use crate::base::files::write_atomically;
use crate::base::sync::lock;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// One report covers all the `compile` calls of a build script.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static EVENTS: Mutex<Vec<Value>> = Mutex::new(Vec::new());
/// What runs in each row of the report.
static LANES: Mutex<Vec<Option<Running>>> = Mutex::new(Vec::new());

/// A step that has not ended. The oldest sorts first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Running {
    since: Instant,
    title: String,
}

pub struct Trace {
    path: PathBuf,
    /// The progress thread ends with the last of these.
    _progress: Arc<Sender<()>>,
}

/// A step that is running. It frees its row when it is dropped.
pub struct Span<'a> {
    action: &'a str,
    running: Running,
    lane: usize,
}

/// What a step took of the machine, beside time.
pub struct Load {
    pub threads: usize,
    pub input_bytes: u64,
    pub peak_bytes: u64,
    /// What has done its work in the place of this machine, if anything.
    pub done_by: Option<&'static str>,
}

impl Load {
    pub const OF_OUR_OWN_WORK: Self = Self { threads: 1, input_bytes: 0, peak_bytes: 0, done_by: None };
}

impl Trace {
    pub fn start(out_dir: &Path) -> Self {
        LazyLock::force(&START);
        Self { path: out_dir.join("cuda-build-trace.json"), _progress: progress_thread() }
    }

    /// Puts the step in the first free row.
    pub fn begin<'a>(&self, action: &'a str, title: &str) -> Span<'a> {
        let running = Running { since: Instant::now(), title: title.to_owned() };
        let mut lanes = lock(&LANES);
        let lane = lanes.iter().position(Option::is_none).unwrap_or(lanes.len());
        if lane == lanes.len() {
            lanes.push(None);
        }
        lanes[lane] = Some(running.clone());
        Span { action, running, lane }
    }
}

impl Span<'_> {
    /// Adds the step to the report, and gives its duration.
    pub fn end(self, Load { threads, input_bytes, peak_bytes, done_by }: Load) -> Duration {
        let duration = self.running.since.elapsed();
        lock(&EVENTS).push(json!({
            "name": self.running.title,
            "cat": self.action,
            "ph": "X",
            "ts": (self.running.since - *START).as_micros() as u64,
            "dur": duration.as_micros() as u64,
            "pid": 1,
            "tid": self.lane,
            "args": { "threads": threads, "input_bytes": input_bytes, "peak_bytes": peak_bytes, "ran": done_by.unwrap_or("here") },
        }));
        duration
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        lock(&LANES)[self.lane] = None;
    }
}

/// Starts the thread, unless another trace has.
fn progress_thread() -> Arc<Sender<()>> {
    static CURRENT: Mutex<Weak<Sender<()>>> = Mutex::new(Weak::new());
    let mut current = lock(&CURRENT);
    if let Some(running) = current.upgrade() {
        return running;
    }
    let (stop, stopped) = mpsc::channel();
    // Without the thread there is only no progress to see.
    let _ = std::thread::Builder::new().spawn(move || {
        while stopped.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            show_progress();
        }
    });
    let stop = Arc::new(stop);
    *current = Arc::downgrade(&stop);
    stop
}

fn show_progress() {
    let running: Vec<_> = lock(&LANES).iter().flatten().cloned().collect();
    let Some(oldest) = running.iter().min() else { return };
    let done = lock(&EVENTS).len();
    let seconds = oldest.since.elapsed().as_secs();
    terminal::show("CUDA", &format!("{done} steps done, {} running: {} ({seconds}s)", running.len(), oldest.title));
}

impl Drop for Trace {
    /// Writes Chrome's trace event format. A report that cannot be written is no reason to fail.
    fn drop(&mut self) {
        let _ = write_atomically(&self.path, json!({ "traceEvents": *lock(&EVENTS) }).to_string().as_bytes());
    }
}
