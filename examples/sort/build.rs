fn main() {
    cuda_build::Build::new()
        .file("kernels/sort.cu")
        .archs("80;90")
        .instantiate("sort_keys<float>", "sort_f32")
        .compile_static("sorting");
}
