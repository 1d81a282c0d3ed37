use cuda_build::{Build, Source};
use std::path::PathBuf;
use std::process::Command;

/// CUTLASS's headers, from NVIDIA's wheel.
fn headers() -> PathBuf {
    let wheel = PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join("wheel");
    let headers = wheel.join("cutlass_library/source/include");
    if !headers.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "nvidia-cutlass==4.2.0.0", "--target"]).arg(&wheel);
        assert!(pip.status().unwrap().success(), "{pip:?}");
    }
    headers
}

fn main() {
    Build::new()
        .archs("80;90a")
        .include(headers())
        .flag("-std=c++17")
        .flag("--expt-relaxed-constexpr")
        .source(Source::new("kernels/ampere.cu").instantiate("ampere_gemm<128, 128>", "ampere_gemm"))
        .source(
            Source::new("kernels/hopper.cu")
                .archs("90a")
                .define("NDEBUG", None)
                .instantiate("hopper_gemm<128, 128>", "hopper_gemm"),
        )
        .compile_static("gemms");
}
