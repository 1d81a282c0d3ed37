fn main() {
    cuda_build::compile_manifest();
}
