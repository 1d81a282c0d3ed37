//! Ordinary programs that would give wrong numbers if a slow kernel were not waited for.

use crate::assert_error;
use cuda_rt::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cuda_rt::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use cuda_rt::{ErrorKind, Result, cuda_kernel};
use cuda_tests::libraries::strays;
use cuda_tests::races::gain;
use std::sync::Arc;

#[cuda_kernel(bundle = "races", unsafe(grid = 1, block = 1, requires(from.len() > 0, to.len() > 0)))]
fn slow_copy(from: &[f32], to: &mut [f32]);
#[cuda_kernel(bundle = "races", unsafe(grid = 1, block = 1, requires(from.len() > 0, to.len() > 0)))]
fn copy(from: &[f32], to: &mut [f32]);
#[cuda_kernel(bundle = "races", unsafe(grid = 1, block = 1, requires(to.len() > 0)))]
fn fill(to: &mut [f32], value: f32);
#[cuda_kernel(bundle = "races", unsafe(grid = 1, block = 1, requires(to.len() > 0)))]
fn read_gain(to: &mut [f32]);

/// Our context and one of cudarc's own. The kernels are loaded, since loading one waits for the GPU.
fn both_contexts(ours: Arc<CudaContext>) -> Result<[Arc<CudaContext>; 2]> {
    slow_copy::get(&ours)?;
    copy::get(&ours)?;
    fill::get(&ours)?;
    read_gain::get(&ours)?;
    Ok([ours, CudaContext::new(0)?])
}

/// A buffer that holds 1, and two that hold 0.
fn buffers(stream: &Arc<CudaStream>) -> Result<[CudaSlice<f32>; 3]> {
    Ok([stream.clone_htod(&[1.0])?, stream.alloc_zeros(1)?, stream.alloc_zeros(1)?])
}

gpu_tests! {
    fn a_write_or_a_drop_waits_for_a_reader_that_is_not_the_last(ctx, _) {
        for ctx in both_contexts(ctx)? {
            for (reads_by_copying, drops) in [(false, false), (false, true), (true, false), (true, true)] {
                let (one, other) = (ctx.new_stream()?, ctx.new_stream()?);
                let [mut x, mut y, mut z] = buffers(&other)?;
                slow_copy::get(&ctx)?.call(&one, &x.slice(..), &mut y)?;
                if reads_by_copying { other.memcpy_dtod(&x, &mut z)? } else { copy::get(&ctx)?.call(&other, &x, &mut z)? }
                if drops {
                    drop(x);
                    x = other.alloc_zeros(1)?;
                }
                other.memset_zeros(&mut x)?;
                assert_eq!(one.clone_dtoh(&y)?, [1.0]);
            }
        }
    }

    fn a_call_waits_for_the_last_user_of_memory_that_was_just_allocated(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let (home, other) = (ctx.new_stream()?, ctx.new_stream()?);
            let [x, mut dropped, _spare] = buffers(&home)?;
            slow_copy::get(&ctx)?.call(&home, &x, &mut dropped)?;
            drop(dropped);
            // SAFETY: the call writes it before anything reads it.
            let mut y = unsafe { home.alloc::<f32>(1) }?;
            fill::get(&ctx)?.call(&other, &mut y, 5.0)?;
            ctx.synchronize()?;
            assert_eq!(other.clone_dtoh(&y)?, [5.0]);
        }
    }

    fn copies_on_a_stream_of_another_wrapper_are_ordered_once_a_call_has_used_it(ctx, _) {
        let [ours, theirs] = both_contexts(ctx)?;
        let (own, foreign) = (ours.new_stream()?, theirs.default_stream());
        let [one, mut x, mut y] = buffers(&own)?;
        slow_copy::get(&ours)?.call(&foreign, &one, &mut y)?;
        foreign.memcpy_dtod(&one, &mut x)?;
        fill::get(&ours)?.call(&own, &mut x, 5.0)?;
        ours.synchronize()?;
        assert_eq!(own.clone_dtoh(&x)?, [5.0]);
    }

fn each_of_many_queued_writes_keeps_its_value(ctx, _) {
        const WRITES: usize = 3000;
        let (stream, gain, read) = (ctx.new_stream()?, gain::get(&ctx)?, read_gain::get(&ctx)?);
        let [x, mut y, _] = buffers(&stream)?;
        let mut seen = stream.alloc_zeros::<f32>(WRITES)?;
        slow_copy::get(&ctx)?.call(&stream, &x, &mut y)?;
        for index in 0..WRITES {
            gain.write(&stream, &(index as f32))?;
            read.call(&stream, &mut seen.slice_mut(index..))?;
        }
        assert_eq!(stream.clone_dtoh(&seen)?, Vec::from_iter((0..WRITES).map(|index| index as f32)));
    }

fn the_per_thread_stream_is_ordered_across_threads(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let stream = ctx.per_thread_stream();
            let [x, mut y, mut z] = buffers(&stream)?;
            slow_copy::get(&ctx)?.call(&stream, &x, &mut y)?;
            let elsewhere = || Result::<_>::Ok(copy::get(&ctx)?.call(&stream, &y, &mut z).map(|()| stream.clone_dtoh(&z))??);
            assert_eq!(std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?, [1.0]);
        }
    }

    fn a_call_is_refused_in_cudarcs_capture_and_recorded_in_ours(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let (stream, fill) = (ctx.per_thread_stream(), fill::get(&ctx)?);
            let mut scratch = stream.alloc_zeros::<f32>(1)?;
            stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
            assert_error(fill.call(&stream, &mut scratch, 6.0), ErrorKind::Contract, &["`fill`", "`cuda_rt::capture`"]);
            stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;

            // SAFETY: the test has the context to itself, and the buffer outlives the graph.
            unsafe { cuda_rt::capture(&stream, || fill.call(&stream, &mut scratch, 7.0)) }?.launch()?;
            assert_eq!(stream.clone_dtoh(&scratch)?, [7.0]);
        }
    }

    fn work_outlives_the_stream_that_it_was_queued_on(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let [x, mut y, _] = buffers(&ctx.default_stream())?;
            slow_copy::get(&ctx)?.call(&ctx.new_stream()?, &x, &mut y)?;
            assert_eq!(ctx.default_stream().clone_dtoh(&y)?, [1.0]);
        }
    }

    fn a_stream_that_is_made_after_a_fork_waits_for_earlier_work(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let stream = ctx.default_stream();
            let [x, mut y, mut z] = buffers(&stream)?;
            slow_copy::get(&ctx)?.call(&stream, &x, &mut y)?;
            let (_fork, other) = (stream.fork()?, ctx.new_stream()?);
            copy::get(&ctx)?.call(&other, &y, &mut z)?;
            assert_eq!(other.clone_dtoh(&z)?, [1.0]);
        }
    }

    fn the_host_waits_for_a_copy_to_pinned_memory(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let stream = ctx.default_stream();
            let [x, mut y, _] = buffers(&stream)?;
            // SAFETY: it is filled before it is read.
            let mut pinned = unsafe { ctx.alloc_pinned_with_flags::<f32>(1, 0)? };
            pinned.as_mut_slice()?.fill(0.0);
            slow_copy::get(&ctx)?.call(&stream, &x, &mut y)?;
            stream.memcpy_dtoh(&y, &mut pinned)?;
            assert_eq!(pinned.as_slice()?, [1.0]);
        }
    }

    fn a_variable_is_ordered_with_kernels_on_other_streams(ctx, _) {
        for ctx in both_contexts(ctx)? {
            let (one, other, gain) = (ctx.new_stream()?, ctx.new_stream()?, gain::get(&ctx)?);
            let [x, mut y, mut z] = buffers(&one)?;
            gain.write(&one, &2.0)?;
            slow_copy::get(&ctx)?.call(&one, &x, &mut y)?;
            gain.write(&one, &3.0)?;
            read_gain::get(&ctx)?.call(&other, &mut z)?;
            assert_eq!(other.clone_dtoh(&z)?, [3.0]);

            slow_copy::get(&ctx)?.call(&one, &x, &mut y)?;
            read_gain::get(&ctx)?.call(&one, &mut z)?;
            gain.write(&other, &4.0)?;
            assert_eq!(one.clone_dtoh(&z)?, [3.0]);
        }
    }

    fn a_host_function_is_ordered_whichever_stream_it_uses(ctx, _) {
        let (stream, slow_copy) = (ctx.new_stream()?, slow_copy::get(&ctx)?);
        // The first round loads the library's kernels, which waits for the GPU.
        for function in (0..5).chain(0..5) {
            let [x, mut y, mut z] = buffers(&stream)?;
            slow_copy.call(&stream, &x, &mut y)?;
            // SAFETY: each buffer holds one number.
            unsafe {
                match function {
                    0 => stream.memcpy_htod(&[strays::total(&stream, &y, 1)?], &mut z)?,
                    1 => strays::copy_forgetting(&stream, &y, &mut z)?,
                    2 => strays::memcpy_forgetting(&stream, &y, &mut z)?,
                    3 => strays::copy_by_a_graph(&stream, &y, &mut z)?,
_ => strays::copy_on_its_own(&stream, &y, &mut z)?,
                }
            }
            assert_eq!(stream.clone_dtoh(&z)?, [1.0], "function {function}");
        }
    }
}
