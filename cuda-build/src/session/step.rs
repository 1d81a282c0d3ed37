//! Running one tool, through the cache and the pool of jobs.

use super::{Log, Session, Workspace, jobs};
use crate::cache::{Digest, Key};
use crate::env;
use crate::error::{Cause, Error, Result, bail};
use crate::plan::ROOT_LINK;
use crate::toolkit::Tool;
use cuda_image::Arch;
use std::path::Path;
use std::process::Output;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// ptxas records the number in the cubin, where one digit is easy to make the same again.
const MAX_THREADS: usize = 8;

/// Fills a step's folder.
type Prepare<'a> = &'a dyn Fn(&Workspace) -> Result<()>;

/// What a step works on.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The file or bundle, for messages.
    pub label: &'a str,
    pub arch: Option<Arch>,
    /// Heavier subjects go first, so that the longest chain of steps does not start last.
    pub weight: u64,
    /// How many subjects like it reach each step at about the same time, and so share the threads.
    pub siblings: usize,
    /// What the plain names in a tool's output stand for.
    pub names: &'a [(String, String)],
}

impl std::fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label)?;
        self.arch.map_or(Ok(()), |arch| write!(f, " for {arch}"))
    }
}

/// One run of a tool, in a folder of its own.
pub struct Step<'a> {
    /// A verb, for messages and the timing report.
    pub action: &'static str,
    pub subject: Subject<'a>,
    pub tool: Tool,
    pub args: Vec<String>,
    /// The files to collect.
    pub outputs: &'a [&'a str],
    /// The start of an argument that takes a number of threads, and the fewest to give it.
    pub threads: Option<(&'static str, usize)>,
    /// The source, if the step goes through `CUDA_BUILD_LAUNCHER`.
    pub launch: Option<&'static str>,
    /// The name of its folder, where two runs must have the same one.
    pub folder: Option<String>,
    /// Whether standard output is its result, and so holds no messages.
    pub prints_result: bool,
}

/// What a step produced.
pub struct Outputs {
    pub files: Vec<Vec<u8>>,
    /// The tool's messages, with plain names for paths, so that they are the same in every checkout.
    pub log: String,
}

impl<'a> Step<'a> {
    pub fn new(action: &'static str, subject: Subject<'a>, tool: Tool, outputs: &'a [&'a str]) -> Self {
        Self {
            action,
            subject,
            tool,
            args: Vec::new(),
            outputs,
            threads: None,
            launch: None,
            folder: None,
            prints_result: false,
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Splits the step over two threads or more, unless the build is limited to one job.
    pub fn split(mut self, option: &'static str) -> Self {
        self.threads = (jobs::size() > 1).then_some((option, 2));
        self
    }

    /// What the tool said. nvcc uses standard error on Linux, and standard output with MSVC.
    fn messages(&self, output: &Output) -> String {
        let printed = if self.prints_result { &[][..] } else { &output.stdout };
        String::from_utf8_lossy(&[&output.stderr, printed].concat()).into_owned()
    }

    /// Its error, given the tool's output.
    pub fn failure(&self, output: &Output) -> Error {
        let raw = &self.messages(output);
        let what = format!("cannot {} {}", self.action, self.subject);
        // A shell reports a killed child as 137, and nvcc reports its own children in words.
        let by_signal = output.status.code().is_none_or(|code| code == 137 || code == 9);
        if by_signal || raw.lines().any(|line| line == "Killed" || line.contains("died due to signal 9")) {
            return Error::new(format!(
                "{what}: the compiler was killed, most likely for lack of memory; build with fewer jobs \
                 (`cargo build -j1`), which resumes from the finished steps"
            ));
        }
        let log = Log::new(raw, self.subject.names).errors();
        let is_diagnosis = !log.is_empty() && !log.contains("No space left") && !log.contains("died due to signal");
        let log = if log.is_empty() { format!("{:?} ended with {}", self.tool, output.status) } else { log };
        Error::caused(if is_diagnosis { Cause::Rejected } else { Cause::Other }, format!("{what}\n{log}"))
    }
}

impl Session {
    /// The key of a step whose input files have these digests.
    pub fn key(&self, step: &Step<'_>, inputs: &[Digest]) -> Digest {
        let key = Key::new("step").part(&self.toolkit.id).debug((step.tool, &step.args, step.outputs, step.threads));
        inputs.iter().fold(key, |key, input| key.digest(*input)).finish()
    }

    /// Runs the step on these files, unless the cache has its result.
    pub fn run(&self, step: &Step<'_>, inputs: &[(&str, &[u8])]) -> Result<Arc<Outputs>> {
        let digests: Vec<_> = inputs.iter().map(|(_, bytes)| blake3::hash(bytes)).collect();
        self.cached(step, self.key(step, &digests), || {
            self.produce(step, |folder| inputs.iter().try_for_each(|(name, bytes)| folder.write(name, bytes)))
        })
    }

    /// The step's result under `key`, which is computed at most once, and only if the cache lacks it.
    pub fn cached(
        &self,
        step: &Step<'_>,
        key: Digest,
        compute: impl FnOnce() -> Result<Outputs>,
    ) -> Result<Arc<Outputs>> {
        self.memoised(key, compute).inspect(|outputs| self.transcribe(step.action, step.subject, &outputs.log))
    }

    /// Like [`cached`](Self::cached), for work that runs no tool.
    pub fn memoised(&self, key: Digest, compute: impl FnOnce() -> Result<Outputs>) -> Result<Arc<Outputs>> {
        self.steps.get(key, || match self.stored(key) {
            Some(outputs) => Ok(Arc::new(outputs)),
            None => compute().inspect(|outputs| self.store(key, outputs)).map(Arc::new),
        })
    }

    pub fn stored(&self, key: Digest) -> Option<Outputs> {
        let mut files = self.cache.get(key)?;
        Some(Outputs { log: String::from_utf8(files.pop()?).ok()?, files })
    }

    pub fn store(&self, key: Digest, outputs: &Outputs) {
        let parts: Vec<_> = outputs.files.iter().map(Vec::as_slice).chain([outputs.log.as_bytes()]).collect();
        self.cache.put(key, &parts);
    }

    /// Runs the step in a folder that `prepare` fills, and collects its files.
    pub fn produce(&self, step: &Step<'_>, prepare: impl Fn(&Workspace) -> Result<()>) -> Result<Outputs> {
        let launched = self.launcher.as_ref().zip(step.launch).filter(|(launcher, _)| !launcher.has_failed());
        let Some((launcher, source)) = launched else { return self.collect(step, None, &prepare) };
        let pinned = |folder: &Workspace| prepare(folder).and_then(|()| launcher.pin(folder, source));
        // Only a run without the launcher tells its faults from those of the source.
        self.collect(step, Some(&launcher.program), &pinned)
            .or_else(|error| self.collect(step, None, &prepare).inspect(|_| launcher.give_up(&error)))
    }

    fn collect(&self, step: &Step<'_>, launcher: Option<&Path>, prepare: Prepare<'_>) -> Result<Outputs> {
        let (folder, output) = self.execute(step, launcher, prepare)?;
        if !output.status.success() {
            return Err(step.failure(&output));
        }
        let files = step.outputs.iter().map(|name| folder.read(name)).collect::<Result<Vec<_>>>()?;
        // Some of the tools do not notice a failed write. What they wrote must not reach the cache.
        if folder.write("room", &[0; 1 << 16]).is_err() {
            bail!(
                "cannot {} {}: the disk of {} is full; free some space",
                step.action,
                step.subject,
                folder.path().display()
            );
        }
        Ok(Outputs { files, log: step.messages(&output) })
    }

    /// Runs the step, whether or not it succeeds.
    pub fn execute(
        &self,
        step: &Step<'_>,
        launcher: Option<&Path>,
        prepare: Prepare<'_>,
    ) -> Result<(Workspace, Output)> {
        let share = MAX_THREADS.min(jobs::size() / step.subject.siblings.max(1));
        let threads = step.threads.map_or(1..=1, |(_, least)| least..=share.max(least));
        self.job(step.action, step.subject, threads, |threads| {
            let folder = step.folder.as_ref().map_or_else(|| self.scratch.folder(), |name| self.scratch.named(name))?;
            prepare(&folder)?;
            if step.args.iter().any(|arg| arg.contains(ROOT_LINK)) {
                folder.link(ROOT_LINK, &env::crate_root())?;
            }
            let mut command = self.toolkit.command(step.tool, folder.path(), launcher);
            command.args(&step.args).args(step.threads.map(|(option, _)| format!("{option}{threads}")));
            let output = command.output().map_err(Error::io("run", command.get_program().as_ref()))?;
            Ok((folder, output))
        })
    }

    /// Does `work` as one of Cargo's jobs, and times it.
    pub fn job<T>(
        &self,
        action: &'static str,
        subject: Subject<'_>,
        threads: std::ops::RangeInclusive<usize>,
        work: impl FnOnce(usize) -> Result<T>,
    ) -> Result<T> {
        let permit = jobs::acquire(subject.weight, threads);
        if self.failed.load(Ordering::Relaxed) {
            return Err(Error::caused(Cause::Cancelled, format!("did not {action} {subject}, as another step failed")));
        }
        self.report.time(action, &subject.to_string(), permit.threads, || work(permit.threads))
    }
}
