//! Progress while steps run, and the timing report afterwards.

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

/// What runs in each row of the trace, and since when.
type Lanes = Mutex<Vec<Option<(Instant, String)>>>;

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
                let running: Vec<_> = lock(&shown).iter().flatten().cloned().collect();
                if let Some((since, oldest)) = running.iter().min() {
                    let (done, seconds) = (lock(&EVENTS).len(), since.elapsed().as_secs());
                    terminal::show(
                        "CUDA",
                        &format!("{done} steps done, {} running: {oldest} ({seconds}s)", running.len()),
                    );
                }
            }
        });
        Self { path: out_dir.join("cuda-build-trace.json"), lanes, _stop: stop }
    }

    pub fn time<T>(&self, action: &str, subject: &str, threads: usize, work: impl FnOnce() -> T) -> T {
        let (start, name) = (Instant::now(), format!("{action} {subject}"));
        let lane = {
            let mut lanes = lock(&self.lanes);
            lanes.push(None);
            let lane = lanes.iter().position(Option::is_none).unwrap_or_default();
            lanes[lane] = Some((start, name.clone()));
            lane
        };
        let result = work();
        let (ts, dur) = ((start - *START).as_micros() as u64, start.elapsed().as_micros() as u64);
        lock(&self.lanes)[lane] = None;
        let args = json!({ "threads": threads });
        lock(&EVENTS).push(json!({ "name": name, "cat": action, "ph": "X", "ts": ts, "dur": dur, "pid": 1, "tid": lane, "args": args }));
        result
    }
}

impl Drop for Trace {
    /// Writes Chrome's trace event format. A report that cannot be written is no reason to fail.
    fn drop(&mut self) {
        let _ = write_atomically(&self.path, json!({ "traceEvents": *lock(&EVENTS) }).to_string().as_bytes());
    }
}
