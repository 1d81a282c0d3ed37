fn main() {
    let mut common = cuda_build::Build::new();
    common
        .default_archs("native")
        .flag("-rdc=true")
        .flag("-std=c++17")
        .flag("--expt-relaxed-constexpr")
        .include(std::env::var("DEP_CUDA_COMMON_INCLUDE").unwrap())
        .include("cuda/include")
        .rust_type_unchecked("Fp", "crate::prelude::F")
        .rust_type_unchecked("FpExt", "crate::prelude::EF");

    let mut backend = common.clone();
    backend
        .glob("cuda/src/**/*.cu")
        .exclude("cuda/src/bn254_*")
        .status("int", "openvm_cuda_common::error::CudaError::from_result");
    backend
        .rust_type_unchecked("digest_t", "crate::types::Digest")
        .rust_type_unchecked("PackedVar", "crate::monomial::PackedVar")
        .rust_type_unchecked(
            "std::pair<FpExt, FpExt>",
            "openvm_stark_backend::prover::fractional_sumcheck_gkr::Frac<crate::prelude::EF>",
        );
    backend.compile_static("backend");
    common.include("cuda/supra/include").glob("cuda/supra/*.cu").compile_static("supra_ntt");
}
