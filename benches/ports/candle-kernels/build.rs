use cuda_build::{Build, Product};
use std::env;

fn main() {
    let mut common = Build::new();
    common.default_archs("native");
    for flag in ["--expt-relaxed-constexpr", "-std=c++17", "-O3", "--default-stream=per-thread"] {
        common.flag(flag);
    }

    let mut kernels = common.clone();
    kernels.glob("src/*.cu").exclude("mmvq_gguf.cu");

    let mut launchers = common.clone();
    launchers.file("src/mmvq_gguf.cu").glob("src/moe/*.cu").glob("src/mmq_gguf/*.cu");
    if env::var_os("CARGO_FEATURE_CUTILE").is_none() {
        launchers.exclude("moe_align.cu");
    }
    // Tensor cores have bf16 from sm_80 on.
    launchers.define_for("..80", "NO_BF16_KERNEL", None);
    if env::var("TARGET").is_ok_and(|target| target.contains("msvc")) {
        launchers.define("_USE_MATH_DEFINES", None);
    }

    cuda_build::compile_all([Product::each(&kernels), Product::library(&launchers, "moe")]);
}
