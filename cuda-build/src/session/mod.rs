//! What all the steps of one `compile` call share.

mod diagnostics;
mod jobs;
mod launcher;
mod report;
mod scratch;
mod step;
pub mod terminal;
mod transcript;

pub use diagnostics::Log;
pub use scratch::{Scratch, Workspace};
pub use step::{Outputs, Step, Subject};

use crate::cache::{Cache, Digest};
use crate::error::{Cause, Error, Result, bail};
use crate::plan::Flags;
use crate::preprocess::Files;
use crate::toolkit::{Nvcc, Toolkit};
use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::SystemTime;

pub struct Session {
    /// A time before any file was read for it.
    pub start: SystemTime,
    pub toolkit: Toolkit,
    pub cache: Cache,
    pub files: Files,
    pub scratch: Scratch,
    pub launcher: Option<launcher::Launcher>,
    /// The lists of files that Cargo has been told of.
    pub watched: Memo<Digest, Result<()>>,
    report: report::Report,
    transcript: Option<transcript::Transcript>,
    steps: Memo<Digest, Result<Arc<Outputs>>>,
    failed: AtomicBool,
}

impl Session {
    /// `flags` has those of every input, and is not empty.
    pub fn open(nvcc: &Nvcc, flags: &[&Flags], out_dir: &Path) -> Result<Self> {
        let mut choices = flags.iter().copied().filter(|flags| flags.host_compiler.is_some()).peekable();
        let chosen = choices.peek().copied().unwrap_or(flags[0]);
        if choices.any(|flags| flags.host_compiler != chosen.host_compiler) {
            bail!("the inputs name different host compilers with -ccbin; use one, or build them in separate calls");
        }
        let mut named_files: Vec<_> = flags.iter().flat_map(|flags| &flags.named.files).map(PathBuf::as_path).collect();
        named_files.sort();
        named_files.dedup();

        let cache = Cache::open(out_dir)?;
        let scratch = Scratch::new(out_dir)?;
        Ok(Self {
            start: SystemTime::now(),
            launcher: launcher::Launcher::find(nvcc)?,
            toolkit: Toolkit::open(nvcc, chosen, &named_files, &cache, &scratch)?,
            cache,
            files: Files::default(),
            scratch,
            report: report::Report::start(out_dir),
            transcript: flags.iter().any(|flags| flags.is_verbose()).then(|| transcript::Transcript::start(out_dir)),
            watched: Memo::default(),
            steps: Memo::default(),
            failed: AtomicBool::new(false),
        })
    }

    /// Whether the user wants every step's output, so that none may be passed over.
    pub fn is_verbose(&self) -> bool {
        self.transcript.is_some()
    }

    /// Keeps a step's output for a user who wants it.
    pub fn transcribe(&self, action: &str, subject: Subject<'_>, log: &str) {
        self.transcript.iter().for_each(|transcript| transcript.add(action, subject, log));
    }

    /// Runs `work` on every item at once. The threads mostly wait: the pool of jobs limits the real work.
    ///
    /// After a failure, steps that have not started are cancelled. The first item's error is returned.
    pub fn parallel<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.each_index(slots.len(), &|index| {
            let (item, result) = &mut *lock(&slots[index]);
            *result = item.take().map(&work).transpose()?;
            Ok(())
        })?;
        Ok(slots.iter().filter_map(|slot| lock(slot).1.take()).collect())
    }

    /// Not generic, because each copy of the code that starts threads is slow to compile.
    fn each_index(&self, count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let run = |index| work(index).inspect_err(|_| self.failed.store(true, Ordering::Relaxed));
        let mut errors = Vec::new();
        thread::scope(|scope| {
            let spawn = |index| thread::Builder::new().spawn_scoped(scope, move || run(index));
            for thread in Vec::from_iter((0..count).map(spawn)) {
                errors.extend(match thread {
                    Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).err(),
                    Err(error) => {
                        Some(Error::new(format!("cannot start a thread: {error}; raise the limit on processes")))
                    }
                });
            }
        });
        errors.into_iter().min_by_key(|error| error.cause() == Cause::Cancelled).map_or(Ok(()), Err)
    }

    /// Like [`parallel`](Self::parallel), for two different things.
    pub fn both<A: Send, B: Send>(
        &self,
        a: impl Fn() -> Result<A> + Sync,
        b: impl Fn() -> Result<B> + Sync,
    ) -> Result<(A, B)> {
        let either = |is_first: bool| Ok((is_first.then(&a).transpose()?, (!is_first).then(&b).transpose()?));
        let (a, b): (Vec<_>, Vec<_>) = self.parallel([true, false], either)?.into_iter().unzip();
        Ok(a.into_iter().flatten().zip(b.into_iter().flatten()).next().expect("each ran once"))
    }
}

/// Computes each key's value once, while other threads that want it wait.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_init(compute).clone()
    }
}

/// A panic ends the build anyway, so poisoning has nothing to protect.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
