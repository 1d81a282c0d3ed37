//! The corners of ordering: unified memory, two `CudaContext` values, and captures.

use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::{CudaContext, sys::CUmemAttach_flags};
use cuda_rt::{ConstPtr, ErrorKind};
use cuda_tests::launch::{add, slow_add};

gpu_tests! {
    fn the_host_waits_for_a_kernel_that_writes_unified_memory(ctx, _) {
        for stream in [ctx.default_stream(), ctx.per_thread_stream()] {
            let input = stream.clone_htod(&[40.0f32])?;
            // SAFETY: the element is written before it is read.
            let mut unified = unsafe { ctx.alloc_unified::<f32>(1, true) }?;
            launch!(slow_add::get(&ctx)?, &stream, threads(1), &input, 2.0, &mut unified)?;
            assert_eq!(unified.as_slice()?, [42.0]);
        }
    }

    fn a_buffer_is_ordered_with_a_stream_of_another_context_value(ctx, default_stream) {
        let created = CudaContext::new(0)?.new_stream()?;
        let (input, mut out) = (created.clone_htod(&[40.0f32])?, created.alloc_zeros::<f32>(1)?);
        launch!(slow_add::get(&ctx)?, &default_stream, threads(1), &input, 2.0, &mut out)?;
        assert_eq!(created.clone_dtoh(&out)?, [42.0]);
    }

    fn taking_an_address_does_not_hide_a_read(ctx, _) {
        let (one, other) = (ctx.new_stream()?, ctx.new_stream()?);
        let (mut input, mut out) = (one.clone_htod(&[40.0f32])?, other.alloc_zeros::<f32>(1)?);
        launch!(slow_add::get(&ctx)?, &other, threads(1), &input, 2.0, &mut out)?;
        let _ = ConstPtr::<f32>::to(&input);
        one.memset_zeros(&mut input)?;
        assert_eq!(other.clone_dtoh(&out)?, [42.0]);
    }

    fn unified_memory_that_was_used_before_is_captured(ctx, _) {
        let add = add::get(&ctx)?;
        for attach in [CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE] {
            let stream = ctx.new_stream()?;
            let input = stream.clone_htod(&[40.0f32])?;
            // SAFETY: the element is written before it is read.
            let mut unified = unsafe { ctx.alloc_unified::<f32>(1, true) }?;
            unified.attach(&stream, attach)?;
            launch!(add, &stream, threads(1), 1, &input, 1.0, &mut unified)?;
            let work = || launch!(add, &stream, threads(1), 1, &input, 2.0, &mut unified);
            // SAFETY: the test has the context to itself, and the buffers outlive the graph.
            let graph = unsafe { cuda_rt::capture(&stream, work) }?;
            assert_eq!(unified.as_slice()?, [41.0]);
            graph.launch()?;
            stream.synchronize()?;
            assert_eq!(unified.as_slice()?, [42.0]);
        }
    }

    fn a_capture_on_the_per_thread_stream_says_why_it_refuses_unified_memory(ctx, _) {
        let (stream, add) = (ctx.per_thread_stream(), add::get(&ctx)?);
        let input = stream.clone_htod(&[40.0f32])?;
        // SAFETY: the element is never read.
        let mut unified = unsafe { ctx.alloc_unified::<f32>(1, true) }?;
        let mut work = || launch!(add, &stream, threads(1), 1, &input, 2.0, &mut unified);
        work()?;
        // SAFETY: as above.
        let refused = unsafe { cuda_rt::capture(&stream, work) };
        assert_error(refused, ErrorKind::InvalidInput, &["`out` of `add` is unified memory", "a created stream"]);
    }
}
