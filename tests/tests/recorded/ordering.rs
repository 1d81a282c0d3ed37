//! A launch waits for and records the events that cudarc's builder does.

use crate::fake::Fake;
use cuda_rt::cudarc::driver::{CudaContext, CudaStream, PushKernelArg, sys::CUmemAttach_flags};
use cuda_rt::{ConstPtr, ErrorKind, LaunchConfig, MutPtr, Result};
use cuda_tests::assert_error;
use cuda_tests::launch::add;
use std::sync::Arc;

const ONE: cudarc::driver::LaunchConfig =
    cudarc::driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// Launches on `stream` with each kind of buffer, both ways, and returns how many calls that made.
fn compare_with_the_builder(fake: &Fake, home: &Arc<CudaStream>, stream: &CudaStream) -> Result<usize> {
    let ours = add::get(&fake.ctx)?;
    let theirs = fake.ctx.load_module("".into())?.load_function("add")?;
    let mut count = 0;
    macro_rules! compare {
        ($input:expr, $out:expr) => {
            // SAFETY: the fake driver runs no kernel.
            let expected = fake.calls(|| unsafe { stream.launch_builder(&theirs).arg($input).arg($out).launch(ONE) });
            assert_eq!(
                fake.calls(|| launch!(ours, stream, ONE, 0, $input, 0.0, $out)),
                expected,
                stringify!($input, $out)
            );
            count += expected.len();
        };
    }
    let (mut a, mut b) = (home.alloc_zeros::<f32>(2)?, home.alloc_zeros::<f32>(2)?);
    // SAFETY: the elements are never read.
    let (u, mut v) = unsafe { (fake.ctx.alloc_unified::<f32>(2, true)?, fake.ctx.alloc_unified::<f32>(2, true)?) };
    compare!(&a, &mut b);
    compare!(&mut a, &mut b);
    compare!(&home.null::<f32>()?, &mut b);
    compare!(&a.slice(1..), &mut b.slice_mut(1..));
    compare!(&u, &mut v);
    compare!(&a, &mut v);
    compare!(&u.slice(1..), &mut v.slice_mut(1..));
    Ok(count)
}

#[test]
fn for_every_kind_of_buffer_and_stream() -> Result<()> {
    let fake = Fake::start();
    let (default, per_thread) = (fake.ctx.default_stream(), fake.ctx.per_thread_stream());
    let untracked = compare_with_the_builder(&fake, &default, &default)?;
    assert_eq!(compare_with_the_builder(&fake, &default, &per_thread)?, untracked);

    let (one, other) = (fake.ctx.new_stream()?, fake.ctx.new_stream()?);
    for stream in [&default, &per_thread, &one, &other] {
        assert!(compare_with_the_builder(&fake, &one, stream)? > untracked);
    }
    // SAFETY: the fake driver runs no kernel.
    unsafe { fake.ctx.disable_event_tracking() };
    assert_eq!(compare_with_the_builder(&fake, &one, &other)?, untracked);
    Ok(())
}

/// The first word of each call.
fn kinds(calls: &[String]) -> String {
    calls.iter().map(|call| call.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_buffer_of_another_context_value_is_ordered_or_refused() -> Result<()> {
    let fake = Fake::start();
    let (kernel, default) = (add::get(&fake.ctx)?, fake.ctx.default_stream());
    let created = CudaContext::new(0)?.new_stream()?;
    let (mut tracked, mut untracked) = (created.alloc_zeros::<f32>(1)?, default.alloc_zeros::<f32>(1)?);
    let calls = fake.calls(|| launch!(kernel, &default, ONE, 0, ConstPtr::null(), 0.0, &mut tracked));
    assert_eq!(kinds(&calls), "wait wait launch record");
    let refused = launch!(kernel, &created, ONE, 0, ConstPtr::null(), 0.0, &mut untracked);
    assert_error(refused, ErrorKind::WrongContext, &["the buffer for `out` of `add`"]);
    Ok(())
}

#[test]
fn neither_an_address_nor_a_failed_launch_records_an_event() -> Result<()> {
    let fake = Fake::start();
    let (kernel, stream) = (add::get(&fake.ctx)?, fake.ctx.new_stream()?);
    let mut buffer = stream.alloc_zeros::<f32>(1)?;
    let calls = fake.calls(|| Result::<_>::Ok((ConstPtr::<f32>::to(&buffer), MutPtr::<f32>::to(&mut buffer))));
    assert_eq!(kinds(&calls), "wait wait wait");

    fake.set_launch_result(701);
    let calls =
        fake.calls(|| launch!(kernel, &stream, ONE, 0, ConstPtr::null(), 0.0, &mut buffer).err().ok_or("it ran"));
    assert_eq!(kinds(&calls), "wait wait");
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
