#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    cuda_build::__private::fuzz_flags(text);
    cuda_build::__private::fuzz_memory(text);
    cuda_build::__private::fuzz_toolkit(text.as_bytes());
});
