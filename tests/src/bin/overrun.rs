//! Runs a kernel that faults, from the `bundle` or from the `library`. `gpu.sh` checks where compute-sanitizer says it is.

// Cargo links a package's libraries through its library target.
use cuda_tests as _;

cuda_rt::include_fatbin!(mod bundle = "overrun");
cuda_rt::include_library!(mod library = "overrun");

fn main() -> cuda_rt::Result<()> {
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let mut buffer = stream.alloc_zeros::<i32>(1)?;
    let config = cuda_rt::LaunchConfig::new(1, 1);
    match std::env::args().nth(1).as_deref() {
        // SAFETY: none, on purpose. The fault is on the GPU, and the program then ends.
        Some("bundle") => unsafe { bundle::overrun::get(&ctx)?.launch(&stream, config, &mut buffer)? },
        // SAFETY: the same.
        Some("library") => unsafe { library::launch_overrun(&stream, &mut buffer)? },
        _ => panic!("say `bundle` or `library`"),
    }
    Ok(stream.synchronize()?)
}

// `gpu.sh` checks that one of them fails, and only one.
#[cfg(test)]
mod tests {
    use cuda_rt::cudarc::driver::CudaStream;
    use std::sync::Arc;

    #[cuda_rt::gpu_test]
    #[ignore = "faults"]
    fn a_fault(stream: Arc<CudaStream>) -> cuda_rt::Result<()> {
        let mut buffer = stream.alloc_zeros::<i32>(1)?;
        // SAFETY: none, on purpose.
        unsafe { super::bundle::overrun::get(&stream)?.launch(&stream, cuda_rt::LaunchConfig::new(1, 1), &mut buffer) }
    }

    #[cuda_rt::gpu_test]
    #[ignore = "needs a GPU"]
    fn the_test_after_it(stream: &Arc<CudaStream>) -> cuda_rt::Result<()> {
        assert_eq!(stream.clone_dtoh(&stream.clone_htod(&[7])?)?, [7]);
        Ok(())
    }
}
