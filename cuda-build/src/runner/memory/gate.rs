//! Holds a step back until its memory fits beside that of the steps that are running.
//!
//! Steps pass in the order in which they came, which is the scheduler's. One always passes when none is running, however
//! much it needs. All the builds of one process share the room.

use super::available::free_bytes;
use crate::base::error::{Cause, Error, Result};
use crate::base::sync::lock;
use crate::base::{env, size};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

const VARIABLE: &str = "CUDA_BUILD_MEMORY";

static ROOM: Mutex<Room> =
    Mutex::new(Room { free_for_steps: 0, arrivals: 0, waiting: BTreeSet::new(), running: BTreeMap::new() });
static CHANGE: Condvar = Condvar::new();

/// What a step asks for.
#[derive(Clone, Copy)]
pub struct Need {
    pub bytes: u64,
    /// The most steps that may run beside it.
    pub most_beside: usize,
}

/// The steps are known by their number of arrival.
struct Room {
    /// What was free when no step was running, or the most that has been free since.
    free_for_steps: u64,
    arrivals: u64,
    waiting: BTreeSet<u64>,
    running: BTreeMap<u64, Running>,
}

struct Running {
    need: Need,
    /// The most steps that have run beside it so far.
    had_beside: usize,
}

pub struct Gate {
    /// The user's limit, which holds in the place of what is free.
    limit: Option<u64>,
    is_abandoned: AtomicBool,
}

/// A step's share of the room. Dropping it gives it back.
pub struct Admission {
    arrival: u64,
}

impl Gate {
    pub fn new() -> Result<Self> {
        // Not watched: it does not change the result.
        let limit = env::unwatched(VARIABLE).map(|text| size::of_variable(VARIABLE, &text)).transpose()?;
        Ok(Self { limit, is_abandoned: AtomicBool::new(false) })
    }

    /// Waits for the step's turn. `need` is asked anew whenever a step has ended, since that may have taught something.
    pub fn admit(&self, need: impl Fn() -> Need) -> Result<Admission> {
        let mut room = lock(&ROOM);
        room.arrivals += 1;
        let admission = Admission { arrival: room.arrivals };
        room.waiting.insert(admission.arrival);
        while !self.is_abandoned.load(Ordering::Relaxed) {
            if room.waiting.first() == Some(&admission.arrival) {
                let need = need();
                if room.has_space_for(need, self.limit) {
                    room.start(admission.arrival, need);
                    CHANGE.notify_all();
                    return Ok(admission);
                }
            }
            room = CHANGE.wait(room).unwrap_or_else(PoisonError::into_inner);
        }
        // Dropping the admission takes the lock.
        drop(room);
        self.check_not_abandoned().map(|()| admission)
    }

    pub fn check_not_abandoned(&self) -> Result<()> {
        match self.is_abandoned.load(Ordering::Relaxed) {
            true => Err(Error::caused(Cause::Abandoned, "the step was not started, because the build has failed")),
            false => Ok(()),
        }
    }

    /// Turns away the steps that wait, and all later ones.
    pub fn abandon(&self) {
        let _room = lock(&ROOM);
        self.is_abandoned.store(true, Ordering::Relaxed);
        CHANGE.notify_all();
    }
}

impl Room {
    fn has_space_for(&mut self, need: Need, limit: Option<u64>) -> bool {
        let free_now = limit.or_else(free_bytes).unwrap_or(u64::MAX);
        if self.running.is_empty() {
            self.free_for_steps = free_now;
            return true;
        }
        self.free_for_steps = self.free_for_steps.max(free_now);
        let needs = || self.running.values().map(|running| running.need).chain([need]);
        let tolerate_each_other = needs().all(|need| self.running.len() <= need.most_beside);
        let expected = needs().map(|need| need.bytes).fold(0, u64::saturating_add);
        // What is free now also shows other programs, and steps that have outgrown what was expected of them.
        tolerate_each_other && expected <= self.free_for_steps && need.bytes <= free_now
    }

    fn start(&mut self, arrival: u64, need: Need) {
        self.waiting.remove(&arrival);
        let beside = self.running.len();
        self.running.insert(arrival, Running { need, had_beside: 0 });
        for running in self.running.values_mut() {
            running.had_beside = running.had_beside.max(beside);
        }
    }
}

impl Admission {
    /// The most steps that have run beside this one so far.
    pub fn had_beside(&self) -> usize {
        lock(&ROOM).running.get(&self.arrival).map_or(0, |running| running.had_beside)
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let mut room = lock(&ROOM);
        room.waiting.remove(&self.arrival);
        room.running.remove(&self.arrival);
        CHANGE.notify_all();
    }
}
