fn main() {
    cuda_build::Build::new().file("../kernels/races.cu").archs("90").compile("races");
}
