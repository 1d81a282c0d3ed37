//! Runs a client whose server may start the real program on this machine, and looks after that program as if it were ours.
//!
//! It is found in Linux's `/proc`, by its folder and its input.

use super::machine::Machine;
use super::memory::peak_of_process;
use crate::base::error::{Error, Result};
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Between those, a pause is this part of the time so far.
const PAUSE_DIVISOR: u32 = 10;

/// How to know the real program.
pub struct Served<'a> {
    pub folder: &'a Path,
    /// It tells by a process's arguments.
    pub is_it: &'a dyn Fn(&[&str]) -> bool,
}

/// The processes are stopped until this is dropped.
struct Paused<'a>(&'a [u32]);

impl Served<'_> {
    /// If the program starts here, `on_start` is told after how long, and the program waits until the step has claimed the machine.
    pub fn run(
        &self,
        client: &mut Command,
        machine: &mut Machine<'_>,
        on_start: &mut dyn FnMut(Duration),
    ) -> Result<Output> {
        let program = Path::new(client.get_program()).to_owned();
        let child = client.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.map_err(Error::io("run", &program))?;
        let (start, client) = (Instant::now(), child.id());
        let (sender, ended) = mpsc::channel();
        let waiter = std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()));
        waiter.map_err(Error::io("wait for", &program))?;

        let mut has_started = false;
        loop {
            match ended.recv_timeout((start.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)) {
                Ok(output) => return output.map_err(Error::io("run", &program)),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::new("the thread that waits for a program has ended"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let processes = self.processes(client);
            machine.note_peak(
                processes.iter().filter_map(|&process| peak_of_process(process)).reduce(u64::saturating_add),
            );
            if !processes.is_empty() && !has_started {
                has_started = true;
                on_start(start.elapsed());
                let _paused = (!machine.is_claimed()).then(|| Paused::new(&processes));
                machine.claim()?;
            }
        }
    }

    fn processes(&self, client: u32) -> Vec<u32> {
        let folder = identity(self.folder);
        let of_entry = |entry: fs::DirEntry| {
            let process = entry.file_name().to_str()?.parse().ok().filter(|&process| process != client)?;
            // A farm's server on this machine has a folder of the same name in its sandbox.
            identity(&entry.path().join("cwd")).filter(|&cwd| Some(cwd) == folder)?;
            let line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
            (self.is_it)(&Vec::from_iter(line.split('\0'))).then_some(process)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(of_entry).collect()
    }
}

/// The device and the inode.
#[cfg(unix)]
fn identity(folder: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(folder).ok().map(|folder| (folder.dev(), folder.ino()))
}

#[cfg(not(unix))]
fn identity(_: &Path) -> Option<(u64, u64)> {
    None
}

impl<'a> Paused<'a> {
    fn new(processes: &'a [u32]) -> Self {
        let paused = Self(processes);
        paused.set_running(false);
        paused
    }

    #[cfg(target_os = "linux")]
    fn set_running(&self, is_running: bool) {
        for &process in self.0 {
            // SAFETY: a signal touches no memory of ours, and the process works for this step.
            unsafe { libc::kill(process as libc::pid_t, if is_running { libc::SIGCONT } else { libc::SIGSTOP }) };
        }
    }

    /// No process is found on another system.
    #[cfg(not(target_os = "linux"))]
    fn set_running(&self, _: bool) {
        debug_assert!(self.0.is_empty());
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.set_running(true);
    }
}
