//! Times what the host spends to queue work.

use cuda_rt::cudarc::driver::CudaStream;
use std::time::Instant;

/// Launches between two waits for the GPU. Few enough that the driver's queue never fills.
const BATCH: usize = 200;

/// The host's nanoseconds for one call: the median over batches.
pub fn per_call(stream: &CudaStream, mut call: impl FnMut()) -> f64 {
    let mut batch = || {
        let start = Instant::now();
        (0..BATCH).for_each(|_| call());
        let elapsed = start.elapsed();
        stream.synchronize().unwrap();
        elapsed
    };
    let mut batches: [_; 3] = std::array::from_fn(|_| batch());
    batches.select_nth_unstable(1).1.as_nanos() as f64 / BATCH as f64
}
