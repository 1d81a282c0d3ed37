fn main() {
    let mut build = cuda_build::Build::new();
    build.file("cuda/src/vpmm_shim.cu").default_archs("native").link("cuda").compile_static("vmm_shim");
    // The backend finds the shared headers through this.
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
}
