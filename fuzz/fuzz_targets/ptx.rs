#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(ptx) = cuda_image::Ptx::parse(bytes) {
        assert!(ptx.to_ascii().is_ascii());
        ptx.kernels().iter().for_each(|kernel| drop(cuda_image::__private::untyped_kernel(kernel, Vec::new())));
    }
});
