//! Both GEMMs compute what the CPU does.

use cuda_rt::Result;
use cuda_rt::cudarc::driver::{CudaSlice, CudaStream};
use cutlass_gemms::gemms::{self, cutlass::Status};
use half::f16;

const M: i32 = 264;
const N: i32 = 200;
const K: i32 = 136;

/// `gemm` gets the stream, both factors and the product.
fn check(
    gemm: impl Fn(&CudaStream, &CudaSlice<f16>, &CudaSlice<f16>, &mut CudaSlice<f32>) -> Result<Status>,
) -> Result<()> {
    // Small integers, so that the sums are exact.
    let matrix = |len: i32, step: i32| Vec::from_iter((0..len).map(|i| f16::from_f32((i * step % 13 - 6) as f32)));
    let a = matrix(M * K, 5);
    let b = matrix(N * K, 7);
    let stream = cuda_rt::context(0)?.new_stream()?;
    let mut d = stream.alloc_zeros::<f32>((M * N) as usize)?;
    assert_eq!(gemm(&stream, &stream.clone_htod(&a)?, &stream.clone_htod(&b)?, &mut d)?, Status::kSuccess);

    let dot = |row: &[f16], column: &[f16]| row.iter().zip(column).map(|(x, y)| x.to_f32() * y.to_f32()).sum::<f32>();
    let expected = a.chunks(K as usize).flat_map(|row| b.chunks(K as usize).map(move |column| dot(row, column)));
    assert!(stream.clone_dtoh(&d)?.into_iter().eq(expected));
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn for_ampere() -> Result<()> {
    // SAFETY: the buffers have the sizes that the dimensions say.
    check(|stream, a, b, d| unsafe { gemms::ampere_gemm(stream, a, b, d, M, N, K) })
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn for_hopper() -> Result<()> {
    // SAFETY: the buffers have the sizes that the dimensions say.
    check(|stream, a, b, d| unsafe { gemms::hopper_gemm(stream, a, b, d, M, N, K) })
}
