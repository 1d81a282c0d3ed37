fn main() {
    cuda_build::Build::new().file("kernels/host.cu").archs("80;90").relocatable(true).compile("host");
}
