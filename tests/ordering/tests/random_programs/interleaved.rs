//! What random steps, which run one at a time, cannot show: two calls at once, and work that is left to overlap.

use crate::driver::{self, AFTER_LAUNCH, observed};
use crate::races::Lane;
use cuda_ordering_tests::{copy, launchers, read_gain};
use cuda_rt::cudarc::driver::CudaStream;
use cuda_rt::{LaunchConfig, Result};
use std::sync::Arc;

fn lane(stream: &CudaStream) -> Lane {
    Lane::of(stream.cu_stream().addr())
}

#[test]
fn a_reader_that_comes_in_the_middle_of_another_is_not_lost() -> Result<()> {
    let _driver = driver::start();
    let ctx = cuda_rt::context(0)?;
    let (first, second, copy) = (ctx.new_stream()?, ctx.new_stream()?, copy::get(&ctx)?);
    let (shared, mut one) = (Arc::new(first.alloc_zeros::<f32>(1)?), first.alloc_zeros::<f32>(1)?);

    let (its_copy, its_shared, mut other) = (copy.clone(), shared.clone(), second.alloc_zeros::<f32>(1)?);
    AFTER_LAUNCH.set(Some(Box::new(move || {
        std::thread::spawn(move || its_copy.call(&second, &*its_shared, &mut other)).join().unwrap().unwrap();
    })));
    copy.call(&first, &*shared, &mut one)?;
    first.memset_zeros(&mut Arc::into_inner(shared).unwrap())?;
    assert_eq!(observed().detector.races, [""; 0]);
    Ok(())
}

#[test]
fn work_that_shares_only_a_constant_variable_can_overlap() -> Result<()> {
    let _driver = driver::start();
    let ctx = cuda_rt::context(0)?;
    let (first, second, read_gain) = (ctx.new_stream()?, ctx.new_stream()?, read_gain::get(&ctx)?);
    let (mut one, mut other) = (first.alloc_zeros::<f32>(1)?, second.alloc_zeros::<f32>(1)?);
    read_gain.call(&first, &mut one)?;
    read_gain.call(&second, &mut other)?;
    assert!(!observed().detector.follows(lane(&second), lane(&first)));
    Ok(())
}

#[test]
fn unsafe_readers_and_host_functions_that_keep_to_their_stream_can_overlap() -> Result<()> {
    let _driver = driver::start();
    let ctx = cuda_rt::context(0)?;
    let (first, second) = (ctx.new_stream()?, ctx.new_stream()?);
    let (shared, mut one, mut other) =
        (first.alloc_zeros::<f32>(1)?, first.alloc_zeros::<f32>(1)?, second.alloc_zeros::<f32>(1)?);
    // SAFETY: the fake driver runs no kernel.
    unsafe {
        copy::get(&ctx)?.launch(&first, LaunchConfig::new(1, 1), &shared, &mut one)?;
        let (later, earlier) = (lane(&second), lane(&first));
        AFTER_LAUNCH.set(Some(Box::new(move || assert!(!observed().detector.follows(later, earlier)))));
        launchers::on_the_stream(&second, &shared, &mut other)?;
    }
    assert!(AFTER_LAUNCH.take().is_none());
    Ok(())
}
