//! cudarc's own functions, PTX as text, and erased pointers.
//!
//! It matters who first loads a bundle into a context, so these tests make contexts of their own.

use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use cuda_rt::{ConstPtr, ErrorKind, MutPtr, Result, Void};
use cuda_tests::{counter, limited, linked_at_load, local_counter, older, options, unfit};
use std::sync::Arc;

fn next(stream: &Arc<CudaStream>, function: &CudaFunction) -> Result<i32> {
    let mut out = stream.alloc_zeros::<i32>(1)?;
    // SAFETY: the kernel writes one `int`.
    unsafe {
        stream
            .launch_builder(function)
            .arg(&mut out)
            .launch(LaunchConfig { block_dim: (1, 1, 1), ..LaunchConfig::for_num_elems(1) })
    }?;
    Ok(stream.clone_dtoh(&out)?[0])
}

fn check_saxpy(stream: &Arc<CudaStream>, function: &CudaFunction) -> Result<()> {
    let x = stream.clone_htod(&[1.0f32, 2.0])?;
    let mut y = stream.clone_htod(&[10.0f32, 20.0])?;
    let mut builder = stream.launch_builder(function);
    // SAFETY: both buffers hold the two elements that the kernel touches.
    unsafe { builder.arg(&2usize).arg(&3.0f32).arg(&x).arg(&mut y).launch(LaunchConfig::for_num_elems(2)) }?;
    assert_eq!(stream.clone_dtoh(&y)?, [13.0, 26.0]);
    Ok(())
}

gpu_tests! {
    fn cudarcs_functions_and_later_handles_share_their_variables(_, _) {
        let ctx = CudaContext::new_non_primary(0, 0)?;
        let stream = ctx.default_stream();
        let function = counter::BUNDLE.cudarc_function(&ctx, "next")?;
        counter::count::get(&ctx)?.write(&stream, &40)?;
        assert_eq!(next(&stream, &function)?, 41);

        let handle = counter::next::get(&ctx)?;
        let mut out = stream.alloc_zeros::<i32>(1)?;
        launch!(handle, &stream, threads(1), &mut out)?;
        let from_thread = std::thread::scope(|scope| scope.spawn(|| counter::BUNDLE.cudarc_function(&ctx, "next")).join());
        assert_eq!(next(&stream, &from_thread.unwrap()?)?, 43);
        assert_eq!(handle.as_raw(), function.cu_function());
    }

    fn a_function_holds_its_context_and_the_bundle_does_not(_, _) {
        let ctx = CudaContext::new_non_primary(0, 0)?;
        let (function, weak) = (counter::BUNDLE.cudarc_function(&ctx, "next")?, Arc::downgrade(&ctx));
        assert_eq!(next(&ctx.default_stream(), &function)?, 1);
        // Each call of `context` lets go of what no function holds.
        drop(function);
        cuda_rt::context(0)?;
        let function = counter::BUNDLE.cudarc_function(&ctx, "next")?;
        drop(ctx);
        cuda_rt::context(0)?;
        assert_eq!(next(&weak.upgrade().unwrap().default_stream(), &function)?, 2);
        drop(function);
        cuda_rt::context(0)?;
        assert_eq!(weak.strong_count(), 0);
    }

    fn after_a_handle_only_a_bundle_without_variables_is_loaded_again(_, _) {
        let ctx = CudaContext::new_non_primary(0, 0)?;
        for bundle in [counter::BUNDLE, local_counter::BUNDLE] {
            bundle.load(&ctx)?;
            assert_error(bundle.cudarc_function(&ctx, "next"), ErrorKind::Conflict, &["its own variables", "before any"]);
        }
        options::saxpy::get(&ctx)?;
        check_saxpy(&ctx.default_stream(), &options::BUNDLE.cudarc_function(&ctx, "saxpy")?)?;
    }

    fn cudarcs_functions_get_our_selection_and_errors(_, _) {
        let ctx = CudaContext::new_non_primary(0, 0)?;
        check_saxpy(&ctx.default_stream(), &older::BUNDLE.cudarc_function(&ctx, "saxpy")?)?;
        assert_eq!(older::BUNDLE.load(&ctx)?.image().to_string(), "compute_80 PTX");
        let linked = linked_at_load::BUNDLE;
        linked.cudarc_function(&ctx, linked.kernels()[0].name())?;

        assert_error(unfit::BUNDLE.cudarc_function(&ctx, "saxpy"), ErrorKind::NoImage, &["sm_86 cubin"]);
        assert_error(older::BUNDLE.cudarc_function(&ctx, "saxpi"), ErrorKind::NotFound, &["did you mean `saxpy`"]);
        assert_error(limited::BUNDLE.cudarc_function(&ctx, "saxpy"), ErrorKind::NotFound, &["it exists for sm_80"]);
    }

    fn cudarc_loads_a_bundles_ptx(ctx, stream) {
        check_saxpy(&stream, &ctx.load_module(options::BUNDLE.ptx()?.into())?.load_function("saxpy")?)?;
    }

    fn erased_pointers_take_any_buffer(ctx, stream) {
        let saxpy = older::BUNDLE.kernel::<(usize, f32, ConstPtr<Void>, MutPtr<Void>)>(&ctx, "saxpy")?;
        let x = stream.clone_htod(&2.0f32.to_le_bytes())?;
        let mut y = stream.alloc_zeros::<f32>(1)?;
        launch!(saxpy, &stream, threads(1), (1, 3.0, &x, &mut y))?;
        assert_eq!(stream.clone_dtoh(&y)?, [6.0]);
    }
}
