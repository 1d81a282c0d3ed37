fn main() {
    cuda_build::Build::new()
        .file("kernels/reduce.cu")
        .archs("80;90")
        .instantiate("ops::reduce<float, 256>", "reduce_f32")
        .instantiate("ops::reduce<int, 128>", "reduce_i32")
        .deny_spills(true)
        .compile("kernels");
}
