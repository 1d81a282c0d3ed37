use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::{CudaStream, DeviceRepr};
use cuda_rt::{ConstPtr, DeviceType, ErrorKind, MutPtr};
use cuda_tests::names::*;
use cuda_tests::{limited, types};
use std::sync::Arc;

/// Finds the kernel as candle does, in code that is generic over the element.
fn add<T: DeviceType + DeviceRepr + Copy>(stream: &Arc<CudaStream>, dtype: &str, a: T, b: T) -> cuda_rt::Result<T> {
    let mut data = stream.clone_htod(&[a])?;
    let kernel = BUNDLE.kernel::<(MutPtr<T>, T)>(stream.context(), &format!("add_{dtype}"))?;
    launch!(kernel, stream, threads(1), (&mut data, b))?;
    Ok(stream.clone_dtoh(&data)?[0])
}

gpu_tests! {
    fn namespaces_overloads_and_templates(ctx, stream) {
        let (mut ints, mut floats) = (stream.alloc_zeros::<i32>(2)?, stream.alloc_zeros::<f32>(2)?);
        launch!(ops::inner::fill_ptr_i32_i32::get(&ctx)?, &stream, threads(2), &mut ints, 3)?;
        launch!(times_five::get(&ctx)?, &stream, threads(1), &mut ints)?;
        assert_eq!(stream.clone_dtoh(&ints)?, [15, 3]);
        launch!(ops::inner::fill_ptr_f32_f32::get(&ctx)?, &stream, threads(2), &mut floats, 3.0)?;
        launch!(ops::scale_f32_2::get(&ctx)?, &stream, threads(1), &mut floats)?;
        assert_eq!(stream.clone_dtoh(&floats)?, [-6.0, -3.0]);
        let mut sizes = stream.clone_htod(&[2usize])?;
        launch!(ops::scale_u64_3::get(&ctx)?, &stream, threads(1), &mut sizes)?;
        assert_eq!(stream.clone_dtoh(&sizes)?, [6]);
    }

    fn keywords_collisions_and_private_kernels(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(4)?;
        launch!(hidden::get(&ctx)?, &stream, threads(1), &mut out)?;
        launch!(anonymous::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(1..))?;
        launch!(clash::get(&ctx)?, &stream, threads(1), clash_ { value: 3 }, &mut out.slice_mut(2..))?;
        launch!(r#match::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(3..), 1, 1, 2, 99)?;
        assert_eq!(stream.clone_dtoh(&out)?, [1, 2, 3, 4]);
    }

    fn names_made_at_run_time(ctx, stream) {
        assert_eq!(
            (add(&stream, "f32", 1f32, 2.0)?, add(&stream, "f64", 1f64, 0.5)?, add(&stream, "u32", 1u32, 6)?),
            (3.0, 1.5, 7)
        );
        let mut data = stream.clone_htod(&[1f32])?;
        for name in [
            "ops::scale<float, 2>",
            "ops::scale<float,2>",
            "_ZN3ops5scaleIfLi2EEEvPT_",
            "void ops::scale<float, 2>(float *)",
        ] {
            launch!(BUNDLE.kernel::<(MutPtr<f32>,)>(&ctx, name)?, &stream, threads(1), (&mut data,))?;
        }
        assert_eq!(stream.clone_dtoh(&data)?, [16.0]);
        let fill = BUNDLE.kernel::<(MutPtr<i32>, i32)>(&ctx, "ops::inner::fill(int*, int)")?;
        assert_eq!(fill.as_raw(), ops::inner::fill_ptr_i32_i32::get(&ctx)?.as_raw());
        types::BUNDLE.kernel::<(ConstPtr<u64>, ConstPtr<usize>, MutPtr<u64>)>(&ctx, "sum_sizes")?;
        assert_error(add(&stream, "f32", 1f64, 2.0), ErrorKind::Signature, &["(*mut f32, f32), not (*mut f64, f64)"]);
    }

    fn a_kernel_of_other_architectures(ctx, stream) {
        assert_error(
            before_hopper::get(&ctx),
            ErrorKind::NotFound,
            &["`before_hopper`", "sm_90 cubin", "exists for sm_80"],
        );
        assert_error(limited::saxpy::get(&ctx), ErrorKind::NotFound, &["`saxpy`", "exists for sm_80"]);
        assert_eq!(add(&stream, "u32", 1u32, 1)?, 2);
        let mut out = stream.alloc_zeros::<f32>(1)?;
        launch!(limited::sine::get(&ctx)?, &stream, threads(1), std::f32::consts::FRAC_PI_2, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [1.0]);
    }

    fn variables_are_ordered_with_their_stream(ctx, _) {
        let stream = ctx.new_stream()?;
        let (mut first, mut second) = (stream.alloc_zeros::<Point>(2)?, stream.alloc_zeros::<Point>(2)?);
        let (weigh, weights, mut delay) = (weigh::get(&ctx)?, weights::get(&ctx)?, stream.alloc_zeros::<f32>(1)?);
        let delay = MutPtr::to(&mut delay);
        launch!(cuda_tests::launch::slow_add::get(&ctx)?, &stream, threads(1), delay, 0.0, delay)?;
        origin::get(&ctx)?.write(&stream, &Point { x: 10.0, y: 20.0 })?;
        weights.write(&stream, &[1.0, 2.0, 0.0, 0.0])?;
        launch!(weigh, &stream, threads(2), &mut first)?;
        weights.write(&stream, &[5.0; 4])?;
        launch!(weigh, &stream, threads(2), &mut second)?;
        assert_eq!(stream.clone_dtoh(&first)?, [Point { x: 11.0, y: 23.0 }, Point { x: 12.0, y: 24.0 }]);
        assert_eq!(stream.clone_dtoh(&second)?[1].x, 15.0);

        let counter = ops::inner::counter::get(&ctx)?;
        counter.write(&stream, &100)?;
        launch!(ops::inner::count::get(&ctx)?, &stream, threads(7))?;
        assert_eq!(counter.read(&stream)?, 107);
        launch!(times_five::get(&ctx)?, &stream, threads(1), counter.as_ptr())?;
        assert_eq!(counter.read(&stream)?, 535);

        let mut values = [0; 2];
        fixed::get(&ctx)?.read_into(&stream, &mut values)?;
        assert_eq!(values, [3, 4]);
        assert_error(fixed::get(&ctx)?.write(&stream, &values), ErrorKind::InvalidInput, &["`fixed` is const"]);
        assert_error(weigh.module().global::<f32>("weights"), ErrorKind::Signature, &["has 16 bytes", "`f32` has 4"]);
        assert_error(weigh.module().global::<f32>("nothing"), ErrorKind::NotFound, &["`nothing`"]);
    }
}
