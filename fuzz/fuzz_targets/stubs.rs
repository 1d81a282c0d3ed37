#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cuda_build::__private::fuzz_host(bytes);
    cuda_build::__private::fuzz_toolkit(bytes);
});
