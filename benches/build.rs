fn main() {
    cuda_build::Build::new().file("kernels/add.cu").archs("90").compile_static("add");
}
