//! How many threads a job asks for, and its share of them beside the jobs that run.

use super::tokens;

/// The most threads for one job. A program may record their number in its output, where one digit is easy to normalise.
const MAX_THREADS: usize = 8;

/// What a job asks for.
#[derive(Clone, Copy)]
pub struct Demand {
    /// A higher one goes first, so that the longest chain of jobs does not start last.
    pub(super) priority: u64,
    pub(super) least_threads: usize,
    pub(super) most_threads: usize,
}

impl Demand {
    pub fn one_thread(priority: u64) -> Self {
        Self { priority, least_threads: 1, most_threads: 1 }
    }

    /// Two threads or more, unless the build is limited to one job. `sharers` such jobs come at about the same time.
    pub fn several_threads(priority: u64, sharers: usize) -> Self {
        let least_threads = tokens::limit().min(2);
        let share = tokens::limit() / sharers.max(1);
        Self { priority, least_threads, most_threads: share.clamp(least_threads, MAX_THREADS) }
    }

    /// As many threads as [`several_threads`](Self::several_threads), but only one while the machine is full.
    pub fn spare_threads(priority: u64, sharers: usize) -> Self {
        Self { least_threads: 1, ..Self::several_threads(priority, sharers) }
    }

    /// One thread, and a second if it is spare.
    pub fn with_helper(priority: u64) -> Self {
        Self { priority, least_threads: 1, most_threads: tokens::limit().min(2) }
    }

    fn is_split(self) -> bool {
        self.most_threads > 1
    }
}

/// The jobs that have started and not ended.
#[derive(Default)]
pub struct Running {
    pub jobs: usize,
    /// Those that cannot use a second thread. Such a job is usually a front end, which a split job follows.
    unsplit_jobs: usize,
    /// What the others were given.
    split_threads: usize,
}

impl Running {
    pub fn add(&mut self, demand: Demand, threads: usize) {
        self.jobs += 1;
        if demand.is_split() {
            self.split_threads += threads;
        } else {
            self.unsplit_jobs += 1;
        }
    }

    pub fn remove(&mut self, demand: Demand, threads: usize) {
        self.jobs -= 1;
        if demand.is_split() {
            self.split_threads -= threads;
        } else {
            self.unsplit_jobs -= 1;
        }
    }

    /// How many of the machine's `limit` threads are due to one of the `waiting` jobs.
    ///
    /// Much of a split job runs on one thread, so an equal share is kept for whatever follows each unsplit job. A split job
    /// that has started can use no more than it has.
    pub fn share_of(&self, limit: usize, waiting: usize) -> usize {
        let left = limit.saturating_sub(self.split_threads);
        let sharers = self.unsplit_jobs + waiting;
        // Some of the sharers are short. So once there are threads to spare, the rest of the division is not left idle.
        if left < 2 * sharers { left / sharers } else { left.div_ceil(sharers) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_split_job_gets_the_threads_that_no_other_can_use() {
        let front_end = Demand::one_thread(0);
        let split = Demand { priority: 0, least_threads: 1, most_threads: MAX_THREADS };
        let mut running = Running::default();
        (0..9).for_each(|_| running.add(front_end, 1));
        assert_eq!(running.share_of(16, 1), 1);
        for _ in 0..9 {
            running.remove(front_end, 1);
            running.add(split, 1);
        }
        assert_eq!(running.share_of(16, 1), 7);
    }
}
