//! Gives a [`Step`]'s outputs: from the cache if they are there, and otherwise by running it in a scratch folder.

use super::cache::{Cache, Digest, Entry};
use super::machine::{Machine, Usage};
use super::memory::{Cost, Costs, Gate, Need};
use super::scratch::{Scratch, Workspace};
use super::seat;
use super::step::{Outputs, Step, Subject};
use super::terminal;
use super::trace::{Load, Trace};
use super::transcript::Transcript;
use crate::base::error::{Cause, Error, Result, bail};
use crate::base::sync::{Memo, lock};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::{ExitStatus, Output};
use std::sync::{Arc, Mutex};

/// The part of a cache entry that holds a step's messages. The other parts are its files.
const LOG_PART: &str = "messages";
/// If this much can be written after a step, the disk was not full during it.
const ROOM_BYTES: usize = 1 << 16;
/// How the drivers of compilers report that one of their programs was killed.
const KILLED_CHILD: [&str; 3] =
    ["died due to signal 9", "Killed signal terminated program", "unable to execute command: Killed"];

pub struct Runner {
    pub cache: Cache,
    pub scratch: Scratch,
    costs: Costs,
    gate: Gate,
    trace: Trace,
    transcript: Option<Transcript>,
    /// A lock for each key, so that a step waits for an equal one that is running, and then finds it in the cache.
    running: Memo<Digest, Arc<Mutex<()>>>,
}

/// A step that has run, whether or not it succeeded.
pub struct Finished {
    pub folder: Workspace,
    pub status: ExitStatus,
    /// Standard output, for a step that [prints its result](Step::prints_result).
    pub printed: Vec<u8>,
    pub log: String,
}

struct Attempt {
    finished: Finished,
    /// The most steps that ran beside it.
    had_beside: usize,
}

impl Runner {
    /// With `verbose`, every step's messages also go to a file in `out_dir`.
    pub fn open(out_dir: &Path, verbose: bool) -> Result<Self> {
        let cache = Cache::open(out_dir)?;
        Ok(Self {
            costs: Costs::load(&cache),
            gate: Gate::new()?,
            cache,
            scratch: Scratch::new(out_dir)?,
            trace: Trace::start(out_dir),
            transcript: verbose.then(|| Transcript::start(out_dir)),
            running: Memo::default(),
        })
    }

    /// Whether the user wants every step's messages, so that no step may be passed over.
    pub fn is_verbose(&self) -> bool {
        self.transcript.is_some()
    }

    /// The step's outputs. It runs only if the cache lacks them.
    pub fn run(&self, step: &Step<'_>) -> Result<Outputs> {
        self.run_by(step, || self.run_uncached(step))
    }

    /// Like [`run`](Self::run), where `produce` has its own way to get the outputs that the cache lacks.
    pub fn run_by(&self, step: &Step<'_>, produce: impl FnOnce() -> Result<Outputs>) -> Result<Outputs> {
        self.run_keeping(step, produce, |_| true)
    }

    /// Like [`run`](Self::run), for a step whose outputs tell whether it has read something that its key does not cover.
    pub fn run_and_keep_if(&self, step: &Step<'_>, is_covered: impl FnOnce(&Outputs) -> bool) -> Result<Outputs> {
        self.run_keeping(step, || self.run_uncached(step), is_covered)
    }

    fn run_keeping(
        &self,
        step: &Step<'_>,
        produce: impl FnOnce() -> Result<Outputs>,
        is_covered: impl FnOnce(&Outputs) -> bool,
    ) -> Result<Outputs> {
        let key = step.key();
        let running = self.running.get(key, Arc::default);
        let _alone = running.try_lock().unwrap_or_else(|_| {
            // The equal step may need this core to end.
            seat::leave();
            lock(&running)
        });
        let outputs = match self.stored(key) {
            Some(outputs) => outputs,
            None => {
                let outputs = produce()?;
                if is_covered(&outputs) {
                    self.store(key, &outputs);
                }
                outputs
            }
        };
        self.transcribe(step, &outputs.log);
        Ok(outputs)
    }

    /// The outputs of the step with this key, if the cache has them.
    pub fn stored(&self, key: Digest) -> Option<Outputs> {
        let Entry { mut parts } = self.cache.get(key)?;
        let log = String::from_utf8(parts.remove(LOG_PART)?).ok()?;
        Some(Outputs { files: parts, log })
    }

    /// Keeps outputs for [`stored`](Self::stored).
    pub fn store(&self, key: Digest, outputs: &Outputs) {
        let mut parts: Vec<_> = outputs.files.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice())).collect();
        parts.push((LOG_PART, outputs.log.as_bytes()));
        self.cache.put(key, &parts);
    }

    /// Runs the step, and collects its files.
    pub fn run_uncached(&self, step: &Step<'_>) -> Result<Outputs> {
        let finished = self.execute(step)?;
        if !finished.status.success() {
            return Err(finished.failure(step));
        }
        let Finished { folder, log, .. } = finished;
        let mut files = BTreeMap::new();
        for name in &step.outputs {
            files.insert(name.to_string(), folder.read(name)?);
        }
        // Some programs do not notice a failed write. What they wrote must not reach the cache.
        if folder.write("room", &[0; ROOM_BYTES]).is_err() {
            let Step { action, subject, .. } = step;
            bail!("cannot {action} {subject}: the disk of {} is full; free some space", folder.path().display());
        }
        Ok(Outputs { files, log })
    }

    /// Runs the step. That the program fails is no error here.
    ///
    /// A step that is killed is run again with fewer beside it, until it has been killed while it was alone.
    pub fn execute(&self, step: &Step<'_>) -> Result<Finished> {
        let mut most_beside = usize::MAX;
        loop {
            let Attempt { finished, had_beside } = self.attempt(step, most_beside)?;
            if !finished.was_killed() || had_beside == 0 {
                return Ok(finished);
            }
            most_beside = had_beside / 2;
            terminal::show("Retrying", &format!("{}, which was killed, with fewer steps beside it", step.title()));
        }
    }

    fn attempt(&self, step: &Step<'_>, most_beside: usize) -> Result<Attempt> {
        let folder = match step.parent_folder {
            Some(parent) => parent.child()?,
            None => self.scratch.folder()?,
        };
        let mut input_bytes = 0;
        for input in &step.inputs {
            input_bytes += input.content.place(&folder, &input.name)?;
        }
        let title = step.title();
        let expected_peak = || self.costs.expected_peak(&title, step.action, step.appetite, input_bytes);
        let (need, begin) = (|| Need { bytes: expected_peak(), most_beside }, || self.trace.begin(step.action, &title));
        let mut machine = Machine::new(&self.gate, &need, &begin);
        let output = step.program.run(step, &folder, &mut machine)?;
        let (span, Usage { peak_bytes, had_beside, done_by }, _admission) = machine.finish();
        let peak_bytes = peak_bytes.unwrap_or(if done_by.is_some() { 0 } else { step.appetite.for_input(input_bytes) });
        let threads = step.threads.map_or(1, |threads| threads.count);
        let millis = span.end(Load { threads, input_bytes, peak_bytes, done_by }).as_millis() as u64;

        let finished = Finished::new(step, folder, output);
        let cost = |peak_bytes| Cost {
            action: step.action.to_owned(),
            file: step.subject.file.clone(),
            input_bytes,
            peak_bytes,
            millis,
        };
        if done_by.is_some() {
            // It says nothing of what the step takes here.
        } else if finished.status.success() {
            self.costs.note(&title, cost(peak_bytes), &self.cache);
        } else if finished.was_killed() {
            // It would have taken more than it got.
            self.costs.note(&title, cost(expected_peak().max(2 * peak_bytes)), &self.cache);
        }
        Ok(Attempt { finished, had_beside })
    }

    /// Does work that runs no program, and shows it in the trace as a step.
    pub fn time<T>(&self, action: &str, subject: &Subject, work: impl FnOnce() -> T) -> T {
        let span = self.trace.begin(action, &format!("{action} {subject}"));
        let result = work();
        span.end(Load::OF_OUR_OWN_WORK);
        result
    }

    /// Shows a decision in the trace.
    pub fn note(&self, action: &str, subject: &Subject, decision: &str) {
        let span = self.trace.begin(action, &format!("{action} {subject}: {decision}"));
        span.end(Load::OF_OUR_OWN_WORK);
    }

    /// How long the steps of the file with this label took in earlier builds, one after the other.
    pub fn earlier_millis(&self, label: &str) -> Option<u64> {
        self.costs.millis_of(label)
    }

    /// Starts no more steps, not even those that wait for memory, because the build has failed.
    pub fn abandon(&self) {
        self.gate.abandon();
    }

    /// Keeps a step's messages for a user who wants them all.
    pub fn transcribe(&self, step: &Step<'_>, log: &str) {
        if let Some(transcript) = &self.transcript {
            transcript.add(&step.title(), &step.program.readable(log, &step.subject.aliases));
        }
    }
}

impl Finished {
    fn new(step: &Step<'_>, folder: Workspace, output: Output) -> Self {
        // Some programs write their messages to standard output.
        let mut log = output.stderr;
        let mut printed = output.stdout;
        if !step.prints_result {
            log.append(&mut printed);
        }
        Self { folder, status: output.status, printed, log: String::from_utf8_lossy(&log).into_owned() }
    }

    /// The error of a step that did not succeed.
    pub fn failure(&self, step: &Step<'_>) -> Error {
        let what = format!("cannot {}", step.title());
        if self.was_killed() {
            return Error::new(format!(
                "{what}: the compiler was killed, most likely for lack of memory, although no other step ran beside it; \
                 free some memory or add swap, and build again, which resumes from the finished steps"
            ));
        }
        let errors = step.program.errors(&self.log, &step.subject.aliases);
        if errors.is_empty() {
            return Error::new(format!("{what}\nthe program ended with {}", self.status));
        }
        let is_about_the_machine = errors.contains("No space left") || errors.contains("died due to signal");
        let cause = if is_about_the_machine { Cause::Other } else { Cause::Rejected };
        Error::caused(cause, format!("{what}\n{errors}"))
    }

    fn was_killed(&self) -> bool {
        // A shell reports a killed child as 137, and a compiler's driver reports its own children in words.
        let by_status = self.status.code().is_none_or(|code| code == 137 || code == 9);
        let says_so = |line: &str| line == "Killed" || KILLED_CHILD.iter().any(|words| line.contains(words));
        !self.status.success() && (by_status || self.log.lines().any(says_so))
    }
}
