//! Has a compiler cache, such as sccache, run the compilers of a step. That may share their results, or send them to a farm.
//!
//! Nothing that goes wrong with it fails a build. The step is then run by nvcc alone, and one line says so.

mod commands;
mod farm;
mod replay;
pub mod sccache;

use super::find::Nvcc;
use super::opened::Toolkit;
use crate::base::error::{Cause, Error, Result};
use crate::base::sync::lock;
use crate::base::{cargo, env};
use crate::runner::{Machine, Runner, Step, Subject, Threads, Workspace, terminal};
use commands::DryRun;
use farm::Farm;
use replay::Replay;
use sccache::{Distribution, Silence, Statistics};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

pub const VARIABLE: &str = "CUDA_BUILD_LAUNCHER";
const RUST_VARIABLE: &str = "RUSTC_WRAPPER";

/// sccache's keys cover the number of threads, so it cannot follow how busy the machine is.
const THREADS: usize = 4;
/// One failure can be a server's lack of memory. After so many, the launcher is left out.
const MOST_FAILURES: usize = 3;
/// How the front end and ptxas end a list of the source's own errors.
const REJECTIONS: [&str; 2] = ["detected in the compilation of", "Ptx assembly aborted due to errors"];

pub struct Launcher {
    pub program: PathBuf,
    /// The variable that names it.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only `cargo fatbin doctor` shows it"))]
    pub origin: &'static str,
    remote_jobs: Option<usize>,

    failures: AtomicUsize,
}

/// All of a build script's products share it. A build that our own cache serves never starts it.
static SESSION: OnceLock<Session> = OnceLock::new();

struct Session {
    /// Whether sccache's server runs.
    is_usable: bool,
    farm: Option<Farm>,
    /// What sccache had done before the work that is still to be reported.
    reported: Mutex<Option<Statistics>>,
}

impl Launcher {
    /// The one that `CUDA_BUILD_LAUNCHER` names, the one that stands before nvcc in its setting, or the sccache that runs rustc.
    pub fn find(nvcc: &Nvcc) -> Result<Option<Self>> {
        let of_rust = env::unwatched(RUST_VARIABLE)
            .filter(|name| Path::new(name).file_stem().is_some_and(|stem| stem == "sccache"));
        // None is watched: a launcher does not change the result.
        let settings =
            [(env::unwatched(VARIABLE), VARIABLE), (nvcc.launcher.clone(), nvcc.origin), (of_rust, RUST_VARIABLE)];
        let Some((name, origin)) = settings.into_iter().find_map(|(name, origin)| Some((name?, origin))) else {
            return Ok(None);
        };
        // Elsewhere, nvcc's commands are for another shell.
        if env::is_off(&name) || !cfg!(unix) {
            return Ok(None);
        }
        let error = format!("{origin} is `{name}`, which is not a program; install it, or unset it");
        let program = which::which(&name).map_err(|_| Error::new(error))?;
        let remote_jobs = farm::jobs_from_environment()?;
        Ok(Some(Self { program, origin, remote_jobs, failures: AtomicUsize::new(0) }))
    }

    /// The most steps that a farm with so many cores is given at once.
    #[cfg(feature = "cli")]
    pub fn jobs_for(&self, cores: usize) -> usize {
        Farm::new(cores, self.remote_jobs).most_jobs
    }

    /// Does the work of `nvcc`, which is the step's command without its threads.
    pub(super) fn run(
        &self,
        toolkit: &Toolkit,
        nvcc: &dyn Fn() -> Result<Command>,
        step: &Step<'_>,
        folder: &Workspace,
        machine: &mut Machine<'_>,
    ) -> Result<Output> {
        let alone = |machine: &mut Machine<'_>| machine.run(nvcc()?.args(step.threads.map(Threads::argument)));
        let Session { is_usable, farm, .. } = SESSION.get_or_init(|| self.start());
        if !is_usable || self.failures.load(Ordering::Relaxed) >= MOST_FAILURES {
            return alone(machine);
        }
        let mut asking = nvcc()?;
        asking
            .args(step.threads.map(|threads| Threads { count: THREADS, ..threads }.argument()))
            .args(["--dryrun", "--keep"]);
        let planned = asking.output().map_err(Error::io("run", &toolkit.nvcc.path))?;
        if !planned.status.success() {
            return alone(machine);
        }
        let replay = Replay {
            launcher: &self.program,
            farm: farm.as_ref(),
            toolkit,
            folder,
            dry_run: DryRun::parse(&String::from_utf8_lossy(&planned.stderr)),
            environment: asking
                .get_envs()
                .map(|(name, value)| (name.to_owned(), value.map(ToOwned::to_owned)))
                .collect(),
            on_return: &|why| say(&format!("a step is compiled on this machine, because {why}")),
        };
        match replay.run(machine) {
            Ok(output)
                if output.status.success() && step.outputs.iter().all(|name| folder.path().join(name).exists()) =>
            {
                return Ok(without_sccaches_lines(output));
            }
            Ok(output) if is_rejection(&output) => return Ok(without_sccaches_lines(output)),
            Err(error) if error.cause() == Cause::Abandoned => return Err(error),
            _ => {}
        }
        // Only a run without the launcher tells its faults from those of the source.
        let output = alone(machine)?;
        machine.note_done_here();
        if output.status.success() {
            self.failures.fetch_add(1, Ordering::Relaxed);
            say(&format!(
                "{} failed where nvcc alone works, so some steps run without it; see `cargo fatbin doctor`",
                self.program.display()
            ));
        }
        Ok(output)
    }

    fn start(&self) -> Session {
        let name = self.program.display();
        let mut farm = None;
        match sccache::distribution(&self.program) {
            Ok(Distribution::SchedulerStatus(_, servers)) if servers.num_cpus > 0 => {
                farm = Some(Farm::new(servers.num_cpus, self.remote_jobs))
            }
            Ok(Distribution::SchedulerStatus(..)) => {
                say("the steps are compiled on this machine, because sccache's farm has no server")
            }
            Ok(Distribution::NotConnected(..)) => {
                say("the steps are compiled on this machine, because sccache cannot reach its scheduler")
            }
            Ok(Distribution::Disabled(_)) | Err(Silence::NotUnderstood) => {}
            Err(Silence::Failed) => {
                say(&format!(
                    "this build goes on without {name}, whose server does not start; its store may be down, and `sccache --start-server` says why"
                ));
                return Session { is_usable: false, farm, reported: Mutex::new(None) };
            }
        }
        let program = self.program.clone();
        let _ = std::thread::Builder::new().spawn(move || sccache::keep_awake(&program));
        let at_start = sccache::report(&self.program).ok().map(|report| report.stats);
        Session { is_usable: true, farm, reported: Mutex::new(at_start) }
    }

    /// Puts in the trace what sccache has done during the build, which it does not tell of a single step.
    pub(super) fn report(&self, runner: &Runner) {
        let Some(mut reported) = SESSION.get().map(|session| lock(&session.reported)) else { return };
        let Some(before) = reported.as_mut() else { return };
        let Ok(sccache::Report { stats: now, .. }) = sccache::report(&self.program) else { return };
        let since = |count: fn(&Statistics) -> u64| count(&now).saturating_sub(count(before));
        let (hits, misses) = (since(|all| all.cache_hits.total()), since(|all| all.cache_misses.total()));
        let mut counts = format!("{hits} hits, {misses} misses");
        for (server, count) in &now.dist_compiles {
            counts +=
                &format!(", {} on {server}", count.saturating_sub(*before.dist_compiles.get(server).unwrap_or(&0)));
        }
        if hits + misses > 0 {
            runner.note("count", &Subject::new("the compiles of sccache"), &counts);
        }
        if since(Statistics::store_errors) > 0 {
            say("some steps were compiled and not shared, because sccache could not use its store");
        }
        *before = now;
    }
}

/// Cargo hides the warnings of a dependency, so the terminal gets the line too.
fn say(line: &str) {
    if cargo::is_new(&format!("launcher {line}")) {
        terminal::show("CUDA", line);
        cargo::warn(line);
    }
}

fn is_rejection(output: &Output) -> bool {
    let log = String::from_utf8_lossy(&output.stderr);
    !output.status.success()
        && REJECTIONS.iter().any(|words| log.contains(words))
        && !log.to_lowercase().contains("memory allocation")
}

fn without_sccaches_lines(output: Output) -> Output {
    let log = String::from_utf8_lossy(&output.stderr);
    let stderr = String::from_iter(log.split_inclusive('\n').filter(|line| !line.starts_with("sccache: "))).into();
    Output { stderr, ..output }
}

/// Reads a dry run, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(printed: &str) {
    let dry_run = DryRun::parse(printed);
    for compile in dry_run.lines.iter().filter_map(|line| dry_run.compile_in(line)) {
        assert!(!compile.args[compile.input].starts_with('-') && compile.c_outputs().count() < compile.args.len());
    }
}
