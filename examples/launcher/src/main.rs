//! Calls a C++ function that launches a kernel with `<<<...>>>`.

cuda_rt::include_library!(mod launchers);

fn main() -> cuda_rt::Result<()> {
    let stream = cuda_rt::context(0)?.new_stream()?;
    let mut data = stream.alloc_zeros::<u32>(1000)?;
    // SAFETY: the buffer has 1000 elements.
    unsafe { launchers::launch_iota(&stream, &mut data, 1000)? };
    assert!(stream.clone_dtoh(&data)?.into_iter().eq(0..1000));

    // A grid of no blocks cannot be launched. The C++ does not notice, but the call does.
    // SAFETY: nothing is touched.
    let error = unsafe { launchers::launch_iota(&stream, &mut data, 0) }.unwrap_err();
    println!("The host launcher is right, and with no elements, {error}.");
    Ok(())
}
