//! What a module remembers of each kernel that has been asked for.

use super::FixedBlock;
use crate::driver::handles::CUfunction;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// What a launch needs to know without asking the driver.
pub struct ResolvedKernel {
    pub raw: CUfunction,
    pub max_threads: usize,
    pub static_shared_bytes: usize,
    /// From `__cluster_dims__` or `__block_size__`.
    pub cluster: Option<[usize; 3]>,
    pub fixed_block: Option<FixedBlock>,
    /// Whether it has been allowed clusters above the portable size.
    pub has_large_clusters: AtomicBool,
    pub dynamic_shared_limit: AtomicUsize,
    /// Held while that limit changes.
    pub shared_limit_lock: Mutex<()>,
    /// The block size that was last chosen, in the low half, and the shared memory that it was chosen for, in the high
    /// half. It is zero until one is chosen.
    pub last_block_size: AtomicU64,
}
