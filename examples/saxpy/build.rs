fn main() {
    cuda_build::Build::new().file("kernels/math.cu").compile("math");
}
