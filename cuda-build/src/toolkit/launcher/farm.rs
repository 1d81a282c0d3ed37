//! Limits the steps that are with a build farm at once, and words why one has come back to this machine.

use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::sync::lock;
use crate::runner::local_jobs;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

const VARIABLE: &str = "CUDA_BUILD_REMOTE_JOBS";
/// sccache gives up on a server after this long.
const TIME_LIMIT: Duration = Duration::from_secs(1200);

pub struct Farm {
    cores: usize,
    pub most_jobs: usize,
    queue: Mutex<Queue>,
    change: Condvar,
}

#[derive(Default)]
struct Queue {
    arrived: usize,
    ended: usize,
    /// Those that have started, and that are not known to have come back.
    remote: usize,
}

/// The right to give sccache one step. Dropping it gives it back.
pub struct Slot<'a> {
    farm: &'a Farm,
    is_remote: bool,
}

/// The user's limit, if there is one.
pub fn jobs_from_environment() -> Result<Option<usize>> {
    // Not watched: it does not change the result.
    let Some(text) = env::unwatched(VARIABLE) else { return Ok(None) };
    let Ok(jobs @ 1..) = text.parse() else { bail!("{VARIABLE} is `{text}`; set it to a number from 1 up") };
    Ok(Some(jobs))
}

impl Farm {
    /// By default there is a step for each of this machine's cores too. sccache compiles here what the farm has no room for.
    pub fn new(cores: usize, most_jobs: Option<usize>) -> Self {
        Self {
            cores,
            most_jobs: most_jobs.unwrap_or(cores + local_jobs()),
            queue: Mutex::default(),
            change: Condvar::new(),
        }
    }

    /// Steps get their slots in the order in which they ask, which is the scheduler's.
    pub fn wait_for_slot(&self) -> Slot<'_> {
        let mut queue = lock(&self.queue);
        let turn = queue.arrived;
        queue.arrived += 1;
        let is_early = |queue: &mut Queue| turn >= queue.ended.saturating_add(self.most_jobs);
        self.change.wait_while(queue, is_early).unwrap_or_else(PoisonError::into_inner).remote += 1;
        Slot { farm: self, is_remote: true }
    }
}

impl Slot<'_> {
    /// Notes that sccache compiles the step here, `after` it was given it. It says why, unless the farm is full of our own steps.
    pub fn come_back(&mut self, after: Duration) -> Option<&'static str> {
        let mut queue = lock(&self.farm.queue);
        queue.remote -= usize::from(std::mem::take(&mut self.is_remote));
        if after >= TIME_LIMIT {
            Some("it has passed sccache's limit of 20 minutes on the farm; split its file, or give the farm fewer jobs")
        } else {
            (queue.remote < self.farm.cores)
                .then_some("a server of the farm has failed, or the farm is full; see `sccache --dist-status`")
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut queue = lock(&self.farm.queue);
        queue.ended += 1;
        queue.remote -= usize::from(self.is_remote);
        self.farm.change.notify_all();
    }
}

#[test]
fn only_a_step_that_a_farm_with_room_has_sent_back_is_explained() {
    let farm = Farm::new(1, Some(2));
    let [mut first, mut second] = [farm.wait_for_slot(), farm.wait_for_slot()];
    assert_eq!(second.come_back(Duration::ZERO), None);
    assert!(first.come_back(Duration::from_secs(9)).unwrap().contains("a server of the farm has failed"));
    drop(first);
    assert!(farm.wait_for_slot().come_back(TIME_LIMIT).unwrap().contains("20 minutes"));
}
