fn main() {
    cuda_build::Build::new().file("kernels/tiles.cu").archs("80;90a").export("Tile").compile("tiles");
}
