//! Raw streams, another runtime's buffers, and a library's own types and statuses.

use crate::{assert_error, threads};
use cuda_rt::cudarc::driver::{CudaContext, CudaStream};
use cuda_rt::{ErrorKind, MutPtr, RawStream, Result};
use cuda_tests::launch::{add, slow_add};
use cuda_tests::libraries::{ops, strays};
use cuda_tests::twin;
use std::error::Error;

fn raw(stream: &CudaStream) -> Result<RawStream> {
    // SAFETY: each test keeps its streams and its context.
    unsafe { RawStream::new(stream.cu_stream().cast()) }
}

gpu_tests! {
    fn a_raw_stream_finds_its_context_from_any_thread(primary, _) {
        for ctx in [primary, CudaContext::new_non_primary(0, 0)?] {
            let stream = ctx.new_stream()?;
            let (input, mut out) = (stream.clone_htod(&[40.0f32])?, stream.alloc_zeros::<f32>(1)?);
            let elsewhere = || {
                assert_error(raw(&ctx.default_stream()), ErrorKind::WrongContext, &["this thread has none"]);
                let raw = raw(&stream)?;
                let kernel = slow_add::get(&raw)?;
                assert_eq!(kernel.as_raw(), slow_add::get(&ctx)?.as_raw());
                assert_eq!(kernel.context().cu_ctx(), ctx.cu_ctx());
                launch!(kernel, &raw, threads(1), &input, 2.0, &mut out)
            };
            std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap())?;
            assert_eq!(ctx.default_stream().clone_dtoh(&out)?, [42.0]);
        }
    }

    fn the_null_stream_is_that_of_the_current_context(ctx, stream) {
        let (kernel, level) = (add::get(&ctx)?, twin::level::get(&ctx)?);
        let null = raw(&stream)?;
        level.write(&null, &7)?;
        assert_eq!(level.read(&null)?, 7);

        let other = CudaContext::new_non_primary(0, 0)?;
        let refused = launch!(kernel, &raw(&other.default_stream())?, threads(1), 0, MutPtr::null(), 0.0, MutPtr::null());
        assert_error(refused, ErrorKind::WrongContext, &["the handle of `add`"]);
    }

    fn a_host_function_takes_a_raw_stream_and_its_failures_are_caught(ctx, _) {
        let stream = ctx.new_stream()?;
        let (raw, mut buffer) = (raw(&stream)?, stream.alloc_zeros::<i32>(4)?);
        let address = MutPtr::to(&mut buffer);
        // SAFETY: the buffer holds four numbers.
        unsafe {
            ops::fill_by_pointer(&raw, address, 3, raw)?;
            assert_error(ops::discards_a_failure(&raw, address), ErrorKind::Driver, &["`discards_a_failure` failed"]);
        }
        assert_eq!(stream.clone_dtoh(&buffer)?, [4; 4]);
    }

    fn a_librarys_own_status_becomes_an_error(_, stream) {
        let mut buffer = stream.clone_htod(&[1, 2])?;
        let lengths: MutPtr<std::num::Saturating<i32>> = MutPtr::<i32>::to(&mut buffer).cast();
        // SAFETY: the buffer holds two lengths.
        let stretch = |count| unsafe { strays::stretch_all(&stream, lengths, count) };
        stretch(2)?;
        assert_eq!(stream.clone_dtoh(&buffer)?, [2, 4]);
        let error = stretch(-1).unwrap_err();
        assert_eq!(error.source().unwrap().downcast_ref::<std::io::Error>().unwrap().raw_os_error(), Some(22));
        assert_error::<()>(Err(error), ErrorKind::Status, &["`stretch_all` failed: Invalid argument"]);
        assert_error(stretch(0), ErrorKind::Driver, &["`stretch_all` failed", "cudaErrorInvalid"]);
    }
}
