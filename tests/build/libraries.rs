//! Builds the libraries whose host functions the tests call.

use cuda_build::{Build, InputKind, Source};

pub fn build() {
    Build::new()
        .archs("80;90")
        .source(
            Source::new("kernels/host/ops.cu")
                .flag("--extended-lambda")
                .instantiate("add_to<int, 4>", "add_ints")
                .instantiate_each("add_to", &[&["float"], &["2", "4"]]),
        )
        .source(Source::new("kernels/host/values.cpp").kind(InputKind::Cpp).instantiate("math::twice<double>", "twice"))
        .source(Source::new("kernels/host/plain.c").kind(InputKind::C))
        .source(Source::new("kernels/host/one.cu").archs("..80").define("NAME", "for_older_gpus"))
        .flag("-std=c++17")
        .compile_static("ops");
    Build::new().archs("80-real").file("kernels/host/one.cu").define("NAME", "for_ampere").compile_static("unfit");
    Build::new()
        .archs("90-real")
        .file("kernels/host/strays.cu")
        .rust_type_unchecked("Meters", "std::num::Saturating<i32>")
        .status("Report", "crate::libraries::check_report")
        .compile_static("strays");
    Build::new().archs("90-real").file("kernels/host/graphs.cu").compile_static("graphs");
    // For the manual's example.
    Build::new()
        .archs("90-real")
        .file("../examples/sort/kernels/sort.cu")
        .instantiate("sort_keys<float>", "sort_f32")
        .compile_static("sorting");

    let mut overrun = Build::new();
    overrun.archs("90-real").file("kernels/overrun.cu").flag("-lineinfo");
    overrun.compile("overrun");
    overrun.compile_static("overrun");

    linked("90", "shift_linked").files(["kernels/host/counted.cu", "kernels/host/counter.cu"]).compile_static("linked");
    linked("80", "shift_linked_at_load").compile_static("linked_at_load");
    linked("90", "shift_optimised").lto(true).compile_static("optimised");
    linked("90-real", "shift_nested").define("NESTED", None).compile_static("nested");
}

/// Files that need a device link. The tests have them several times, so two of them get other names each time.
fn linked(archs: &str, function: &str) -> Build {
    let mut build = Build::new();
    build
        .archs(archs)
        .files(["kernels/host/caller.cu", "kernels/host/callee.cu", "kernels/host/helper.cu"])
        .flag("-rdc=true");
    build.define("NAME", function);
    build.define("offset", format!("offset_of_{function}").as_str());
    build.define("shifted", format!("helper_of_{function}").as_str());
    build
}
