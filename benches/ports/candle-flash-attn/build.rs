const CUTLASS_COMMIT: &str = "7d49e6c7e2f8896c47f586706e67e1fb215529dc";

fn main() {
    let mut build = cuda_build::Build::new();
    build.glob("kernels/*.cu").cutlass(CUTLASS_COMMIT).default_archs("native");
    for flag in ["-std=c++17", "-O3", "--expt-relaxed-constexpr", "--expt-extended-lambda", "--use_fast_math"] {
        build.flag(flag);
    }
    // cudaforge passes these unasked.
    build.flag("--default-stream=per-thread").define("USE_CUTLASS", None);
    if std::env::var("TARGET").is_ok_and(|target| target.contains("msvc")) {
        build.define("_USE_MATH_DEFINES", None);
    }
    build.compile_static("flashattention");
}
