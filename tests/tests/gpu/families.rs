//! Families and safe calls run the member that was asked for.

use crate::launches::allocations;
use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::{CudaSlice, CudaStream, DeviceRepr, ValidAsZeroBits};
use cuda_rt::{ErrorKind, InFamily, Result};
use cuda_tests::families::*;
use half::f16;
use std::sync::Arc;

fn filled<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, factor: usize, value: T) -> Result<Vec<T>>
where
    fill<T>: InFamily,
{
    let mut out = stream.alloc_zeros::<T>(3)?;
    fill::<T>::select(stream.context(), factor)?.call(stream, &mut out, 2, value)?;
    Ok(stream.clone_dtoh(&out)?)
}

gpu_tests! {
    fn generic_code_calls_each_member(ctx, stream) {
        assert_eq!(filled(&stream, 2, 1.5f32)?, [3.0, 3.0, 0.0]);
        assert_eq!(filled(&stream, 3, 1.5f32)?, [4.5, 4.5, 0.0]);
        assert_eq!(filled(&stream, 2, 7)?, [14, 14, 0]);
        assert_eq!(filled(&stream, 3, f16::ONE)?, [3.0, 3.0, 0.0].map(f16::from_f32));

        let (mut input, mut output) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<f32>(1)?);
        launch!(fill_fixed::<f32, 3>::get(&ctx)?, &stream, threads(1), &mut input, 1, 2.0)?;
        for (operation, expected) in [("negate", -6.0), ("square", 36.0)] {
            map::<f32>::try_select(&ctx, operation)?.call(&stream, &input, &mut output, 1)?;
            assert_eq!(stream.clone_dtoh(&output)?, [expected]);
        }
        let mut integers = stream.alloc_zeros::<i32>(1)?;
        launch!(convert::<f32, i32>::get(&ctx)?, &stream, threads(1), &output, &mut integers, 1)?;
        assert_eq!(stream.clone_dtoh(&integers)?, [36]);
    }

    fn a_member_that_this_gpu_lacks_says_what_it_needs(ctx, _) {
        assert_error(map::<f32>::select(&ctx, "older"), ErrorKind::NotFound, &["`older_f32`", "it exists for sm_80"]);
    }

    fn a_contract_gives_the_geometry_and_an_empty_buffer_is_null(ctx, stream) {
        let reverse = reverse_rows::get(&ctx)?;
        let tile = bundle::Tile { rows: 4, columns: 2 };
        let mut data = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
        let bias = stream.clone_htod(&[10.0f32])?;
        reverse.call(&stream, tile, &mut data, &bias)?;
        assert_eq!(stream.clone_dtoh(&data)?, [12.0, 11.0, 14.0, 13.0, 16.0, 15.0, 18.0, 17.0]);
        reverse.call(&stream, tile, &mut data, &bias.slice(..0))?;
        reverse.call(&stream, tile, &mut data, None::<&CudaSlice<f32>>)?;
        assert_eq!(stream.clone_dtoh(&data)?, [12.0, 11.0, 14.0, 13.0, 16.0, 15.0, 18.0, 17.0]);
    }

    fn select_and_call_allocate_nothing(ctx, stream) {
        let (input, mut output) = (stream.alloc_zeros::<f32>(8)?, stream.alloc_zeros::<f32>(8)?);
        let mut square = || map::<f32>::try_select(&ctx, "square")?.call(&stream, &input, &mut output, 8);
        square()?;
        let before = allocations();
        square()?;
        assert_eq!(allocations(), before);
    }

    fn host_functions_have_families(_, stream) {
        let mut floats = stream.alloc_zeros::<f32>(4)?;
        launch!(add_to::<f32>::select(2)?, &stream, &mut floats, 1.0)?;
        launch!(add_to::<f32>::try_select(4)?, &stream, &mut floats, 0.5)?;
        assert_eq!(stream.clone_dtoh(&floats)?, [1.5, 1.5, 0.5, 0.5]);
        let mut integers = stream.alloc_zeros::<i32>(4)?;
        launch!(add_to::<i32>::select(4)?, &stream, &mut integers, 3)?;
        assert_eq!(stream.clone_dtoh(&integers)?, [3; 4]);
        assert_eq!(launch!(on_the_host::select("only_for_the_host")?, &stream, 21)?, 42);
    }

    fn an_error_of_the_driver_has_cudarcs_as_its_source(ctx, _) {
        use cuda_rt::cudarc::driver::{DriverError, sys::CUresult};
        let broken = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { nonsense; }";
        let error = cuda_rt::Module::from_bytes(&ctx, broken.as_bytes(), cuda_rt::LoadOptions::new()).unwrap_err();
        let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref());
        assert_eq!(source, Some(&DriverError(CUresult::CUDA_ERROR_INVALID_PTX)), "{error}");
    }
}
