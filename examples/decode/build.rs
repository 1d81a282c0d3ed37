use cuda_build::Build;

fn main() {
    Build::new()
        .file("kernels/model.cu")
        .archs("80;90")
        .instantiate_each("layer", &[&["WIDTH", "HIDDEN"]])
        .export("WIDTH")
        .export("HIDDEN")
        .export("VOCABULARY")
        .compile("model");
    Build::new().file("kernels/best.cu").archs("80;90").compile_static("reduction");
}
