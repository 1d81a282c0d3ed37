//! The kernels and host functions that the random programs use.

use cuda_rt::cuda_kernel;

cuda_rt::include_fatbin!(pub mod gain);
cuda_rt::include_fatbin!(pub mod tally);
cuda_rt::include_library!(pub mod launchers);
cuda_rt::include_library!(pub mod unseen);

/// Reads one buffer and writes another.
#[cuda_kernel(bundle = "buffers", unsafe(grid = 1, block = 1, requires(from.len() > 0, to.len() > 0)))]
pub fn copy(from: &[f32], to: &mut [f32]);

/// Writes a buffer.
#[cuda_kernel(bundle = "buffers", unsafe(grid = 1, block = 1, requires(to.len() > 0)))]
pub fn fill(to: &mut [f32]);

/// Reads a `__constant__` variable.
#[cuda_kernel(bundle = "gain", unsafe(grid = 1, block = 1, requires(to.len() > 0)))]
pub fn read_gain(to: &mut [f32]);

/// Writes a `__device__` variable.
#[cuda_kernel(bundle = "tally", unsafe(grid = 1, block = 1, requires(to.len() > 0)))]
pub fn raise_tally(to: &mut [f32]);
