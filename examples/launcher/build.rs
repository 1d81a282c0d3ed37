fn main() {
    cuda_build::Build::new().file("kernels/iota.cu").archs("80;90").compile_static("launchers");
}
