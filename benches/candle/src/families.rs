//! Families of candle's kernels, with contracts for contiguous tensors.
//!
//! A layout is in device memory, where no condition can look at it. So the contracts allow none, which stands for a contiguous
//! tensor. The kernels count elements in 32 bits, which must not wrap when a thread steps over the whole grid.

use cuda_rt::cuda_kernel;
use half::{bf16, f16};

const MAX_ELEMENTS: usize = 1 << 30;

/// `out = inp * mul + add`.
#[cuda_kernel(
    bundle = "affine",
    name = "affine_{T}",
    each(T = [u8, u32, i16, i32, i64, f16, bf16, f32, f64]),
    unsafe(elements = n, requires(n <= MAX_ELEMENTS, layout.len() == 0, inp.len() >= n, out.len() >= n))
)]
pub fn affine<T>(n: usize, rank: usize, layout: &[usize], inp: &[T], out: &mut [T], mul: T, add: T);

/// `out = operation(inp)`.
#[cuda_kernel(
    bundle = "unary",
    name = "u{operation}_{T}",
    each(
        T = [u8, u32, i64, f16, bf16, f32, f64],
        operation = ["copy", "neg", "recip", "exp", "log", "sin", "cos", "tanh", "abs", "sqr", "sqrt", "gelu", "relu", "silu"]
    ),
    except(
        T = [u8, u32, i64],
        operation = ["neg", "recip", "exp", "log", "sin", "cos", "tanh", "abs", "sqr", "sqrt", "gelu", "relu", "silu"]
    ),
    unsafe(elements = n, requires(n <= MAX_ELEMENTS, layout.len() == 0, inp.len() >= n, out.len() >= n))
)]
pub fn unary<T>(n: usize, rank: usize, layout: &[usize], inp: &[T], out: &mut [T]);

/// `out = inp as D`.
#[cuda_kernel(
    bundle = "cast",
    name = "cast_{S}_{D}",
    each(S = [u8, u32, i64, f16, bf16, f32, f64], D = [u8, u32, i64, f16, bf16, f32, f64]),
    except((S, D) = [(i64, f16), (i64, bf16), (f16, i64), (bf16, i64)]),
    unsafe(elements = n, requires(n <= MAX_ELEMENTS, layout.len() == 0, inp.len() >= n, out.len() >= n))
)]
pub fn cast<S, D>(n: usize, rank: usize, layout: &[usize], inp: &[S], out: &mut [D]);
