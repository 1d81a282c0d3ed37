//! The pool of jobs: Cargo's jobserver, handed out by priority.

use super::lock;
use crate::env;
use jobserver::{Acquired, Client, HelperThread};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a step that needs two tokens waits for other crates to give one up, when none of ours is running. Two build
/// scripts could otherwise wait for each other for ever.
const PATIENCE: Duration = Duration::from_secs(10);

/// A job token. `None` is one that this process owns from the start.
type Token = Option<Acquired>;

#[derive(Default)]
struct State {
    free: Vec<Token>,
    /// Largest first, then by arrival.
    waiting: BTreeSet<(Reverse<u64>, u64)>,
    /// The tokens that the waiting steps could use.
    wanted: usize,
    /// Tokens asked of the jobserver that have not arrived.
    requested: usize,
    running: usize,
    tickets: u64,
}

struct Pool {
    state: Mutex<State>,
    changed: Condvar,
    helper: Option<HelperThread>,
    size: usize,
}

static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let size = env::unwatched("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or(cores).max(1);
    // SAFETY: Cargo hands the jobserver's descriptors to build scripts, and `true` has them checked to be pipes.
    let client: Option<Client> = unsafe { Client::from_env_ext(true) }.client.ok();
    let helper = client.and_then(|client| client.into_helper_thread(|token| POOL.arrive(token.ok())).ok());
    let owned = if helper.is_some() { 1 } else { size };
    let state = State { free: (0..owned).map(|_| None).collect(), ..State::default() };
    Pool { state: Mutex::new(state), changed: Condvar::new(), helper, size }
});

/// The most jobs that can ever run at once.
pub fn size() -> usize {
    POOL.size
}

/// Waits for the turn of a step of this `weight`, then takes the least of `threads` and as many more as are spare.
pub fn acquire(weight: u64, threads: RangeInclusive<usize>) -> Permit {
    let (least, most) = threads.into_inner();
    let mut state = lock(&POOL.state);
    state.tickets += 1;
    let place = (Reverse(weight), state.tickets);
    state.waiting.insert(place);
    state.wanted += most;
    let mut idle_since = Instant::now();
    loop {
        POOL.request(&mut state);
        if state.running > 0 {
            idle_since = Instant::now();
        }
        // Spare tokens take a moment to arrive.
        let waited = idle_since.elapsed();
        let settled = state.free.len() >= most || state.requested == 0 || waited > Duration::from_millis(20);
        let enough = state.free.len() >= least && (settled || state.running > 0) || waited > PATIENCE;
        let is_next = state.waiting.first() == Some(&place);
        if is_next && enough && !state.free.is_empty() {
            break;
        }
        let timeout = if is_next { Duration::from_millis(25) } else { PATIENCE };
        state = POOL.changed.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0;
    }
    state.waiting.remove(&place);
    state.wanted -= most;
    state.running += 1;
    let spare = state.free.len().saturating_sub(state.waiting.len());
    let count = spare.clamp(least, most).min(state.free.len());
    let tokens: Vec<_> = state.free.drain(..count).collect();
    POOL.settle(&mut state);
    Permit { threads: count.max(least), tokens }
}

impl Pool {
    fn request(&self, state: &mut State) {
        let Some(helper) = &self.helper else { return };
        while state.free.len() + state.requested < state.wanted.min(self.size) {
            helper.request_token();
            state.requested += 1;
        }
    }

    fn arrive(&self, token: Option<Acquired>) {
        let mut state = lock(&self.state);
        // After an error the request stays counted, so a broken jobserver is not asked for ever.
        if let Some(token) = token {
            state.requested -= 1;
            state.free.push(Some(token));
        }
        self.settle(&mut state);
    }

    /// Gives Cargo back the tokens that no step waits for.
    fn settle(&self, state: &mut State) {
        state.free.sort_by_key(Option::is_some);
        let owned = state.free.iter().filter(|token| token.is_none()).count();
        state.free.truncate(state.wanted.max(owned));
        self.changed.notify_all();
    }
}

/// The right to run one step on this many threads.
pub struct Permit {
    pub threads: usize,
    tokens: Vec<Token>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = lock(&POOL.state);
        state.running -= 1;
        state.free.append(&mut self.tokens);
        POOL.settle(&mut state);
    }
}
