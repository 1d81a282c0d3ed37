//! Which member a family chooses, and what a contract lets through.

use crate::fake::Fake;
use cuda_rt::cudarc::driver::{CudaSlice, DriverError, sys::CUresult};
use cuda_rt::{ErrorKind, LoadOptions, Module, MutPtr, Result};
use cuda_tests::families::*;
use cuda_tests::{assert_error, assert_has};
use std::error::Error;

#[test]
fn keys_choose_a_member_or_list_the_known_ones() -> Result<()> {
    let fake = Fake::start();
    let ctx = &fake.ctx;
    assert_eq!(fill::<half::f16>::select(ctx, 3)?.name(), "fill<__half, 3>");
    assert_eq!(fill::<i32>::try_select(ctx, 2)?.name(), "fill<int, 2>");
    assert_eq!(fill_fixed::<f32, 3>::try_get(ctx)?.name(), "fill<float, 3>");
    assert_eq!(map::<i32>::select(ctx, "square")?.name(), "square_int");
    assert_eq!(convert::<f32, half::f16>::get(ctx)?.name(), "convert_f32_f16");

    let not_found = ErrorKind::NotFound;
    assert_error(fill::<f32>::select(ctx, 7), not_found, &["`fill<f32>` has no member for factor = 7; it has 2, 3"]);
    assert_error(fill::<i32>::select(ctx, 3), not_found, &["factor = 3; it has 2"]);
    assert_error(map::<i32>::select(ctx, "negate"), not_found, &["operation = \"negate\"; it has \"square\""]);
    assert_error(fill::<f64>::try_select(ctx, 2), not_found, &["`fill<f64>` is not in", "`fill<f32>`, `fill<i32>`"]);
    assert_error(add_to::<i32>::select(2), not_found, &["`add_to<i32>` has no member for count = 2; it has 4"]);
    assert_has(&format!("{:?}", add_to::<f32>::select(2)?), &["`add_to_f32_2`"]);
    Ok(())
}

#[test]
fn a_contract_that_fails_launches_nothing() -> Result<()> {
    let fake = Fake::start();
    let stream = fake.ctx.default_stream();
    let (input, mut data) = (stream.alloc_zeros::<f32>(8)?, stream.alloc_zeros::<f32>(8)?);
    let (reverse, square) = (reverse_rows::get(&fake.ctx)?, map::<f32>::select(&fake.ctx, "square")?);
    let (triple, negate) = (fill::<f32>::select(&fake.ctx, 3)?, negate_short::get(&fake.ctx)?);
    let mut wide = stream.alloc_zeros::<f32>(400)?;
    let none = None::<&CudaSlice<f32>>;
    let tile = |rows, columns| bundle::Tile { rows, columns };

    let launched = fake.calls(|| reverse.call(&stream, tile(4, 2), &mut data, none));
    assert_has(&launched.concat(), &["launch reverse_rows", "2x2x1 of 2x1x1"]);

    let calls = fake.calls(|| {
        for (result, message) in [
            (
                square.call(&stream, &input, &mut data.slice_mut(1..), 8),
                "`square_f32` requires `input.len() >= n && output.len() >= n`, which is false with input.len() = 8, n = 8, \
                 output.len() = 7",
            ),
            (reverse.call(&stream, tile(2, 2000), &mut data, none), "tile.columns = 2000, MAX_COLUMNS = 1024"),
            (reverse.call(&stream, tile(2, 0), &mut data, none), "which overflows or divides by zero with data.len() = 8"),
            (reverse.call(&stream, tile(2, 2), &mut data, &input), "`!(bias.len() > 1)`, which is false"),
            (triple.call(&stream, &mut wide, 400, 1.0), "n = 400, factor = 3"),
            (negate.call(&stream, &input, &mut data, 0), "its `elements` from `n.min(8) - 1`, which is negative"),
            (cubed::get(&fake.ctx)?.call(&stream, &input, &mut data, usize::MAX), "`n * n * n != 1`, which overflows"),
        ] {
            assert_error(result, ErrorKind::Contract, &[message]);
        }
        Result::<()>::Ok(())
    });
    assert_eq!(calls, [""; 0]);
    Ok(())
}

#[cuda_rt::cuda_kernel(bundle = "families", name = "negate_f32", unsafe(elements = 0, requires(n * n * n != 1)))]
fn cubed(input: &[f32], output: &mut [f32], n: usize);

#[test]
fn only_the_declarations_own_code_is_called() -> Result<()> {
    let fake = Fake::start();
    let stream = fake.ctx.default_stream();
    let (input, mut output) = (stream.alloc_zeros::<f32>(8)?, stream.alloc_zeros::<f32>(8)?);
    negate_short::get(&bundle::BUNDLE.load(&fake.ctx)?)?.call(&stream, &input, &mut output, 8)?;

    let other = Module::from_bytes(&fake.ctx, bundle::BUNDLE.fatbin()?.as_bytes(), LoadOptions::new())?;
    let negate = negate_short::get(&other)?;
    assert_error(negate.call(&stream, &input, &mut output, 8), ErrorKind::Contract, &["own bundle", "the given bytes"]);
    launch!(negate, &stream, cuda_rt::LaunchConfig::new((1, 1, 1), 8), &input, &mut output, 8)
}

#[test]
fn an_instance_is_found_as_it_was_asked_for() -> Result<()> {
    let fake = Fake::start();
    for name in ["fill_reals", "fill<Real, 1 + 1>", "fill<Real,1+1>", "fill<double, 2>"] {
        assert_eq!(bundle::BUNDLE.kernel::<(MutPtr<f64>, u32, f64)>(&fake.ctx, name)?.name(), "fill<double, 2>");
    }
    assert_eq!(by_typedef::get(&fake.ctx)?.name(), bundle::fill_reals::get(&fake.ctx)?.name());
    assert_eq!(bundle::fill_i32_3::get(&fake.ctx)?.name(), "fill<int, 3>");
    Ok(())
}

#[cuda_rt::cuda_kernel(bundle = "families", name = "fill<Real, 1 + 1>")]
fn by_typedef(out: &mut [f64], n: u32, value: f64);

#[test]
fn a_long_name_has_a_short_one_and_an_alias() {
    let short: bundle::AStructWithAsLongANameAsTemplatesGive_AS_afa629fc = bundle::unwrap_params { value: 1 };
    let long = bundle::AStructWithAsLongANameAsTemplatesGive_AStructWithAsLongANameAsTemplatesGive_i32_AStructWithAsLongANameAsTemplatesGive_f32 { value: 1 };
    assert_eq!(short, long);
}

#[test]
fn an_error_of_the_driver_has_a_source() -> Result<()> {
    let fake = Fake::start();
    let stream = fake.ctx.default_stream();
    let mut out = stream.alloc_zeros::<f32>(1)?;
    let double = fill::<f32>::select(&fake.ctx, 2)?;
    fake.set_launch_result(700);
    let error = double.call(&stream, &mut out, 1, 1.0).unwrap_err();
    assert!(error.source().unwrap().downcast_ref() == Some(&DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS)));
    fake.set_launch_result(12345);
    let error = double.call(&stream, &mut out, 1, 1.0).unwrap_err();
    assert_eq!(error.source().unwrap().downcast_ref::<cuda_rt::Error>().unwrap().driver_code(), Some(12345));
    assert!(double.call(&stream, &mut out, 2, 1.0).unwrap_err().source().is_none());
    Ok(())
}
