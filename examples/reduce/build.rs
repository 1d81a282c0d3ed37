fn main() {
    cuda_build::Build::new()
        .file("kernels/reduce.cu")
        .archs("80;90")
        .instantiate_each("ops::reduce", &[&["float", "int"], &["64", "256"]])
        .deny_spills(true)
        .compile("kernels");
}
