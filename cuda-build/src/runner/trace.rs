//! Shows progress while steps run, and writes a timing report afterwards.
//!
//! Each step comes in through [`Trace::time`]. Out go lines on the terminal and `cuda-build-trace.json`.

use super::terminal;
use crate::base::files::write_atomically;
use crate::base::sync::lock;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// One report covers all the `compile` calls of a build script.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static EVENTS: Mutex<Vec<Value>> = Mutex::new(Vec::new());

/// A step that has not ended. The oldest sorts first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Running {
    since: Instant,
    name: String,
}

/// What runs in each row of the trace.
type Lanes = Mutex<Vec<Option<Running>>>;

pub struct Trace {
    path: PathBuf,
    lanes: Arc<Lanes>,
    /// Dropping it ends the progress thread.
    _stop: Sender<()>,
}

impl Trace {
    pub fn start(out_dir: &Path) -> Self {
        LazyLock::force(&START);
        let (stop, stopped) = mpsc::channel();
        let lanes = Arc::<Lanes>::default();
        let shown = lanes.clone();
        // Without the thread there is only no progress to see.
        let _ = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                show_progress(&shown);
            }
        });
        Self { path: out_dir.join("cuda-build-trace.json"), lanes, _stop: stop }
    }

    pub fn time<T>(&self, action: &str, subject: &str, threads: usize, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let name = format!("{action} {subject}");
        let lane = self.take_lane(Running { since: start, name: name.clone() });
        let result = work();
        let start_micros = (start - *START).as_micros() as u64;
        let duration_micros = start.elapsed().as_micros() as u64;
        lock(&self.lanes)[lane] = None;
        lock(&EVENTS).push(json!({
            "name": name,
            "cat": action,
            "ph": "X",
            "ts": start_micros,
            "dur": duration_micros,
            "pid": 1,
            "tid": lane,
            "args": { "threads": threads },
        }));
        result
    }

    /// Puts the step in the first free row, and gives that row's number.
    fn take_lane(&self, step: Running) -> usize {
        let mut lanes = lock(&self.lanes);
        let lane = lanes.iter().position(Option::is_none).unwrap_or(lanes.len());
        if lane == lanes.len() {
            lanes.push(None);
        }
        lanes[lane] = Some(step);
        lane
    }
}

fn show_progress(lanes: &Lanes) {
    let running: Vec<_> = lock(lanes).iter().flatten().cloned().collect();
    let Some(oldest) = running.iter().min() else { return };
    let done = lock(&EVENTS).len();
    let seconds = oldest.since.elapsed().as_secs();
    terminal::show("CUDA", &format!("{done} steps done, {} running: {} ({seconds}s)", running.len(), oldest.name));
}

impl Drop for Trace {
    /// Writes Chrome's trace event format. A report that cannot be written is no reason to fail.
    fn drop(&mut self) {
        let _ = write_atomically(&self.path, json!({ "traceEvents": *lock(&EVENTS) }).to_string().as_bytes());
    }
}
