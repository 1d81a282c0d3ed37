#[cfg(all(feature = "cuda", target_family = "unix"))]
fn main() -> Result<()> {
    let mut build = cuda_build::Build::new();
    build.glob("src/cuda/*.cu").default_archs("native").flag("--default-stream=per-thread");
    for flag in ["-std=c++17", "-O3", "--expt-relaxed-constexpr", "--expt-extended-lambda", "--use_fast_math"] {
        build.flag(flag);
    }
    if let Some(host_flags) = option_env!("CUDA_NVCC_FLAGS") {
        build.flag(format!("-Xcompiler={host_flags}"));
    }

    println!("cargo::rustc-check-cfg=cfg(has_fp8)");
    if build.try_resolve()?.archs().iter().all(|arch| arch.number() >= 80) {
        build.define("ENABLE_FP8", None);
        println!("cargo::rustc-cfg=has_fp8");
    }
    build.compile_static("mistralrspagedattention");
    Ok(())
}

