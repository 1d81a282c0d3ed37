//! Bundles that were linked at build time.

use crate::threads;
use cuda_rt::cudarc::driver::CudaContext;
use cuda_rt::{FallbackStrategy, LoadOptions, MutPtr};
use cuda_tests::{assembled_apart, finished, linked_at_load, linked_ptx, merged, mixed, mixed_lto, sine};

#[cuda_rt::cuda_kernel(bundle = "mixed", name = "plain_cubin")]
#[unchecked]
fn refined(out: &mut [i32], x: f32);

gpu_tests! {
    fn files_that_share_nothing_are_one_module(_, _) {
        for strategy in [FallbackStrategy::default(), FallbackStrategy::PtxOnly] {
            let ctx = CudaContext::new_non_primary(0, 0)?;
            let stream = ctx.default_stream();
            for bundle in [merged::BUNDLE, assembled_apart::BUNDLE] {
                let module = bundle.load_with(&ctx, LoadOptions::new().strategy(strategy))?;
                merged::gain::get(&module)?.write(&stream, &3.0)?;
                for name in ["first", "second"] {
                    let (kernel, mut out) = (module.kernel::<(MutPtr<f32>,)>(name)?, stream.alloc_zeros::<f32>(1)?);
                    launch!(kernel, &stream, threads(1).shared_bytes(8), (&mut out,))?;
                    assert_eq!(stream.clone_dtoh(&out)?, [6.0]);
                }
                launch!(module.kernel::<(i32,)>("add_to_total<int>")?, &stream, threads(1), (5,))?;
                launch!(merged::count_call::get(&module)?, &stream, threads(1))?;
                assert_eq!(module.global::<i32>("_Z5totalIiE")?.read(&stream)?, 7);
                assert_eq!(module.global::<i32>("calls")?.read(&stream)?, 1);
            }
        }
    }

    fn functions_and_variables_resolve_across_every_kind_of_input(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(6)?;
        launch!(mixed::call_all::get(&ctx)?, &stream, threads(1), 10, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [11, 12, 13, 14, 15, 4]);
        mixed::offset_library::get(&ctx)?.write(&stream, &50i32.to_le_bytes())?;
        launch!(mixed::call_all::get(&ctx)?, &stream, threads(1), 10, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?[4], 60);
        launch!(mixed_lto::call_all::get(&ctx)?, &stream, threads(1), 20, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [21, 22, 23, 24, 25, 4]);
    }

    fn every_kind_of_input_gives_kernels(ctx, stream) {
        let mut out = stream.alloc_zeros::<i32>(8)?;
        launch!(mixed::mangled_ptx::get(&ctx)?, &stream, threads(1), &mut out, 10.0)?;
        launch!(mixed::mangled_cubin::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(1..), 10.0)?;
        launch!(mixed::mangled_fatbin::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(2..), 10.0)?;
        launch!(mixed::mangled_object::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(3..), 10.0)?;
        launch!(mixed::mangled_library::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(4..), 10.0)?;
        launch!(finished::mangled_finished::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(5..), 10.0)?;
        launch!(mixed::plain_ptx::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(6..), 10.0f32)?;
        launch!(refined::get(&ctx)?, &stream, threads(1), &mut out.slice_mut(7..), 10.0)?;
        assert_eq!(stream.clone_dtoh(&out)?, [10, 20, 30, 40, 50, 60, 11, 12]);
    }

    fn nvvm_ir_calls_libdevice(ctx, stream) {
        let mut out = stream.alloc_zeros::<f32>(2)?;
        launch!(sine::sine::get(&ctx)?, &stream, threads(1), 0.5f32, &mut out)?;
        launch!(mixed::sine::get(&ctx)?, &stream, threads(1), 0.5f32, &mut out.slice_mut(1..))?;
        assert!(stream.clone_dtoh(&out)?.iter().all(|value| (value - 0.5f32.sin()).abs() < 1e-6));
    }

    fn a_linked_bundle_runs_on_a_gpu_newer_than_its_cubins(ctx, stream) {
        let (position, mut velocity) = (stream.clone_htod(&[2.0f32])?, stream.alloc_zeros::<f32>(1)?);
        let (at_load, with_lto) = (linked_at_load::accelerate::get(&ctx)?, linked_ptx::accelerate::get(&ctx)?);
        assert_eq!([at_load.image(), with_lto.image()].map(|image| image.to_string()), ["compute_80 PTX"; 2]);
        linked_at_load::stiffness::get(&ctx)?.write(&stream, &3.0)?;
        linked_ptx::stiffness::get(&ctx)?.write(&stream, &10.0)?;
        launch!(at_load, &stream, threads(1), 1, 1.0, &position, &mut velocity)?;
        launch!(with_lto, &stream, threads(1), 1, 1.0, &position, &mut velocity)?;
        assert_eq!(stream.clone_dtoh(&velocity)?, [-26.0]);
    }
}
