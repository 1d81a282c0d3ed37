//! Runs a command to its end, and measures the most memory that it and its descendants had together.
//!
//! It looks at Linux's `/proc` again and again. The figure that `wait4` gives would be of no use, since a child's starts at
//! its parent's peak.

use super::available::field;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Between those, a pause is this part of the time so far.
const PAUSE_DIVISOR: u32 = 40;

pub struct Measured {
    pub output: Output,
    /// `None` on a system that does not tell, and for a command that ends before it is looked at.
    pub peak_bytes: Option<u64>,
}

pub fn run_measured(command: &mut Command) -> io::Result<Measured> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let process = child.id();
    let (running, ended) = mpsc::channel();
    // Without the thread there is only no figure.
    let watcher = thread::Builder::new().spawn(move || watch(process, &ended));
    let output = child.wait_with_output()?;
    drop(running);
    Ok(Measured { output, peak_bytes: watcher.ok().and_then(|watcher| watcher.join().ok()?) })
}

fn watch(process: u32, ended: &Receiver<()>) -> Option<u64> {
    let start = Instant::now();
    let pause = || (start.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    let mut peak = None;
    while ended.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
        peak = peak.max(bytes_of_tree(process));
    }
    peak
}

/// The sum of the peaks of a process and of those of its descendants that are alive.
fn bytes_of_tree(process: u32) -> Option<u64> {
    let children = fs::read_to_string(format!("/proc/{process}/task/{process}/children")).ok()?;
    let of_children = children.split_whitespace().filter_map(|child| bytes_of_tree(child.parse().ok()?));
    Some(peak_of_process(process)? + of_children.sum::<u64>())
}

/// The most bytes that a process has had so far.
pub fn peak_of_process(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    field(&status, "VmHWM:").or(field(&status, "VmRSS:")).map(|kib| kib * 1024)
}
