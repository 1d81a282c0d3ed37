#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for kernel in cuda_image::Cubin::parse(bytes).iter().flat_map(|cubin| cubin.kernels()) {
        assert_eq!(cuda_image::__private::untyped_kernel(kernel, Vec::new()).params().len(), kernel.params.len());
    }
});
