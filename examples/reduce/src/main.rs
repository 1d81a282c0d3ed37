//! Reduces rows from generic Rust, through a family of template instances with a safe call.

use cuda_rt::cudarc::driver::{CudaStream, DeviceRepr, ValidAsZeroBits};
use cuda_rt::{InFamily, Result};
use kernels::ops::{Op, Params};
use std::sync::Arc;

cuda_rt::include_fatbin!(mod kernels);

/// Reduces each row of `src` to one element of `dst`.
#[cuda_rt::cuda_kernel(
    bundle = "kernels",
    name = "ops::reduce<{T}, {threads}>",
    each(T = [f32, i32], threads = [64, 256]),
    // SAFETY: each block reads the `columns` elements of its row, and writes its own element of `dst`.
    unsafe(grid = dst.len(), block = threads, requires(params.columns > 0, src.len() >= dst.len() * params.columns))
)]
fn reduce<T>(src: &[T], dst: &mut [T], params: Params);

fn reduce_rows<T: DeviceRepr + ValidAsZeroBits>(
    stream: &Arc<CudaStream>,
    matrix: &[T],
    params: Params,
) -> Result<Vec<T>>
where
    reduce<T>: InFamily,
{
    let src = stream.clone_htod(matrix)?;
    let mut dst = stream.alloc_zeros::<T>(matrix.len() / params.columns)?;
    let threads = if params.columns > 64 { 256 } else { 64 };
    reduce::<T>::select(stream.context(), threads)?.call(stream, &src, &mut dst, params)?;
    Ok(stream.clone_dtoh(&dst)?)
}

fn main() -> Result<()> {
    let stream = cuda_rt::context(0)?.default_stream();

    let floats = Vec::from_iter((0..3000).map(|i| i as f32));
    assert_eq!(reduce_rows(&stream, &floats, Params { columns: 1000, op: Op::Max })?, [999.0, 1999.0, 2999.0]);
    assert_eq!(reduce_rows(&stream, &[2; 150], Params { columns: 50, op: Op::Sum })?, [100; 3]);

    println!("Both reductions are right.");
    Ok(())
}
