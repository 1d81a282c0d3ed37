//! The MSVC target, against a stand-in that behaves as nvcc does there. Windows itself is not run.

use crate::project::Project;
use cuda_tests::assert_has;

pub fn on_windows(keys: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(keys, files);
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/msvc_stand_in.py");
    project
        .with("NVCC", project.script("bin/nvcc", &format!("exec python3 '{stand_in}' \"$REAL\" \"$@\"")))
        .with("NVCC_CCBIN", project.script("bin/cl", ""))
        .with("TARGET", "x86_64-pc-windows-msvc")
}

#[test]
fn headers_are_found_and_watched_and_structs_are_typed() {
    let files = [
        ("kernels/k.cu", "#include \"../common.h\"\n#include <n.h>\nextern \"C\" __global__ void k(S s) {}"),
        ("common.h", "struct Inner { float x; };"),
        ("my headers/n.h", "struct S { Inner inner; int n; };"),
    ];
    let project = on_windows("file = 'kernels/k.cu'\ninclude = 'my headers'", &files);
    let outcome = project.build();
    assert_eq!(outcome.warnings(), "");
    assert_eq!(project.inside("S"), "inner: Inner at 0, n: i32 at 4");
    let watched = outcome.directives("rerun-if-changed");
    assert!(files.iter().all(|(name, _)| watched.contains(&project.path(name).to_str().unwrap())), "{watched:?}");

    // The text must not have the scratch folder in it.
    assert_eq!(project.cleaned().build().work(), [""; 0]);
    project.prepare();
    project.check_prepared().success();
    project.write("common.h", "struct Inner { int x; };");
    assert_has(&project.check_prepared().text, &["common.h has changed"]);
}

#[test]
fn messages_on_standard_output_are_not_lost() {
    let source = "__global__ void __launch_bounds__(1024, 2) heavy(volatile float *p) { int unused; float v[64];
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) v[i] = p[i];
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) p[i] = v[63 - i]; }";
    let project = on_windows("", &[("k.cu", source)]);
    let warnings = project.build().warnings();
    assert!(warnings.starts_with("k.cu(1): warning") && warnings.lines().count() <= 3, "{warnings}");
    project.declare("deny-spills = true");
    project.fails(&["`heavy` spills"]);
    project.write("k.cu", "\nmistake");
    project.fails(&["k.cu(2): error"]);
}
