fn main() {
    cuda_build::Build::new().file("kernels/add.cu").archs("90").compile_static("add");
    cuda_build::Build::new().files(["kernels/plain.cu", "kernels/step.cu"]).archs("90").compile_each();
}
