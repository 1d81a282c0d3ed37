//! `cargo fatbin compile-commands`.

use crate::K;
use crate::cargo::on_this_checkout;
use crate::project::{Outcome, Project};
use cuda_tests::assert_has;
use serde_json::{Value, json};
use std::process::Command;

const BUILD_SCRIPT: &str = r#"use cuda_build::{Build, InputKind, Product, Source};
fn main() {
    let mut common = Build::new();
    common.archs("80;90a").include("my headers").define("PAIR", "Pair<int, float>").flag("-std=c++17");
    cuda_build::compile_all([
        Product::each(common.clone().glob("kernels/*.cu").define_for("90..", "NEW", None).define_for("..90", "OLD", None)),
        Product::library(common.source(Source::new("host.cpp").kind(InputKind::Cpp)), "host"),
    ]);
}"#;

const SOURCE: &str = "#include <cuda_fp16.h>\n#include <cuda/std/array>\n#include \"pair.h\"
    extern \"C\" __global__ void k(PAIR *p, __half *h) { p[threadIdx.x].a = NEW; __syncthreads(); }";

fn package(name: &str) -> Project {
    let files = [
        ("build.rs", BUILD_SCRIPT),
        ("src/lib.rs", "cuda_rt::include_fatbin!(pub mod k);\npub use k::k as kernel;"),
        ("kernels/k.cu", SOURCE),
        ("my headers/pair.h", "template <class A, class B> struct Pair { A a; B b; };"),
        ("host.cpp", "#include <cuda_runtime.h>\n#include \"pair.h\"\nextern \"C\" void f(PAIR *, cudaStream_t) {}"),
    ];
    Project::package(name, &on_this_checkout(), &files)
}

fn compile_commands(project: &Project) -> Outcome {
    let mut command = project.command(env!("CARGO_BIN_EXE_fatbin"));
    project.outcome(command.env("CARGO", env!("CARGO")).args(["fatbin", "compile-commands"]))
}

#[test]
fn each_source_gets_its_command_and_other_entries_stay() {
    let project = package("commands");
    let foreign = json!({ "directory": project.root, "file": "src/lib.rs", "command": "other" });
    project.write("compile_commands.json", json!([foreign]).to_string());
    // The source does not compile for sm_80 yet, which must not keep its author from editing it.
    assert_has(&compile_commands(&project).success().text, &["2 sources", "compile_commands.json"]);
    let read = || std::fs::read(project.path("compile_commands.json")).unwrap();
    let written = read();
    let entries: Value = serde_json::from_slice(&written).unwrap();
    assert_eq!((&entries[0], &entries[2]["file"]), (&foreign, &json!(project.path("kernels/k.cu"))));
    let arguments = |index: usize| entries[index]["arguments"].to_string();
    assert_has(&arguments(1), &["\"-xc++\"", "my headers\""]);
    assert_has(&arguments(2), &["--cuda-gpu-arch=sm_90a", "\"-DPAIR=Pair<int, float>\"", "-DNEW=1"]);
    assert!(!arguments(2).contains("OLD"));

    // The next build is a real one.
    project.write("kernels/k.cu", K);
    project.expect("check", true);
    project.write("src/lib.rs", "cuda_rt::include_fatbin!(pub mod added);");
    project.write("kernels/added.cu", K);
    project.expect("check", true);

    project.write("build.rs", BUILD_SCRIPT.replace("host.cpp", "missing.cpp"));
    let failed = compile_commands(&project);
    assert!(!failed.succeeded && read() == written);
    assert_has(&failed.text, &["nothing was written", "missing.cpp"]);
}

#[test]
#[ignore = "needs clangd"]
fn clangd_finds_no_error() {
    let project = package("for-clangd");
    compile_commands(&project).success();
    for file in ["kernels/k.cu", "host.cpp"] {
        // Without the limit, it also tries each refactoring at each token.
        let mut clangd = Command::new("clangd");
        let output =
            clangd.arg("--check-lines=1").arg(format!("--check={}", project.path(file).display())).output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), &["Compile command from CDB", "completed, 0 errors"]);
    }
}
