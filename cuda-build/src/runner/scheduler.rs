//! Decides which job starts next, and runs it on a thread.
//!
//! A pipeline is `async` code that [spawns](Scheduler::spawn) jobs and awaits their results. It runs on the caller's thread
//! and does no work of its own. A job is an ordinary blocking function that never waits for a job to start. It holds a token while it
//! works, so no more run than Cargo's `-j`. It can give that up through its [`seat`] while another machine works for it.

use super::demand::{Demand, Running};
use super::job::{Job, JobState};
use super::seat::{self, Placeholder};
use super::tokens::{self, Gathering, Token, Tokens};
use crate::base::error::{Cause, Error, Result};
use crate::base::sync::lock;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

/// In a build script, which is not optimised, the demangler needs more than a thread's usual 2 MiB for a type at the limit of depth.
const STACK_BYTES: usize = 16 << 20;
/// How long the first job waits for tokens that it could use but does not need. They take a moment to arrive.
const SETTLING: Duration = Duration::from_millis(20);
/// How long a job that needs two tokens waits for other crates to give one up, when none of ours is running. Two build
/// scripts could otherwise wait for each other for ever.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often to look again when nothing has happened, for those two times and for a token of another thread's build.
const TICK: Duration = Duration::from_millis(25);

/// A job's position in the queue: by priority, and then in the order of arrival.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    priority: Reverse<u64>,
    arrival: usize,
}

struct WaitingJob<'env> {
    demand: Demand,
    /// It takes the number of threads that it may use.
    work: Box<dyn FnOnce(usize) + Send + 'env>,
}

enum Event {
    TokenArrived(Token),
    CoresFreed { demand: Demand, threads: usize, tokens: Vec<Token> },
    CoreWanted(Placeholder),
    JobEnded(thread::Result<()>),
}

/// What a job has been given. Dropping it gives it back.
struct Cores {
    demand: Demand,
    threads: usize,
    tokens: Vec<Token>,
    events: Sender<Event>,
}

impl Drop for Cores {
    fn drop(&mut self) {
        let (demand, threads, tokens) = (self.demand, self.threads, std::mem::take(&mut self.tokens));
        // Nobody listens once the pipeline has ended.
        let _ = self.events.send(Event::CoresFreed { demand, threads, tokens });
    }
}

/// Empties the queue when it is dropped, so that no job waits for a core after the pipeline has ended.
struct Closing<'s, 'env>(&'s Scheduler<'env>);

impl Drop for Closing<'_, '_> {
    fn drop(&mut self) {
        self.0.queue.take();
    }
}

/// Jobs may borrow whatever outlives `'env`.
#[derive(Default)]
pub struct Scheduler<'env> {
    queue: RefCell<BTreeMap<Turn, WaitingJob<'env>>>,
    arrivals: Cell<usize>,
    /// The most jobs at once, if the user asks for fewer than there are tokens.
    most_jobs: Option<usize>,
    /// The errors of the jobs that had to succeed, each with its job's place in the order of arrival.
    failures: Arc<Mutex<Vec<(usize, Error)>>>,
}

/// What the machine is doing for us.
struct Load {
    tokens: Tokens,
    /// Held while the first job of the queue needs several tokens.
    gathering: Option<Gathering>,
    running: Running,
    /// When the last running job ended.
    idle_since: Instant,
}

impl<'env> Scheduler<'env> {
    pub fn new(most_jobs: Option<usize>) -> Self {
        Self { most_jobs, ..Self::default() }
    }

    /// Queues `work`, which gets the number of threads that it may use.
    pub fn spawn<T: Send + Sync + 'env>(
        &self,
        demand: Demand,
        work: impl FnOnce(usize) -> Result<T> + Send + 'env,
    ) -> Job<T> {
        let arrival = self.arrivals.get();
        let state = Arc::new(JobState { result: OnceLock::new(), may_fail: AtomicBool::new(false) });
        let job = Job { state: state.clone() };
        let failures = self.failures.clone();
        let work = Box::new(move |threads| {
            if let Err(error) = state.result.get_or_init(|| work(threads))
                && !state.may_fail.load(Ordering::Relaxed)
                && error.cause() != Cause::Abandoned
            {
                lock(&failures).push((arrival, error.clone()));
            }
        });
        self.enqueue(WaitingJob { demand, work });
        job
    }

    fn enqueue(&self, job: WaitingJob<'env>) {
        let turn =
            Turn { priority: Reverse(job.demand.priority), arrival: self.arrivals.replace(self.arrivals.get() + 1) };
        self.queue.borrow_mut().insert(turn, job);
    }

    /// Runs jobs until `pipeline` has its result. Jobs that are running then are left to end, and no others start.
    ///
    /// If several fail, the error is that of the first to be spawned, so that it does not depend on which was quickest.
    pub fn run<T>(&self, pipeline: impl Future<Output = Result<T>>) -> Result<T> {
        let mut pipeline = pin!(pipeline);
        let mut result = None;
        self.run_until(&mut || {
            if let Poll::Ready(ready) = pipeline.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                result = Some(ready);
            }
            result.is_some()
        })?;
        let result = result.expect("the loop ends only when the pipeline is ready");
        let failures = lock(&self.failures);
        let first = failures.iter().min_by_key(|(arrival, _)| *arrival);
        result.map_err(|error| first.map_or(error, |(_, first)| first.clone()))
    }

    /// `advance` lets the pipeline take the results so far, and says whether it has ended.
    fn run_until(&self, advance: &mut dyn FnMut() -> bool) -> Result<()> {
        thread::scope(|scope| {
            // These end before the scope waits for the jobs that still run, so that no token stays idle meanwhile.
            let _closing = Closing(self);
            let (sender, events) = mpsc::channel();
            let for_tokens = sender.clone();
            let tokens = Tokens::new(move |token| drop(for_tokens.send(Event::TokenArrived(token))));
            let mut load = Load { tokens, gathering: None, running: Running::default(), idle_since: Instant::now() };

            let mut has_news = true;
            while !(has_news && advance()) {
                self.adjust_tokens(&mut load);
                while let Some(threads) = self.threads_for_next(&load) {
                    self.start_next(threads, &mut load, scope, sender.clone())?;
                }
                self.adjust_tokens(&mut load);

                has_news = false;
                for event in events.recv_timeout(TICK).into_iter().chain(events.try_iter()) {
                    has_news |= matches!(event, Event::JobEnded(_));
                    self.note(event, &mut load);
                }
            }
            Ok(())
        })
    }

    /// Gets the tokens that the queue can use, and gives back the others.
    fn adjust_tokens(&self, load: &mut Load) {
        let queue = self.queue.borrow();
        let needs_several = queue.values().next().is_some_and(|first| first.demand.least_threads > 1);
        load.gathering = if needs_several { load.gathering.take().or_else(Gathering::begin) } else { None };

        let waits_for_another_build = needs_several && load.gathering.is_none();
        let usable = queue.values().take(self.vacancies(load)).map(|job| job.demand.most_threads).sum();
        load.tokens.adjust_to(if waits_for_another_build { 0 } else { usable });
    }

    /// How many more jobs may run, as far as their number goes.
    fn vacancies(&self, load: &Load) -> usize {
        self.most_jobs.map_or(tokens::limit(), |most| most.saturating_sub(load.running.jobs))
    }

    /// The number of threads to start the first job of the queue on, if it is to start now.
    ///
    /// This is the only place that decides what starts. No job overtakes the first, which would starve a large one.
    fn threads_for_next(&self, load: &Load) -> Option<usize> {
        let queue = self.queue.borrow();
        let Demand { least_threads, most_threads, .. } = queue.values().next()?.demand;
        let free = load.tokens.free.len();
        let is_busy = load.running.jobs > 0;
        let idle_for = if is_busy { Duration::ZERO } else { load.idle_since.elapsed() };

        let expects_more = free < most_threads && load.tokens.requested > 0 && !is_busy && idle_for < SETTLING;
        let has_enough = free >= least_threads || (free > 0 && idle_for > PATIENCE);
        if expects_more || !has_enough || self.vacancies(load) == 0 {
            return None;
        }
        let spare = free.saturating_sub(queue.len() - 1);
        let share = load.running.share_of(tokens::limit(), queue.len());
        Some(spare.min(share).clamp(least_threads, most_threads))
    }

    fn start_next<'scope>(
        &self,
        threads: usize,
        load: &mut Load,
        scope: &'scope Scope<'scope, '_>,
        events: Sender<Event>,
    ) -> Result<()>
    where
        'env: 'scope,
    {
        let Some((_, WaitingJob { demand, work })) = self.queue.borrow_mut().pop_first() else { return Ok(()) };
        let available = threads.min(load.tokens.free.len());
        let tokens = load.tokens.free.drain(..available).collect();
        let run = move || {
            let cores = Box::new(Cores { demand, threads, tokens, events: events.clone() });
            let for_asking = events.clone();
            let ask = Box::new(move |placeholder| _ = for_asking.send(Event::CoreWanted(placeholder)));
            // The cores are freed last, so that the jobs which follow this one are in the queue by then.
            let (outcome, _cores) =
                seat::occupy(cores, ask, || panic::catch_unwind(AssertUnwindSafe(|| work(threads))));
            let _ = events.send(Event::JobEnded(outcome));
        };
        let cannot_start = |error| Error::new(format!("cannot start a thread: {error}; raise the limit on processes"));
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).map_err(cannot_start)?;
        load.running.add(demand, threads);
        Ok(())
    }

    fn note(&self, event: Event, load: &mut Load) {
        match event {
            Event::TokenArrived(token) => load.tokens.receive(token),
            Event::CoresFreed { demand, threads, tokens } => {
                load.tokens.free.extend(tokens);
                load.running.remove(demand, threads);
                load.idle_since = Instant::now();
            }
            Event::CoreWanted(placeholder) => {
                self.enqueue(WaitingJob { demand: Demand::one_thread(u64::MAX), work: Box::new(|_| placeholder()) });
            }
            Event::JobEnded(Err(payload)) => panic::resume_unwind(payload),
            Event::JobEnded(Ok(())) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runner::job::all;
    use std::sync::atomic::AtomicUsize;

    #[test]
    fn thousands_of_jobs_share_a_bounded_number_of_threads() {
        let running = AtomicUsize::new(0);
        let scheduler = Scheduler::default();
        let jobs = (0..2000).map(|_| {
            scheduler.spawn(Demand::one_thread(0), |_| {
                let at_once = running.fetch_add(1, Ordering::SeqCst) + 1;
                thread::yield_now();
                running.fetch_sub(1, Ordering::SeqCst);
                Ok(at_once)
            })
        });
        let counts = scheduler.run(all(jobs)).unwrap();
        assert_eq!(counts.len(), 2000);
        assert!(counts.into_iter().max() <= Some(tokens::limit()));
    }

    #[test]
    fn jobs_that_have_left_their_seats_wait_together_and_return_in_turn() {
        let count = 4 * tokens::limit();
        let (all_away, seated) = (std::sync::Barrier::new(count), AtomicUsize::new(0));
        let scheduler = Scheduler::default();
        let work = |_| {
            seat::leave();
            all_away.wait();
            seat::take();
            let at_once = seated.fetch_add(1, Ordering::SeqCst) + 1;
            thread::sleep(Duration::from_millis(5));
            seated.fetch_sub(1, Ordering::SeqCst);
            Ok(at_once)
        };
        let counts = scheduler.run(all((0..count).map(|_| scheduler.spawn(Demand::one_thread(0), work)))).unwrap();
        assert!(counts.into_iter().max() <= Some(tokens::limit()));
    }

    #[test]
    fn the_highest_priority_starts_first_and_a_failure_stops_the_rest() {
        let started = AtomicUsize::new(0);
        let scheduler = Scheduler::default();
        let slow = |_| {
            started.fetch_add(1, Ordering::SeqCst);
            thread::sleep(Duration::from_millis(50));
            Ok(())
        };
        let mut jobs: Vec<_> =
            (0..10 * tokens::limit()).map(|_| scheduler.spawn(Demand::one_thread(1), slow)).collect();
        jobs.push(scheduler.spawn(Demand::one_thread(2), |_| Err(Error::new("it failed"))));
        assert_eq!(scheduler.run(all(jobs)).unwrap_err().to_string(), "it failed");
        assert!(started.load(Ordering::SeqCst) < 10 * tokens::limit());
    }

    #[test]
    fn the_error_is_that_of_the_first_job_that_had_to_succeed() {
        let scheduler = Scheduler::default();
        let fail = |message: &'static str, millis: u64| {
            scheduler.spawn(Demand::one_thread(0), move |_| {
                thread::sleep(Duration::from_millis(millis));
                Err::<(), _>(Error::new(message))
            })
        };
        let _optional = fail("optional", 0).may_fail();
        let jobs = [fail("slow", 200), fail("quick", 0)];
        assert_eq!(scheduler.run(all(jobs)).unwrap_err().to_string(), "slow");
    }

    #[test]
    fn builds_on_several_threads_take_turns_at_jobs_that_need_several_tokens() {
        let busy = AtomicUsize::new(0);
        let work = |threads| {
            let at_once = busy.fetch_add(threads, Ordering::SeqCst) + threads;
            thread::sleep(Duration::from_millis(20));
            busy.fetch_sub(threads, Ordering::SeqCst);
            Ok(at_once)
        };
        let build = || {
            let scheduler = Scheduler::default();
            // The first job leaves each build with one token.
            let first = scheduler.spawn(Demand::one_thread(1), work);
            let split = (0..3).map(|_| scheduler.spawn(Demand::several_threads(0, tokens::limit()), work));
            let counts = scheduler.run(all([first].into_iter().chain(split))).unwrap();
            assert!(counts.into_iter().max() <= Some(tokens::limit()));
        };
        thread::scope(|scope| {
            for _ in 0..tokens::limit() {
                scope.spawn(build);
            }
        });
    }
}
