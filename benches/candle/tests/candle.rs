//! candle's kernels have typed handles, and compute what the CPU does.

use candle_bundles::*;
use cuda_rt::cuda_image::{EntryKind, Type};
use cuda_rt::cudarc::driver::{CudaContext, CudaSlice};
use cuda_rt::{ConstPtr, Function, LaunchConfig, Result};
use half::f16;
use std::collections::BTreeSet;
use std::sync::Arc;

type Get = fn(&Arc<CudaContext>) -> Result<Function>;
const HANDLES: &[Get] = &include!(concat!(env!("OUT_DIR"), "/handles.rs"));

const ROWS: usize = 37;
const COLUMNS: usize = 200;
const N: usize = ROWS * COLUMNS;

#[test]
fn there_are_755_typed_handles() {
    assert_eq!(HANDLES.len(), 755);
    for param in all().iter().flat_map(|bundle| bundle.kernels()).flat_map(|kernel| kernel.params()) {
        assert!(!matches!(param.ty(), Type::Untyped(_)) && !param.name().starts_with("arg"), "{param:?}");
    }
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn all_755_resolve() -> Result<()> {
    let ctx = cuda_rt::context(0)?;
    let functions = HANDLES.iter().map(|get| get(&ctx)).collect::<Result<Vec<_>>>()?;
    assert_eq!(BTreeSet::from_iter(functions.iter().map(Function::as_raw)).len(), 755);
    let kind = if std::env::var_os("CUDA_FORCE_PTX_JIT").is_some() { EntryKind::Ptx } else { EntryKind::Sass };
    assert!(functions.iter().all(|function| function.image().kind == kind));
    Ok(())
}

/// Numbers from -2 to 2 that `f16` holds exactly.
fn random(mut seed: u64) -> Vec<f32> {
    let mut next = || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        f16::from_f32((seed >> 40) as f32 / (1 << 22) as f32 - 2.0).to_f32()
    };
    (0..N).map(|_| next()).collect()
}

macro_rules! matches_the_cpu {
    ($test:ident, $ty:ty, $from:expr, $other:ty, $tolerance:literal, $affine:ident $exp:ident $mul:ident $cast:ident $sum:ident $softmax:ident) => {
        #[test]
        #[ignore = "needs a Hopper GPU"]
        fn $test() -> Result<()> {
            let ctx = cuda_rt::context(0)?;
            let (stream, config, (a, b)) = (ctx.default_stream(), LaunchConfig::elements(N), (random(1), random(2)));
            let upload = |data: &[f32]| stream.clone_htod(&Vec::from_iter(data.iter().copied().map($from)));
            let (x, y, mut out) = (upload(&a)?, upload(&b)?, stream.alloc_zeros::<$ty>(N)?);
            let check = |what: &str, out: &CudaSlice<$ty>, scale: f32, expected: Vec<f32>| -> Result<()> {
                for (index, (got, expected)) in stream.clone_dtoh(out)?.into_iter().zip(expected).enumerate() {
                    let got = f32::from(got);
                    assert!(
                        (got - expected).abs() <= $tolerance * expected.abs().max(scale),
                        "{what}[{index}]: {got}, not {expected}"
                    );
                }
                Ok(())
            };
            let (contiguous, rows) = (ConstPtr::null(), || a.chunks(COLUMNS));
            let transposed = stream.clone_htod(&[COLUMNS, ROWS, 1, COLUMNS])?;
            let by_row = stream.clone_htod(&[ROWS, COLUMNS, COLUMNS, 1])?;

            // SAFETY: every buffer has N elements, and each shape describes N elements.
            unsafe {
                affine::$affine::get(&ctx)?.launch(
                    &stream,
                    config,
                    N,
                    0,
                    contiguous,
                    &x,
                    &mut out,
                    $from(1.5),
                    $from(0.25),
                )?;
                check("affine", &out, 1.0, a.iter().map(|a| a * 1.5 + 0.25).collect())?;
                unary::$exp::get(&ctx)?.launch(&stream, config, N, 2, &transposed, &x, &mut out)?;
                check("exp", &out, 0.0, (0..N).map(|i| a[i % ROWS * COLUMNS + i / ROWS].exp()).collect())?;
                binary::$mul::get(&ctx)?.launch(&stream, config, N, 0, contiguous, &x, &y, &mut out)?;
                check("mul", &out, 0.001, a.iter().zip(&b).map(|(a, b)| a * b).collect())?;
                let other: CudaSlice<$other> =
                    stream.clone_htod(&Vec::from_iter(b.iter().map(|&b| f16::from_f32(b).into())))?;
                cast::$cast::get(&ctx)?.launch(&stream, config, N, 0, contiguous, &other, &mut out)?;
                check("cast", &out, 0.0, b.clone())?;
                reduce::$sum::get(&ctx)?.launch(
                    &stream,
                    LaunchConfig::new(ROWS, 256),
                    N,
                    COLUMNS,
                    2,
                    &by_row,
                    &x,
                    &mut out,
                )?;
                check("sum", &out, 30.0, rows().map(|row| row.iter().sum()).collect())?;
                reduce::$softmax::get(&ctx)?.launch(
                    &stream,
                    LaunchConfig::new(ROWS, [1, 32]),
                    &x,
                    &mut out,
                    COLUMNS as i32,
                )?;
            }
            let softmax = |row: &[f32]| {
                let sum: f32 = row.iter().map(|a| a.exp()).sum();
                Vec::from_iter(row.iter().map(|a| a.exp() / sum))
            };
            check("softmax", &out, 0.0, rows().flat_map(softmax).collect())
        }
    };
}

matches_the_cpu!(f32_matches_the_cpu, f32, std::convert::identity::<f32>, f16, 1e-5, affine_f32 uexp_f32 bmul_f32 cast_f16_f32 fast_sum_f32 softmax_f32);
matches_the_cpu!(f16_matches_the_cpu, f16, f16::from_f32, f32, 4e-3, affine_f16 uexp_f16 bmul_f16 cast_f32_f16 fast_sum_f16 softmax_f16);
