//! Builds the bundles that the GPU and layout tests use.

mod layouts;
mod libraries;
#[path = "../src/random.rs"]
mod random;

use cuda_build::{Build, Source};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each kind of compiled input, with nvcc's option for it and the value that its code adds.
const PARTS: [(&str, &str, u32); 5] =
    [("ptx", "-ptx", 1), ("cubin", "-cubin", 2), ("fatbin", "-fatbin", 3), ("object", "-c", 4), ("library", "-lib", 5)];

fn build(archs: &str, file: impl AsRef<Path>) -> Build {
    Build::new().archs(archs).file(file).clone()
}

fn main() {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    build("80;90", "kernels/types.cu").compile("types");
    build("80;90", "kernels/names.cu").instantiate("ops::scale<int, 5>", "times_five").compile("names");
    build("80;90", "kernels/launch.cu").compile("launch");
    build("80;90a", "../examples/hopper/kernels/tiles.cu").compile("tiles");

    build("80;90", "kernels/families.cu")
        .instantiate_each("fill", &[&["float", "int", "__half"], &["2", "3"]])
        .instantiate("fill<Real, 1 + 1>", "fill_reals")
        .compile("families");

    build("90", "kernels/fast.cu").compile("fast");
    build("90", "kernels/races.cu").compile("races");
    build("90", "kernels/fixed_blocks.cu").compile("fixed_blocks");
    build("90", "kernels/twin.cu").compile("twin");
    build("90", "kernels/twin.cu").define("SWAPPED", None).compile("swapped");

    build("90", "kernels/counters.cu").compile("counter");
    build("90", "kernels/counters.cu").define("LOCAL", None).compile("local_counter");

    let math = "../examples/saxpy/kernels/math.cu";
    build("80", math).compile("math");
    build("80;90", math).compile("options");
    build("80", math).compile("older");
    build("80-real;86-real", math).compile("unfit");
    build("90", math).embed(false).compile("external");
    Build::new()
        .archs("80;90")
        .source(Source::new(math).archs("..90"))
        .source(&Source::new("kernels/link/sine.ll"))
        .compile("limited");

    Build::new().file("kernels/hopper_only.cu").compile("hopper_only");
    Build::new().archs("90a").files(["kernels/defaults.cu", "kernels/hopper_only.cu"]).compile("defaults");

    build("90", "kernels/link/apart_a.cu").file("kernels/link/apart_b.cu").compile("merged");
    // With options of its own for ptxas, a file is assembled by itself.
    let second = Source::new("kernels/link/apart_b.cu").flag("-maxrregcount=32").clone();
    build("90", "kernels/link/apart_a.cu").source(&second).compile("assembled_apart");

    layouts::generate(&out);
    build("90", out.join("layouts.cu")).compile("layouts");

    let nvcc = cuda_build::__private::nvcc(&out).unwrap();
    println!("cargo::rustc-env=TEST_NVCC={}", nvcc.display());
    let compile = |part: &str, value: u32, args: &[&str]| {
        let path = out.join(format!("part.{part}"));
        // The tests' outputs have no usual extensions, so the kind must be told from the content.
        let mut command = Command::new(&nvcc);
        command.args(["kernels/link/part.cu", "-arch=sm_90", &format!("-DPART={part}"), &format!("-DVALUE={value}")]);
        let _ = std::fs::remove_file(&path);
        assert!(command.args(args).arg("-o").arg(&path).status().unwrap().success(), "{command:?}");
        path
    };
    let parts = PARTS.map(|(part, option, value)| compile(part, value, &[option, "-rdc=true"]));
    build("90-real", "kernels/link/all.cu").files(&parts).file("kernels/link/sine.ll").compile("mixed");
    build("90-real", "kernels/link/all.cu").files(&parts).lto(true).compile("mixed_lto");
    build("90", "kernels/link/all.cu").relocatable(true).compile("unlinked");
    build("90", compile("finished", 6, &["-fatbin"])).compile("finished");
    build("90", "kernels/link/sine.ll").compile("sine");

    let physics = ["forces", "step"].map(|name| format!("../examples/linking/kernels/{name}.cu"));
    Build::new().archs("80").files(&physics).compile("linked_at_load");
    Build::new().archs("80").files(&physics).lto(true).compile("linked_ptx");
    build("80;90", "kernels/link/launcher.cu").compile_static("launcher");
    libraries::build();
}
