//! How much of a kernel fits on the GPU at once.

use super::Function;
use crate::LaunchConfig;
use crate::error::{Result, bail};
use std::sync::atomic::Ordering;

const WARP: usize = 32;
const ASK: &str = "ask for a kernel's occupancy";

/// The block size that keeps the most threads active.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct BlockSize {
    /// The threads in a block.
    pub threads: usize,
    /// The fewest such blocks that fill the GPU.
    pub min_blocks: usize,
}

impl Function {
    /// How many blocks of this size, with this much dynamic shared memory, a multiprocessor runs at once.
    pub fn active_blocks_per_multiprocessor(&self, threads: usize, shared_bytes: usize) -> Result<usize> {
        let (threads, mut blocks) = (self.check_threads(threads)?, 0);
        self.allow_shared(shared_bytes)?;
        let ask = self.bind()?.driver.cuOccupancyMaxActiveBlocksPerMultiprocessor;
        // SAFETY: the function is loaded, and its context current.
        unsafe { ask(&mut blocks, self.as_raw(), threads, shared_bytes) }.check(ASK)?;
        Ok(blocks as usize)
    }

    /// The best block size within `__launch_bounds__`, for a fixed amount of dynamic shared memory. For a kernel that
    /// requires one block size, it is that size.
    pub fn best_block_size(&self, shared_bytes: usize) -> Result<BlockSize> {
        if self.resolved().fixed_block.is_some() {
            return self.best_block_size_with(|_| shared_bytes);
        }
        let (mut blocks, mut threads, limit) = (0, 0, self.resolved().max_threads as u32);
        self.allow_shared(shared_bytes)?;
        let ask = self.bind()?.driver.cuOccupancyMaxPotentialBlockSize;
        // SAFETY: the function is loaded, its context is current, and the callback may be null.
        unsafe { ask(&mut blocks, &mut threads, self.as_raw(), std::ptr::null(), shared_bytes, limit) }.check(ASK)?;
        Ok(BlockSize { threads: threads as usize, min_blocks: blocks as usize })
    }

    /// The best block size, where `shared_bytes` gives the dynamic shared memory for a number of threads.
    pub fn best_block_size_with(&self, mut shared_bytes: impl FnMut(usize) -> usize) -> Result<BlockSize> {
        // The driver's own search takes a C function with no state, so it cannot call a closure.
        let limit = self.resolved().max_threads;
        let (mut best, mut least_bytes) = (BlockSize { threads: 0, min_blocks: 0 }, usize::MAX);
        let required = self.resolved().fixed_block.map(|fixed| fixed.threads.iter().product());
        let any = (1..=limit.div_ceil(WARP)).rev().map(|warps| limit.min(warps * WARP));
        for threads in required.into_iter().chain(any.filter(|_| required.is_none())) {
            let bytes = shared_bytes(threads);
            least_bytes = least_bytes.min(bytes);
            if bytes <= self.max_dynamic_shared() {
                let min_blocks = self.active_blocks_per_multiprocessor(threads, bytes)? * self.gpu().multiprocessors;
                if threads * min_blocks > best.threads * best.min_blocks {
                    best = BlockSize { threads, min_blocks };
                }
            }
        }
        self.allow_shared(least_bytes).map(|()| best)
    }

    /// The dynamic shared memory that each block can have, if a multiprocessor is to run `blocks` of this size.
    pub fn available_dynamic_shared_bytes(&self, blocks: usize, threads: usize) -> Result<usize> {
        let most = self.active_blocks_per_multiprocessor(threads, 0)?;
        if !(1..=most).contains(&blocks) {
            bail!(
                Limit,
                "a multiprocessor runs 1 to {most} blocks of `{}` with {threads} threads, not {blocks}",
                self.name()
            );
        }
        // The driver's own answer leaves out what it reserves for each block, and so fits one block fewer.
        let (mut fits, mut too_much) = (0, self.max_dynamic_shared() + 1);
        while too_much - fits > 1 {
            let bytes = fits.midpoint(too_much);
            *if self.active_blocks_per_multiprocessor(threads, bytes)? >= blocks { &mut fits } else { &mut too_much } =
                bytes;
        }
        Ok(fits)
    }

    /// How many clusters of such a launch the GPU runs at once.
    pub fn active_clusters(&self, config: impl Into<LaunchConfig>) -> Result<usize> {
        let Some(plan) = self.plan(&config.into())? else { return Ok(0) };
        if plan.cluster.is_none() {
            bail!(InvalidInput, "`{}` has no cluster size; set one with `LaunchConfig::cluster`", self.name());
        }
        let (ask, mut clusters) = (self.bind()?.driver.cuOccupancyMaxActiveClusters, 0);
        // SAFETY: the function is loaded, and its context current.
        match plan.with_raw(std::ptr::null_mut(), |launch| unsafe { ask(&mut clusters, self.as_raw(), launch) }) {
            code if code.0 == 0 => Ok(clusters as usize),
            code => Err(self.explain(code, &plan)),
        }
    }

    /// The block size for a launch that leaves it to us. Repeated launches do not ask the driver again.
    #[inline]
    pub(crate) fn chosen_block_size(&self, shared_bytes: usize) -> Result<usize> {
        let last = &self.resolved().last_block_size;
        let known = last.load(Ordering::Relaxed);
        if known != 0 && known >> 32 == shared_bytes as u64 {
            return Ok(known as u32 as usize);
        }
        let threads = self.best_block_size(shared_bytes)?.threads.max(1);
        last.store((shared_bytes as u64) << 32 | threads as u64, Ordering::Relaxed);
        Ok(threads)
    }

    #[inline]
    pub(crate) fn check_threads(&self, threads: usize) -> Result<u32> {
        let limit = self.resolved().max_threads;
        if (1..=limit).contains(&threads) { Ok(threads as u32) } else { self.refuse_threads(threads, limit) }
    }

    #[cold]
    fn refuse_threads(&self, threads: usize, limit: usize) -> Result<u32> {
        bail!(
            Limit,
            "a block of `{}` has {threads} threads, but its registers and `__launch_bounds__` allow 1 to {limit}",
            self.name()
        )
    }
}
