//! Families and contracts, over kernels and over host functions.

use cuda_rt::cuda_kernel;
use half::f16;

cuda_rt::include_fatbin!(pub mod bundle = "families");

/// The widest row that [`reverse_rows`] takes.
pub const MAX_COLUMNS: u32 = 1024;

/// A type at compile time, and a number at run time.
#[cuda_kernel(
    bundle = "families",
    name = "fill<{T}, {factor}>",
    each(T = [f32, i32, f16], factor = [2, 3]),
    except(T = [i32], factor = [3]),
    unsafe(elements = n, requires(out.len() >= n, n * factor < 1000))
)]
pub fn fill<T>(out: &mut [T], n: u32, value: T);

/// Both at compile time.
#[cuda_kernel(bundle = "families", name = "fill<{T}, {N}>", each(T = [f32], N = [2, 3]))]
pub fn fill_fixed<T, const N: usize>(out: &mut [T], n: u32, value: T);

/// Names that a macro makes, with holes and a spelling of their own.
#[cuda_kernel(
    bundle = "families",
    name = "{operation}_{T}",
    each((T, operation) = [(f32, "negate"), (f32, "square"), (f32, "older"), (i32 as "int", "square")]),
    unsafe(elements = n, requires(input.len() >= n && output.len() >= n))
)]
pub fn map<T>(input: &[T], output: &mut [T], n: usize);

/// Two types.
#[cuda_kernel(bundle = "families", name = "convert_{S}_{D}", each(S = [f32], D = [f16, i32]))]
pub fn convert<S, D>(input: &[S], output: &mut [D], n: usize);

/// A contract with all of the geometry.
#[cuda_kernel(
    bundle = "families",
    unsafe(
        grid = [tile.rows / 2, 2],
        block = tile.columns,
        shared_bytes = tile.columns * size_of::<f32>(),
        requires(
            tile.rows % 2 == 0,
            tile.columns <= MAX_COLUMNS,
            data.len() / tile.columns >= tile.rows,
            !(bias.len() > 1)
        )
    )
)]
pub fn reverse_rows(tile: bundle::Tile, data: &mut [f32], bias: &[f32]);

/// A geometry that can be negative.
#[cuda_kernel(bundle = "families", name = "negate_f32", unsafe(elements = n.min(8) - 1, requires(input.len() >= n, output.len() >= n)))]
pub fn negate_short(input: &[f32], output: &mut [f32], n: usize);

/// Instances of a host function.
#[cuda_kernel(library = "ops", name = "add_to<{T}, {count}>", each((T, count) = [(i32, 4), (f32, 2), (f32, 4)]))]
pub fn add_to<T>(values: &mut [T], value: T);

/// Host functions without a stream, and with a result.
#[cuda_kernel(library = "ops", name = "{which}", each(which = ["only_for_the_host"]))]
pub fn on_the_host(x: i32) -> i32;
