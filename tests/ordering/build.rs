//! Builds the kernels and host functions, and the fake driver and runtime that they run on.

use cuda_build::{Build, Cudart};
use std::path::PathBuf;

fn main() {
    let build = |file: &str| Build::new().archs("90-real").cudart(Cudart::None).file(file).clone();
    build("kernels/buffers.cu").compile("buffers");
    build("kernels/gain.cu").compile("gain");
    build("kernels/tally.cu").compile("tally");
    build("kernels/launchers.cu").compile_static("launchers");
    build("kernels/unseen.cu").compile_static("unseen");

    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rerun-if-changed=runtime.c\ncargo::rerun-if-changed=../fake_driver.c");
        cc::Build::new().file("runtime.c").warnings(false).compile("fake_runtime");
        let driver = PathBuf::from(std::env::var_os("OUT_DIR").unwrap()).join("fake-driver.so");
        // The loader gives a library that is already loaded to whoever asks for its soname.
        let mut compiler = cc::Build::new().warnings(false).get_compiler().to_command();
        compiler.args(["-shared", "-Wl,-soname,libcuda.so", "../fake_driver.c", "-o"]).arg(driver);
        assert!(compiler.status().unwrap().success());
    }
}
