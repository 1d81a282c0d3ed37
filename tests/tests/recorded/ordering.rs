//! Which events a launch waits for and records. The crate in `tests/ordering` checks that they are enough.

use crate::fake::Fake;
use cuda_rt::cudarc::driver::{CudaContext, CudaStream, PushKernelArg, sys::CUmemAttach_flags};
use cuda_rt::{Buffer, ConstPtr, ErrorKind, LaunchConfig, MutPtr, RawStream, Result, Stream, Work};
use cuda_tests::assert_error;
use cuda_tests::families::map;
use cuda_tests::launch::add;

const ONE: cudarc::driver::LaunchConfig =
    cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

#[test]
fn a_safe_call_needs_no_more_events_than_cudarcs_builder() -> Result<()> {
    let fake = Fake::start();
    let (stream, square) = (fake.ctx.new_stream()?, map::<f32>::select(&fake.ctx, "square")?);
    let (input, mut output) = (stream.alloc_zeros::<f32>(2)?, stream.alloc_zeros::<f32>(2)?);
    let theirs = fake.ctx.load_module("".into())?.load_function("square")?;
    square.call(&stream, &input, &mut output, 2)?;
    // SAFETY: the fake driver runs no kernel.
    let expected = fake.calls(|| unsafe { stream.launch_builder(&theirs).arg(&input).arg(&mut output).launch(ONE) });
    assert_eq!(kinds(&fake.calls(|| square.call(&stream, &input, &mut output, 2))), kinds(&expected));
    Ok(())
}

#[test]
fn the_ways_to_the_raw_cost_use_no_event() -> Result<()> {
    let fake = Fake::start();
    let kernel = add::get(&fake.ctx)?;
    let calls_on = |stream: &std::sync::Arc<CudaStream>| -> Result<String> {
        let (input, mut out) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<f32>(1)?);
        Ok(kinds(&fake.calls(|| launch!(kernel, stream, ONE, 0, &input, 0.0, &mut out))))
    };
    assert_eq!(calls_on(&CudaContext::new(0)?.default_stream())?, "launch");
    let untracked = CudaContext::new(0)?;
    // SAFETY: the fake driver runs no kernel.
    unsafe { untracked.disable_event_tracking() };
    assert_eq!(calls_on(&untracked.new_stream()?)?, "launch");

    fake.set_variable_size(64);
    let stream = fake.ctx.new_stream()?;
    cuda_tests::launch::one::get(&stream)?.write(&stream, &[0; 16])?;
    let raw = stream.raw()?;
    assert_eq!(kinds(&fake.calls(|| launch!(kernel, &raw, ONE, 0, ConstPtr::null(), 0.0, MutPtr::null()))), "launch");
    Ok(())
}

/// A buffer of another runtime, which has this stream and does this with its work.
struct Foreign(RawStream, fn(Work<'_>, RawStream) -> Result<()>);

// SAFETY: the fake driver runs no kernel.
unsafe impl Buffer for Foreign {
    type Pointer = MutPtr<f32>;

    fn len(&self) -> usize {
        1
    }

    fn lend(&mut self, work: Work<'_>) -> Result<()> {
        (self.1)(work, self.0)
    }
}

#[test]
fn another_runtimes_buffer_orders_or_refuses_the_work() -> Result<()> {
    let fake = Fake::start();
    let (kernel, streams) = (add::get(&fake.ctx)?, [fake.ctx.new_stream()?, fake.ctx.new_stream()?]);
    let [home, other] = [streams[0].raw()?, streams[1].raw()?];
    let launch = |stream, lend| launch!(kernel, &stream, ONE, 0, ConstPtr::null(), 0.0, Foreign(home, lend));

    assert_eq!(kinds(&fake.calls(|| launch(home, |work, home| work.queue_in_turn(8, home)))), "launch");
    assert_eq!(
        kinds(&fake.calls(|| launch(other, |work, home| work.queue_in_turn(8, home)))),
        "record wait launch record wait"
    );
    let refused = launch(home, |work, _| Err(work.error("it is busy")));
    assert_error(refused, ErrorKind::Driver, &["cannot use the buffer for `out` of `add` on this stream: it is busy"]);
    assert_error(launch(home, |_, _| Ok(())), ErrorKind::InvalidInput, &["`out` of `add` has dropped the work"]);
    Ok(())
}

/// The first word of each call.
fn kinds(calls: &[String]) -> String {
    calls.iter().map(|call| call.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_buffer_of_another_context_value_is_ordered() -> Result<()> {
    let fake = Fake::start();
    let (kernel, stream) = (add::get(&fake.ctx)?, fake.ctx.new_stream()?);
    let mut buffer = CudaContext::new(0)?.default_stream().alloc_zeros::<f32>(1)?;
    let calls = fake.calls(|| launch!(kernel, &stream, ONE, 0, ConstPtr::null(), 0.0, &mut buffer));
    assert!(kinds(&calls).ends_with("wait wait launch record"), "{calls:?}");
    assert!(buffer.context().is_managing_stream_synchronization());
    Ok(())
}

#[test]
fn taking_an_address_records_no_event() -> Result<()> {
    let fake = Fake::start();
    let mut buffer = fake.ctx.new_stream()?.alloc_zeros::<f32>(1)?;
    let calls = fake.calls(|| Result::<_>::Ok((ConstPtr::<f32>::to(&buffer), MutPtr::<f32>::to(&mut buffer))));
    assert_eq!(kinds(&calls), "wait wait wait");
    Ok(())
}

#[test]
fn a_capture_neither_waits_for_nor_records_unified_memory() -> Result<()> {
    let fake = Fake::start();
    let (kernel, stream, other) = (add::get(&fake.ctx)?, fake.ctx.new_stream()?, fake.ctx.new_stream()?);
    // SAFETY: the element is never read.
    let mut unified = unsafe { fake.ctx.alloc_unified::<f32>(1, true) }?;
    let capture = |unified: &mut cudarc::driver::UnifiedSlice<f32>| {
        let work = || launch!(kernel, &stream, LaunchConfig::elements(1), 0, ConstPtr::null(), 0.0, unified);
        // SAFETY: the graph is never run.
        unsafe { cuda_rt::capture(&stream, work) }
    };
    // Only the thread's own stream, which is number 2, waits.
    let calls = fake.calls(|| capture(&mut unified));
    assert!(kinds(&calls) == "wait launch" && calls[0].ends_with(" on 2"), "{calls:?}");
    unified.attach(&stream, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE)?;
    assert_eq!(kinds(&fake.calls(|| capture(&mut unified))), "launch");
    unified.attach(&other, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE)?;
    assert_error(
        capture(&mut unified),
        ErrorKind::Driver,
        &["cannot use the buffer for `out` of `add` on this stream"],
    );
    Ok(())
}
