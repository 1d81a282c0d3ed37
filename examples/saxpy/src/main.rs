//! Shows what is in a bundle and, if there is a GPU, launches its kernel.

use cuda_rt::cuda_image::{Capability, Device, Version, select};
use cuda_rt::{ErrorKind, FallbackStrategy, LaunchConfig};

cuda_rt::include_fatbin!(mod math);

fn main() -> cuda_rt::Result<()> {
    describe()?;
    let ctx = match cuda_rt::context(0) {
        Err(error) if matches!(error.kind(), ErrorKind::NoDriver | ErrorKind::NoDevice) => {
            println!("There is no GPU to launch on ({error}).");
            return Ok(());
        }
        other => other?,
    };

    let n = 100_000;
    let stream = ctx.default_stream();
    let x = stream.clone_htod(&Vec::from_iter((0..n).map(|i| i as f32)))?;
    let mut y = stream.clone_htod(&vec![1.0f32; n])?;
    let saxpy = math::saxpy::get(&ctx)?;
    // SAFETY: the kernel touches `n` elements of each buffer.
    unsafe { saxpy.launch(&stream, LaunchConfig::elements(n), n, 2.0, &x, &mut y)? };

    assert!(stream.clone_dtoh(&y)?.into_iter().eq((0..n).map(|i| 2.0 * i as f32 + 1.0)));
    println!("Launched the {} on {}: all {n} results are right.", saxpy.image(), ctx.name()?);
    Ok(())
}

fn describe() -> cuda_rt::Result<()> {
    let entries = math::BUNDLE.fatbin()?.entries();
    println!("The bundle `math` holds:");
    for kernel in math::BUNDLE.kernels() {
        println!("  {}", kernel.signature());
    }
    for entry in entries {
        println!("  {:<16} {:>5} bytes", entry.image(), entry.stored_size());
    }

    let images: Vec<_> = entries.iter().map(|entry| entry.image()).collect();
    println!("With a driver for CUDA 13.5, these GPUs would get:");
    let gpus =
        [("V100", 7, 0), ("T4", 7, 5), ("RTX 4090", 8, 9), ("H100", 9, 0), ("RTX 5090", 12, 0), ("a later one", 14, 0)];
    for (name, major, minor) in gpus {
        let device = Device::new(Capability::new(major, minor), Version::new(13, 5));
        match select(&images, device, FallbackStrategy::default()).ranked.first() {
            Some(&best) => println!("  {name:<16} {}", images[best]),
            None => println!("  {name:<16} nothing"),
        }
    }
    Ok(())
}
