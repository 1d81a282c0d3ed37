//! Makes safe calls through the two adapters that the manual quotes. It needs a Hopper GPU, and fails without one.

mod nvidia_core;
mod old_cudarc;

use cuda_core::DeviceBuffer;
use cuda_rt::{ErrorKind, cuda_kernel};
use nvidia_core::Core;
use old_cudarc::Old;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[cuda_kernel(bundle = "races", unsafe(grid = 1, block = 1, requires(from.len() > 0, to.len() > 0)))]
fn slow_copy(from: &[f32], to: &mut [f32]);

fn cudarc_orders_the_call_with_other_streams() -> Outcome {
    let ctx = cudarc::driver::CudaContext::new(0)?;
    let (home, other, third) = (ctx.new_stream()?, ctx.new_stream()?, ctx.new_stream()?);
    let (mut from, mut to) = (home.memcpy_stod(&[4.0f32])?, home.alloc_zeros::<f32>(1)?);
    slow_copy::get(&Old(&other))?.call(&Old(&other), Old(&from), Old(&mut to))?;
    third.memset_zeros(&mut from)?;
    assert_eq!(third.memcpy_dtov(&to)?, [4.0]);
    Ok(())
}

fn cuda_core_refuses_a_conflicting_call() -> Outcome {
    let ctx = cuda_core::CudaContext::new(0)?;
    let (stream, other) = (ctx.new_stream()?, ctx.new_stream()?);
    let (from, mut to) = (DeviceBuffer::from_host(&stream, &[5.0f32])?, DeviceBuffer::<f32>::zeroed(&stream, 1)?);
    let kernel = slow_copy::get(&Core(&stream))?;
    kernel.call(&Core(&stream), Core(&from), Core(&mut to))?;
    let refused = kernel.call(&Core(&other), Core(&from), Core(&mut to)).unwrap_err();
    assert!(refused.kind() == ErrorKind::Driver && refused.to_string().contains("the buffer for `to`"), "{refused}");
    assert_eq!(to.to_host_vec(&stream)?, [5.0]);
    Ok(())
}

fn main() -> Outcome {
    cudarc_orders_the_call_with_other_streams()?;
    cuda_core_refuses_a_conflicting_call()?;
    println!("Both adapters are right.");
    Ok(())
}
