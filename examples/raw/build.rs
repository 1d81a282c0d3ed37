use cuda_build::Build;

fn main() {
    Build::new().file("kernels/math.cu").archs("80;90").compile("math");
    Build::new().file("kernels/ramp.cu").archs("80;90").status("Problem", "crate::check").compile_static("ramp");
}
