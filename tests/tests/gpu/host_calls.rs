//! Calling the host functions of libraries.

use crate::assert_error;
use cuda_rt::cudarc::driver::CudaContext;
use cuda_rt::{ErrorKind, F16, MutPtr};
use cuda_tests::libraries::{linked, linked_at_load, nested, ops, optimised, unfit};

/// Calls a function whose test has sized the buffers for it.
macro_rules! call {
    ($($function:ident)::+ ($($argument:expr),*)) => {
        // SAFETY: each test passes buffers of the sizes that its function touches.
        unsafe { $($function)::+($($argument),*) }
    };
}

gpu_tests! {
    fn a_launcher_takes_buffers_a_struct_and_the_stream(ctx, _) {
        let stream = ctx.new_stream()?;
        let x = stream.clone_htod(&Vec::from_iter((0..600).map(|i| i as f32)))?;
        let mut y = stream.alloc_zeros::<f32>(600)?;
        call!(ops::launch_scale(&stream, &x, &mut y, 2.0, ops::Shape { rows: 20, cols: 30 }))?;
        assert!(stream.clone_dtoh(&y)?.into_iter().eq((0..600).map(|i| 2.0 * i as f32)));
        assert_eq!(call!(ops::widen(&stream, F16::from_bits(0x3e00)))?, 1.5);
        cuda_tests::libraries::check_values(&stream)?;
    }

    fn private_kernels_lambdas_and_variables_are_found(_, stream) {
        let mut p = stream.alloc_zeros::<i32>(4)?;
        let before = call!(ops::count_calls(&stream, &mut p, &stream))?;
        assert_eq!(call!(ops::count_calls(&stream, &mut p, &stream))?, before + 1);
        call!(ops::add_ints(&stream, &mut p, 10))?;
        assert_eq!(stream.clone_dtoh(&p)?, [10, 11, 12, 13]);
    }

    fn a_call_is_ordered_with_other_streams(ctx, default_stream) {
        let [writer, reader] = [ctx.new_stream()?, ctx.new_stream()?];
        let mut p = reader.alloc_zeros::<i32>(4)?;
        call!(ops::fill_by_integer(&writer, &mut p, 1, &writer))?;
        assert_eq!(reader.clone_dtoh(&p)?, [1; 4]);
        call!(ops::fill_by_pointer(&writer, &mut p, 2, &writer))?;
        call!(ops::add_ints(&reader, &mut p, 1))?;
        assert_eq!(writer.clone_dtoh(&p)?, [3; 4]);
        call!(ops::fill_on_the_default_stream(&default_stream, &mut p, 4))?;
        assert_eq!(reader.clone_dtoh(&p)?, [4; 4]);

        let mismatched = call!(ops::fill_by_integer(&writer, &mut p, 5, &reader));
        assert_error(mismatched, ErrorKind::InvalidInput, &["the stream for `stream` of `fill_by_integer`"]);
        assert!(call!(ops::streams_differ(&writer, &writer, &reader))?);
    }

    fn a_failed_launch_is_an_error_whatever_the_cpp_does_with_it(_, stream) {
        let mut p = stream.alloc_zeros::<i32>(4)?;
        let ignored = call!(ops::ignores_a_failure(&stream, &mut p));
        assert_error(ignored, ErrorKind::Driver, &["`ignores_a_failure` failed", "cudaErrorInvalid"]);
        let discarded = call!(ops::discards_a_failure(&stream, &mut p));
        assert_error(discarded, ErrorKind::Driver, &["`discards_a_failure` failed", "cudaErrorInvalid"]);
        call!(ops::recovers(&stream, &mut p))?;
        assert_eq!(stream.clone_dtoh(&p)?, [2; 4]);

        let returned = call!(ops::returns_a_failure(&stream)).unwrap_err();
        assert_eq!(returned.driver_code(), Some(801), "{returned}");
        assert_error(call!(ops::ignores_a_failed_call(&stream)), ErrorKind::Driver, &["cudaErrorInvalidDevice"]);
        call!(ops::handles_a_failed_call(&stream))?;
    }

    fn an_earlier_error_is_not_blamed_on_a_later_call(_, stream) {
        let mut p = stream.alloc_zeros::<i32>(4)?;
        let address = MutPtr::<i32>::to(&mut p).address() as *mut i32;
        call!(ops::raw::ignores_a_failure(address, stream.cu_stream()));
        call!(ops::add_ints(&stream, &mut p, 1))?;
        call!(ops::raw::ignores_a_failure(address, stream.cu_stream()));
        call!(ops::fill_by_pointer(&stream, &mut p, 7, &stream))?;
        assert_eq!(stream.clone_dtoh(&p)?, [7; 4]);
    }

    fn an_exception_is_an_error_and_the_work_before_it_is_ordered(ctx, _) {
        let [writer, reader] = [ctx.new_stream()?, ctx.new_stream()?];
        let mut p = reader.alloc_zeros::<i32>(4)?;
        for (what, text) in [(2, "not derived from std::exception"), (1, "a plain string"), (0, "no such head size")] {
            assert_error(call!(ops::throws(&writer, &mut p, what)), ErrorKind::Exception, &["`throws` threw", text]);
            assert_eq!(reader.clone_dtoh(&p)?, [what; 4]);
        }
    }

    fn missing_code_is_explained(_, stream) {
        let mut p = stream.alloc_zeros::<i32>(1)?;
        let parts = ["`for_ampere` cannot run", "no image of kernels/host/one.cu", "90 in CUDA_BUILD_ARCHS", "sm_80 cubin"];
        assert_error(call!(unfit::for_ampere(&stream, &mut p)), ErrorKind::NoImage, &parts);
        assert_error(call!(ops::for_older_gpus(&stream, &mut p)), ErrorKind::NotFound, &["`for_older_gpus`", "`..80`"]);
    }

    fn a_call_works_from_a_new_thread_and_in_a_context_of_its_own(primary, _) {
        let own = CudaContext::new_non_primary(0, 0)?;
        let mut stranger = primary.default_stream().alloc_zeros::<i32>(4)?;
        assert_error(call!(ops::add_ints(&own.default_stream(), &mut stranger, 1)), ErrorKind::WrongContext, &["`p`"]);
        for ctx in [&own, &primary, &own] {
            let stream = ctx.new_stream()?;
            let mut p = stream.alloc_zeros::<i32>(4)?;
            std::thread::scope(|scope| scope.spawn(|| call!(ops::add_ints(&stream, &mut p, 5))).join().unwrap())?;
            assert_eq!(stream.clone_dtoh(&p)?, [5; 4]);
        }
    }

    fn linked_device_code_runs(_, stream) {
        let mut p = stream.alloc_zeros::<i32>(4)?;
        call!(linked::shift_linked(&stream, &mut p, 1))?;
        call!(linked_at_load::shift_linked_at_load(&stream, &mut p, 10))?;
        call!(optimised::shift_optimised(&stream, &mut p, 100))?;
        call!(nested::shift_nested(&stream, &mut p, 1000))?;
        assert_eq!(stream.clone_dtoh(&p)?, [1111; 4]);
        stream.synchronize()?;
        assert_eq!([call!(linked::count_call(&stream))?, call!(linked::count_call(&stream))?], [1, 2]);
    }

    fn a_call_can_be_captured(ctx, _) {
        let stream = ctx.new_stream()?;
        let mut p = stream.alloc_zeros::<i32>(4)?;
        // SAFETY: nothing else uses the context, and the buffer outlives the graph.
        let graph = unsafe { cuda_rt::capture(&stream, || ops::add_ints(&stream, &mut p, 3)) }?;
        graph.launch()?;
        graph.launch()?;
        assert_eq!(stream.clone_dtoh(&p)?, [6; 4]);
    }
}
