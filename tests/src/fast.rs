//! Contracts with alignment, clusters, cooperative launches and tensor maps.

use cuda_rt::cuda_kernel;

cuda_rt::include_fatbin!(pub mod generated = "fast");

/// Adds `x`, `more` and the variable `offset` to `y`.
#[cuda_kernel(bundle = "fast", unsafe(elements = n, requires(x.len() >= n, y.len() >= n)))]
pub fn add(x: &[i32], y: &mut [i32], more: i32, n: u32);

/// Sets a number, after some milliseconds.
#[cuda_kernel(bundle = "fast", unsafe(grid = 1, block = 1, requires(y.len() >= 1)))]
pub fn fill_late(y: &mut [i32], value: i32);

/// Copies 16 bytes at once.
#[cuda_kernel(bundle = "fast", unsafe(grid = 1, block = 1, requires(x.len() >= 4, y.len() >= 4, aligned(x, 16) && aligned(y, 4 * 4))))]
pub fn copy_wide(x: &[i32], y: &mut [i32]);

/// Writes the number of blocks in its cluster.
#[cuda_kernel(bundle = "fast", unsafe(grid = 8, block = 1, cluster = y.len(), requires(y.len() >= 1)))]
pub fn cluster_size(y: &mut [i32]);

/// Reverses a buffer, with a barrier for the whole grid.
#[cuda_kernel(bundle = "fast", unsafe(grid = y.len(), block = 1, cooperative))]
pub fn reverse(y: &mut [i32]);

/// The example's kernel.
#[cuda_kernel(bundle = "tiles", unsafe(grid = [width / 16, width / 16], block = [16, 16], requires(
    input.tile[0] == 16, input.tile[1] == 16, width <= 65536, out.len() >= width * width
)))]
pub fn swap_hopper(input: TensorMap<&[f32], 2>, out: &mut [f32], width: u32);
