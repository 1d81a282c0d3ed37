//! Generic code calls candle's `affine`, `unary` and `cast` kernels through families, with no `unsafe` at the call.

use candle_bundles::families::{affine, cast, unary};
use cuda_rt::cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, ValidAsZeroBits};
use cuda_rt::{ErrorKind, InFamily, Result};
use half::{bf16, f16};
use std::sync::Arc;

/// Every element type holds these exactly, and what the tests compute of them.
const INPUT: [f64; 5] = [0.0, 1.0, 2.0, 3.0, 7.0];
/// Enough for several blocks, the last of which is not full.
const LEN: usize = 2503;
/// The layout of a contiguous tensor.
const CONTIGUOUS: Option<&CudaSlice<usize>> = None;

trait Dtype: DeviceRepr + ValidAsZeroBits + Copy + 'static {
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! dtypes {
    (numbers: $($number:ty)*; halves: $($half:ty)*) => {
        $(impl Dtype for $number {
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        })*
        $(impl Dtype for $half {
            fn from_f64(value: f64) -> Self {
                <$half>::from_f64(value)
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        })*
    };
}
dtypes!(numbers: u8 u32 i16 i32 i64 f32 f64; halves: f16 bf16);

/// Calls a generic function for each of the types.
macro_rules! for_each {
    ($function:ident($($argument:expr),*); $first:ty $(, $rest:ty)*) => {
        $function::<$first>($($argument),*)?;
        for_each!($function($($argument),*); $($rest),*);
    };
    ($function:ident($($argument:expr),*);) => {};
}

/// Has `call` turn the input into an output, and compares that with what `expected` gives.
fn check<S: Dtype, D: Dtype>(
    stream: &Arc<CudaStream>,
    expected: impl Fn(f64) -> f64,
    call: impl FnOnce(&CudaSlice<S>, &mut CudaSlice<D>) -> Result<()>,
) -> Result<()> {
    let values = || INPUT.into_iter().cycle().take(LEN);
    let input = stream.clone_htod(&Vec::from_iter(values().map(S::from_f64)))?;
    let mut output = stream.alloc_zeros::<D>(LEN)?;
    call(&input, &mut output)?;
    let got = Vec::from_iter(stream.clone_dtoh(&output)?.into_iter().map(D::to_f64));
    assert!(got == Vec::from_iter(values().map(expected)), "{}: {:?}", std::any::type_name::<(S, D)>(), &got[..5]);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn affine_of_each_type() -> Result<()> {
    fn of<T: Dtype>(stream: &Arc<CudaStream>) -> Result<()>
    where
        affine<T>: InFamily,
    {
        let kernel = affine::<T>::get(stream.context())?;
        let (mul, add) = (T::from_f64(3.0), T::from_f64(2.0));
        check::<T, T>(stream, |x| 3.0 * x + 2.0, |x, y| kernel.call(stream, LEN, 0, CONTIGUOUS, x, y, mul, add))
    }
    let stream = cuda_rt::context(0)?.default_stream();
    for_each!(of(&stream); u8, u32, i16, i32, i64, f16, bf16, f32, f64);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn unary_of_each_type() -> Result<()> {
    fn of<T: Dtype>(stream: &Arc<CudaStream>, operation: &str, expected: fn(f64) -> f64) -> Result<()> {
        let kernel = unary::<T>::try_select(stream.context(), operation)?;
        check::<T, T>(stream, expected, |x, y| kernel.call(stream, LEN, 0, CONTIGUOUS, x, y))
    }
    let stream = cuda_rt::context(0)?.default_stream();
    for_each!(of(&stream, "neg", |x| -x); f16, bf16, f32, f64);
    for_each!(of(&stream, "sqr", |x| x * x); f16, bf16, f32, f64);
    for_each!(of(&stream, "copy", |x| x); u8, u32, i64, f16, bf16, f32, f64);
    assert_eq!(of::<u8>(&stream, "neg", |x| -x).unwrap_err().kind(), ErrorKind::NotFound);
    Ok(())
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn cast_of_each_pair() -> Result<()> {
    fn between<S: Dtype, D: Dtype>(stream: &Arc<CudaStream>, members: &mut usize) -> Result<()> {
        let kernel = match cast::<S, D>::try_get(stream.context()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other?,
        };
        *members += 1;
        check::<S, D>(stream, |x| x, |x, y| kernel.call(stream, LEN, 0, CONTIGUOUS, x, y))
    }
    fn from<S: Dtype>(stream: &Arc<CudaStream>, members: &mut usize) -> Result<()> {
        let targets = [
            between::<S, u8>,
            between::<S, u32>,
            between::<S, i64>,
            between::<S, f16>,
            between::<S, bf16>,
            between::<S, f32>,
            between::<S, f64>,
        ];
        targets.into_iter().try_for_each(|between| between(stream, members))
    }
    let stream = cuda_rt::context(0)?.default_stream();
    let mut members = 0;
    for_each!(from(&stream, &mut members); u8, u32, i64, f16, bf16, f32, f64);
    assert_eq!(members, 7 * 7 - 4);
    Ok(())
}
