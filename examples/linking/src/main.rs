//! Launches a kernel that calls a function, and reads a variable, from another file.

cuda_rt::include_fatbin!(mod physics);

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let (position, mut velocity) = (stream.clone_htod(&[1.0f32, -2.0])?, stream.alloc_zeros::<f32>(2)?);

    physics::stiffness::get(&ctx)?.write(&stream, &8.0)?;
    let config = cuda_rt::LaunchConfig::elements(2);
    // SAFETY: both buffers have 2 elements.
    unsafe { physics::accelerate::get(&ctx)?.launch(&stream, config, 2, 0.5, &position, &mut velocity)? };

    assert_eq!(stream.clone_dtoh(&velocity)?, [-4.0, 8.0]);
    println!("The linked kernel is right.");
    Ok(())
}
