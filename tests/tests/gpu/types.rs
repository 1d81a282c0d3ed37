use crate::threads;
use cuda_rt::{Bf16, ConstPtr, F8E4M3, F8E5M2, F16, LaunchConfig, MutPtr};
use cuda_tests::types::*;
use cuda_tests::{names, tiles};

fn nested(input: ConstPtr<f32>) -> Nested {
    Nested {
        derived: Derived { id: 1, tag: 2, extra: 3, weight: 4.5, ..Default::default() },
        vec: Vec_i16_3 { lanes: [0, 0, -5] },
        aligned: Aligned { a: 0, b: 6 },
        input,
        mode: Mode::Multiply,
        quad: float4 { w: 8.0, ..Default::default() },
        half: half::f16::from_f32(9.0).into(),
        grid: [[0; 3], [0, 0, 10]],
    }
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Debug)]
struct Own {
    x: f32,
    y: f32,
}
// SAFETY: it is two floats.
unsafe impl cuda_rt::cudarc::driver::DeviceRepr for Own {}
// SAFETY: it has the layout of `Point`.
unsafe impl cuda_rt::DeviceType for Own {}

#[cuda_rt::cuda_kernel(bundle = "types", name = "shift", check_fields)]
fn shift_own(points: &mut [Own], by: Own);

gpu_tests! {
    fn every_scalar(ctx, stream) {
        let mut out = stream.alloc_zeros::<f64>(12)?;
        launch!(
            scalars::get(&ctx)?,
            &stream,
            threads(1),
            &mut out,
            true,
            -2,
            250,
            -4,
            60000,
            -6,
            7,
            -8 << 40,
            9,
            0.5,
            0.25,
            12 << 64
        )?;
        let expected = [1.0, -2.0, 250.0, -4.0, 60000.0, -6.0, 7.0, (-8i64 << 40) as f64, 9.0, 0.5, 0.25, 12.0];
        assert_eq!(stream.clone_dtoh(&out)?, expected);
    }

    fn small_floats_as_bits_and_as_other_crates_types(ctx, stream) {
        let (kernel, mut out) = (small_floats::get(&ctx)?, stream.alloc_zeros::<f32>(5)?);
        let halves = stream.clone_htod(&[0, 0x4500].map(F16::from_bits))?;
        let (h, b) = (F16::from_bits(0x3c00), Bf16::from_bits(0x4000));
        launch!(
            kernel,
            &stream,
            threads(1),
            &mut out,
            h,
            b,
            F8E4M3::from_bits(0x44),
            F8E5M2::from_bits(0x44),
            &halves
        )?;
        assert_eq!(stream.clone_dtoh(&out)?, [1.0, 2.0, 3.0, 4.0, 5.0]);

        let halves = stream.clone_htod(&[0.0, -5.0].map(half::f16::from_f32))?;
        let (h, b) = (half::f16::from_f32(-1.0), half::bf16::from_f32(-2.0));
        let (e4, e5) = (float8::F8E4M3::from_f32(-3.0), float8::F8E5M2::from_f32(-4.0));
        launch!(kernel, &stream, threads(1), &mut out, h, b, e4, e5, &halves)?;
        assert_eq!(stream.clone_dtoh(&out)?, [-1.0, -2.0, -3.0, -4.0, -5.0]);
    }

    fn structs_by_value_and_in_buffers(ctx, stream) {
        let input = stream.clone_htod(&[0.0f32, 6.5])?;
        let value = nested(ConstPtr::to(&input));
        let expected = [1.0, 2.0, 3.0, 4.5, -5.0, 6.0, 6.5, 7.0, 8.0, 9.0, 10.0];
        let (mut first, mut second) = (stream.alloc_zeros::<f64>(11)?, stream.alloc_zeros::<f64>(11)?);
        launch!(by_value::get(&ctx)?, &stream, threads(1), 0, value, &mut first)?;
        assert_eq!(stream.clone_dtoh(&first)?, expected);
        let buffer = stream.clone_htod(&[Nested::default(), value])?;
        launch!(by_pointer::get(&ctx)?, &stream, threads(1), &buffer, &mut second)?;
        assert_eq!(stream.clone_dtoh(&second)?, expected);
    }

    fn enums_and_vectors(ctx, stream) {
        let (mut number, mut pair) = (stream.alloc_zeros::<i32>(1)?, stream.alloc_zeros::<double2>(1)?);
        launch!(enums::get(&ctx)?, &stream, threads(1), &mut number, Mode::Multiply, Sign::Minus)?;
        assert_eq!(stream.clone_dtoh(&number)?, [-7]);
        let (a, b, c) =
            (float3 { x: 0.0, y: 0.0, z: 0.5 }, int2 { x: 0, y: 2 }, uchar4 { w: 200, ..Default::default() });
        launch!(vectors::get(&ctx)?, &stream, threads(1), a, b, c, &mut pair)?;
        assert_eq!(stream.clone_dtoh(&pair)?, [double2 { x: 2.5, y: 200.0 }]);
    }

    fn unions_and_bit_fields_are_bytes(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(5)?;
        let (bits, fields) =
            (Bits { bytes: 3f32.to_le_bytes() }, Fields { bytes_at_0: 0x125u32.to_le_bytes(), plain: 6 });
        launch!(
            opaque::get(&ctx)?,
            &stream,
            threads(1),
            bits,
            fields,
            Packed { c: 0, i: 77 },
            ConstPtr::null(),
            &mut out
        )?;
        assert_eq!(stream.clone_dtoh(&out)?, [3, 5, 0x12, 6, 77]);
    }

    fn pointers_to_pointers_and_to_arrays(ctx, stream) {
        let (row, mut out) = (stream.clone_htod(&[0.0f32, 0.0, 0.5])?, stream.alloc_zeros::<f32>(1)?);
        let rows = stream.clone_htod(&[ConstPtr::<f32>::null(), ConstPtr::to(&row)])?;
        launch!(
            indirect::get(&ctx)?,
            &stream,
            threads(1),
            &rows,
            &stream.clone_htod(&[[0; 4], [0, 0, 0, 4]])?,
            &mut out
        )?;
        assert_eq!(stream.clone_dtoh(&out)?, [4.5]);

        let input = stream.clone_htod(&[OnlyPointedTo { c: 1, n: 2 }])?;
        let mut out = stream.alloc_zeros::<ConstPtr<OnlyPointedTo>>(1)?;
        launch!(pass_on::get(&ctx)?, &stream, threads(1), &input, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [ConstPtr::to(&input)]);
    }

    fn void_null_optional_and_in_place_pointers(ctx, stream) {
        let (kernel, mut data, extra) = (raw::get(&ctx)?, stream.clone_htod(&[1i32])?, stream.clone_htod(&[0, 20i32])?);
        let own = MutPtr::to(&mut data);
        launch!(kernel, &stream, threads(1), own, own, ConstPtr::null())?;
        launch!(kernel, &stream, threads(1), &mut data, own, Some(&extra.slice(1..)))?;
        launch!(kernel, &stream, threads(1), &mut data.as_view_mut(), own, Some(&extra).filter(|_| false))?;
        assert_eq!(stream.clone_dtoh(&data)?, [221]);
    }

    fn integers_of_one_width_are_interchangeable(ctx, stream) {
        let (a, b, mut out) =
            (stream.clone_htod(&[1u64 << 40])?, stream.clone_htod(&[2usize])?, stream.alloc_zeros::<u64>(1)?);
        launch!(sum_sizes::get(&ctx)?, &stream, threads(1), &a, &b, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [(1 << 40) + 2]);
    }

    fn one_struct_serves_two_bundles(ctx, stream) {
        let mut points = stream.alloc_zeros::<Point>(2)?;
        names::origin::get(&ctx)?.write(&stream, &Point::default())?;
        names::weights::get(&ctx)?.write(&stream, &[0.0; 4])?;
        launch!(names::weigh::get(&ctx)?, &stream, threads(2), &mut points)?;
        launch!(shift::get(&ctx)?, &stream, threads(2), &mut points, names::Point { x: 1.0, y: 1.0 })?;
        assert_eq!(stream.clone_dtoh(&points)?, [Point { x: 1.0, y: 4.0 }, Point { x: 1.0, y: 5.0 }]);
    }

    fn the_users_own_struct(ctx, stream) {
        let by = Own { x: 1.0, y: 2.0 };
        let mut points = stream.clone_htod(&[by])?;
        launch!(shift_own::get(&ctx)?, &stream, threads(1), &mut points, by)?;
        launch!(BUNDLE.kernel::<(MutPtr<Own>, Own)>(&ctx, "shift")?, &stream, threads(1), (&mut points, by))?;
        assert_eq!(stream.clone_dtoh(&points)?, [Own { x: 3.0, y: 6.0 }]);
    }

    fn a_tensor_map_by_value(ctx, stream) {
        let input = stream.clone_htod(&Vec::from_iter((0..32 * 16).map(|i| i as f32)))?;
        let (mut out, mut map) = (stream.alloc_zeros::<f32>(32 * 16)?, tiles::CUtensorMap::default());
        use cuda_rt::cudarc::driver::sys::*;
        // SAFETY: the arrays describe two dimensions, and zero is "none" for each of the last four options.
        let code = unsafe {
            use std::mem::zeroed;
            let (ty, address) =
                (CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32, ConstPtr::<f32>::to(&input).address());
            let (size, stride, tile, step) = (&[32, 16], &[128], &[16, 16], &[1, 1]);
            cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                ty,
                2,
                address as _,
                size.as_ptr(),
                stride.as_ptr(),
                tile.as_ptr(),
                step.as_ptr(),
                zeroed(),
                zeroed(),
                zeroed(),
                zeroed(),
            )
        };
        code.result()?;
        launch!(tiles::swap_hopper::get(&ctx)?, &stream, LaunchConfig::new(2, [16, 16]), map, &mut out, 32)?;
        assert_eq!(stream.clone_dtoh(&out)?, Vec::from_iter((0..32 * 16).map(|i| (i ^ 16) as f32)));
    }
}
