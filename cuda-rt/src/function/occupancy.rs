//! Answers how much of a kernel fits on the GPU at once.
//!
//! Given a block size and an amount of dynamic shared memory, it says how many blocks or clusters run together. It also
//! searches the other way, for the best block size or the most shared memory.

use super::Function;
use crate::error::{Result, bail};
use std::sync::atomic::Ordering;

const WARP_THREADS: usize = 32;
/// What an error says could not be done.
const OCCUPANCY_ACTION: &str = "ask for a kernel's occupancy";

/// The block size that keeps the most threads active.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct BlockSize {
    /// The threads in a block.
    pub threads: usize,
    /// The fewest such blocks that fill the GPU.
    pub min_blocks: usize,
}

impl BlockSize {
    /// The threads that are active on the whole GPU.
    fn active_threads(self) -> usize {
        self.threads * self.min_blocks
    }
}

impl Function {
    /// How many blocks of this size, with this much dynamic shared memory, a multiprocessor runs at once.
    pub fn active_blocks_per_multiprocessor(&self, threads: usize, shared_bytes: usize) -> Result<usize> {
        let threads = self.check_threads(threads)?;
        self.allow_shared(shared_bytes)?;
        let query = self.bind()?.cuOccupancyMaxActiveBlocksPerMultiprocessor;
        let mut blocks = 0;
        // SAFETY: the function is loaded, and its context current.
        let code = unsafe { query(&mut blocks, self.raw(), threads, shared_bytes) };
        code.check(OCCUPANCY_ACTION)?;
        Ok(blocks as usize)
    }

    /// The best block size within `__launch_bounds__`, for a fixed amount of dynamic shared memory. For a kernel that
    /// requires one block size, it is that size.
    pub fn best_block_size(&self, shared_bytes: usize) -> Result<BlockSize> {
        if self.resolved().fixed_block.is_some() {
            return self.best_block_size_with(|_| shared_bytes);
        }
        self.allow_shared(shared_bytes)?;
        let query = self.bind()?.cuOccupancyMaxPotentialBlockSize;
        let max_threads = self.resolved().max_threads as u32;
        let no_callback = std::ptr::null();
        let mut blocks = 0;
        let mut threads = 0;
        // SAFETY: the function is loaded, its context is current, and the callback may be null.
        let code = unsafe { query(&mut blocks, &mut threads, self.raw(), no_callback, shared_bytes, max_threads) };
        code.check(OCCUPANCY_ACTION)?;
        Ok(BlockSize { threads: threads as usize, min_blocks: blocks as usize })
    }

    /// The best block size, where `shared_bytes` gives the dynamic shared memory for a number of threads.
    pub fn best_block_size_with(&self, mut shared_bytes: impl FnMut(usize) -> usize) -> Result<BlockSize> {
        if let Some(fixed) = self.resolved().fixed_block {
            let threads = fixed.threads.iter().product();
            return self.best_block_size_among([threads], &mut shared_bytes);
        }
        // The driver's own search takes a C function with no state, so it cannot call a closure.
        let max_threads = self.resolved().max_threads;
        let max_warps = max_threads.div_ceil(WARP_THREADS);
        let largest_first = (1..=max_warps).rev().map(|warps| max_threads.min(warps * WARP_THREADS));
        self.best_block_size_among(largest_first, &mut shared_bytes)
    }

    /// The first of `sizes` that keeps the most threads active.
    fn best_block_size_among(
        &self,
        sizes: impl IntoIterator<Item = usize>,
        shared_bytes: &mut impl FnMut(usize) -> usize,
    ) -> Result<BlockSize> {
        let mut best = BlockSize { threads: 0, min_blocks: 0 };
        let mut least_bytes = usize::MAX;
        for threads in sizes {
            let bytes = shared_bytes(threads);
            least_bytes = least_bytes.min(bytes);
            if bytes > self.max_dynamic_shared() {
                continue;
            }
            let blocks_each = self.active_blocks_per_multiprocessor(threads, bytes)?;
            let size = BlockSize { threads, min_blocks: blocks_each * self.gpu().multiprocessors };
            if size.active_threads() > best.active_threads() {
                best = size;
            }
        }
        // This fails if even the smallest amount is too much, in which case no size was tried.
        self.allow_shared(least_bytes)?;
        Ok(best)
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
        let mut fits = 0;
        let mut too_much = self.max_dynamic_shared() + 1;
        while too_much - fits > 1 {
            let bytes = fits.midpoint(too_much);
            if self.active_blocks_per_multiprocessor(threads, bytes)? >= blocks {
                fits = bytes;
            } else {
                too_much = bytes;
            }
        }
        Ok(fits)
    }

    /// The block size for a launch that leaves it to us. Repeated launches do not ask the driver again.
    #[inline]
    pub(crate) fn chosen_block_size(&self, shared_bytes: usize) -> Result<usize> {
        let last = &self.resolved().last_block_size;
        let packed = last.load(Ordering::Relaxed);
        let last_shared_bytes = packed >> 32;
        let last_threads = packed as u32;
        if packed != 0 && last_shared_bytes == shared_bytes as u64 {
            return Ok(last_threads as usize);
        }
        let threads = self.best_block_size(shared_bytes)?.threads.max(1);
        let packed = ((shared_bytes as u64) << 32) | threads as u64;
        last.store(packed, Ordering::Relaxed);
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
