//! Linking at build time, and each input that nvlink would silently ignore.

use crate::K;
use crate::project::Project;
use crate::tools::{images, instructions, run};
use cuda_tests::assert_has;
use std::process::Command;

const CALLER: &str = "__device__ int twice(int);\n__global__ void call(int *p) { *p = twice(*p); }\n";
const CALLEE: &str =
    "__device__ int twice(int x) { return 2 * x; }\n__global__ void own(float *p, double d) { *p = d; }\n";
const SINE: &str = include_str!("../../kernels/link/sine.ll");

fn pair() -> Project {
    Project::new("", &[("k.cu", CALLER), ("callee.cu", CALLEE), ("empty.c", "int host;")])
}

fn link_with(project: &Project, file: &str, keys: &str) {
    project.declare(&format!("files = ['k.cu', '{file}']\n{keys}"));
}

#[test]
#[ignore = "slow"]
fn every_kind_links_whatever_it_is_called() {
    let project = pair();
    link_with(&project, "callee.cu", "");
    project.build();
    project.nvcc("-rdc=true -arch=sm_80 -dlink -cubin k.cu callee.cu -o stock.cubin -cudadevrt none");
    let expected = instructions(&project.path("stock.cubin"));
    assert_eq!(instructions(&project.fatbin_path()), expected);
    for kind in ["-ptx", "-fatbin", "-c", "-lib", "-cubin"] {
        let _ = std::fs::remove_file(project.path("callee.bin"));
        project.nvcc(&format!("-rdc=true -arch=sm_80 {kind} callee.cu -o callee.bin"));
        link_with(&project, "callee.bin", "");
        let warnings = project.build().warnings();
        assert_eq!(instructions(&project.fatbin_path()), expected, "{kind}");
        assert_eq!(project.handles(), ["call(*mut i32)", "own(*mut f32, f64)"], "{kind}");
        if kind == "-cubin" {
            assert_has(&warnings, &["only on GPUs that one of its cubins fits", "callee.bin has no PTX"]);
        } else {
            assert_eq!(
                (project.images().as_str(), warnings.as_str()),
                ("sm_80 cubin, compute_80 PTX, compute_80 PTX", "")
            );
        }
    }
    project.declare("sources = [{ file = 'callee.bin', kind = 'ptx' }]");
    project.fails(&["callee.bin is stated to be Ptx, but holds Cubin"]);
}

#[test]
#[ignore = "slow"]
fn an_input_that_cannot_contribute_is_an_error() {
    let project = pair();
    project.nvcc("-arch=sm_80 -c callee.cu -o whole.o");
    project.nvcc("-arch=sm_80 -lib callee.cu -o whole.a");
    project.nvcc("-arch=sm_80 -cubin callee.cu -o whole.cubin");
    project.nvcc("-arch=sm_80 -cubin -rdc=true callee.cu -o bare.cubin");
    project.nvcc("-arch=sm_90 -dc callee.cu -o hopper.o");
    project.nvcc("-arch=sm_90 -cubin -rdc=true callee.cu -o hopper.cubin");
    project.nvcc("-gencode=arch=compute_80,code=lto_80 -dc callee.cu -o lto.o");
    let script = "cc -c empty.c && cc -shared empty.o -o shared.so && ar rc cubins.a bare.cubin && head -c 999 bare.cubin >cut.cubin";
    run(Command::new("sh").args(["-c", script]).current_dir(&project.root));
    for (file, parts) in [
        ("whole.o", &["holds finished code for sm_80", "-rdc=true"][..]),
        ("whole.a", &["holds finished code for sm_80"]),
        ("whole.cubin", &["holds finished code for sm_80"]),
        ("shared.so", &["shared library"]),
        ("empty.o", &["has no device code"]),
        ("cubins.a", &["has no device code"]),
        ("hopper.o", &["no code", "for sm_80", "sm_90 cubin"]),
        ("hopper.cubin", &["no code", "for sm_80"]),
        ("lto.o", &["for sm_80", "turn on `lto`"]),
        ("cut.cubin", &["cannot read"]),
        ("libmissing.a", &["cannot read"]),
    ] {
        link_with(&project, file, "");
        assert_has(&project.fails(parts), &[file]);
    }
    link_with(&project, "callee.cu", "flags = '-lmissing'");
    project.fails(&["`-lmissing`", "`file`"]);
}

#[test]
#[ignore = "slow"]
fn an_undefined_or_doubly_defined_symbol_is_named() {
    let project = pair();
    project.write("again.cu", "__device__ int twice(int x) { return x + x; }");
    project.write("other.cu", K);
    for lto in [false, true] {
        link_with(&project, "other.cu", &format!("lto = {lto}"));
        project.fails(&["for sm_80", "twice(int)", "k.cu", "add the input that defines"]);
        project.declare(&format!("files = ['k.cu', 'callee.cu', 'again.cu']\nlto = {lto}"));
        project.fails(&["for sm_80", "twice(int)", "callee.cu", "keep one definition"]);
    }
    project.declare("");
    project.fails(&["k.cu for sm_80", "twice(int)"]);
}

#[test]
#[ignore = "slow"]
fn lto_inlines_across_inputs_and_gives_linked_ptx() {
    let project = pair();
    project.nvcc("-gencode=arch=compute_80,code=lto_80 -dc callee.cu -o lto.o");
    for callee in ["callee.cu", "lto.o"] {
        link_with(&project, callee, "lto = true");
        project.build();
        assert_eq!(project.images(), "sm_80 cubin, compute_80 PTX");
        assert!(
            !instructions(&project.fatbin_path()).concat().contains("CALL") && !project.ptx().contains(".extern .func")
        );
    }
    project.nvcc("-arch=sm_80 -dc callee.cu -o plain.o");
    link_with(&project, "plain.o", "lto = true");
    project.build();
    assert_eq!((project.handles().len(), project.images().matches("PTX").count()), (2, 2));
}

#[test]
fn finished_code_is_bundled_as_it_is() {
    let project = Project::new("files = ['a.cubin', 'b.fatbin']", &[("k.cu", K)]);
    project.nvcc("-arch=sm_75 -cubin k.cu -o a.cubin");
    project.nvcc("-arch=sm_90 -fatbin k.cu -o b.fatbin");
    project.build();
    assert_eq!(images(&project.fatbin_path()), ["sm_75.cubin", "sm_90.cubin", "sm_90.ptx"]);
    assert_eq!(project.handles(), ["k(Untyped<8>)"]);
    project.nvcc("-arch=sm_90 -cubin k.cu -o a.cubin");
    project.fails(&["a.cubin", "b.fatbin", "finished sm_90 cubin"]);
}

#[test]
fn older_ptx_is_shipped_for_the_bundles_architecture() {
    let project = pair();
    project.nvcc("-arch=compute_75 -rdc=true -ptx callee.cu");
    link_with(&project, "callee.ptx", "archs = '90'");
    project.build();
    assert_eq!(project.images(), "sm_90 cubin, compute_90 PTX, compute_90 PTX");
}

#[test]
fn nvvm_ir_gets_libdevice_only_if_it_calls_it() {
    let project = Project::new("file = 'k.ll'", &[("k.ll", SINE)]);
    project.build();
    assert!(project.manifest().libdevice && !project.ptx().contains(".extern .func"));
    assert_eq!(project.handles(), ["sine(Untyped<4>, Untyped<8>)"]);
    project.write("k.ll", SINE.replace("call float @__nv_sinf(float %x)", "fadd float %x, %x"));
    project.build();
    assert!(!project.manifest().libdevice);
    project.write("k.ll", SINE.replace("ret void", "nonsense"));
    project.fails(&["cannot compile k.ll for sm_80"]);

    project.write("k.bc", include_bytes!("../../fixtures/sine.bc"));
    project.declare("file = 'k.bc'");
    project.build();
    assert!(project.manifest().libdevice);
}

#[test]
fn a_launch_from_a_kernel_links_the_device_runtime() {
    let source = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
    let project = Project::new("flags = '-rdc=true'", &[("k.cu", source)]);
    assert_has(&project.build().warnings(), &["the CUDA device runtime has no PTX"]);
    assert_eq!(project.handles(), ["child()", "parent()"]);
    assert_eq!(project.manifest().variables, []);
}

#[test]
fn host_launchers_become_a_static_library() {
    let source = format!(
        "#ifndef __CUDA_ARCH__\n#include \"host.h\"\n#endif\n{}",
        include_str!("../../kernels/link/launcher.cu")
    );
    let project = Project::new("static = true\narchs = '80;90'", &[("k.cu", &source), ("host.h", "")]);
    let (outcome, library) = (project.build(), project.out.join("libk.a"));
    assert_eq!(images(&library), ["sm_80.cubin", "sm_90.cubin", "sm_90.ptx"]);
    assert!(
        matches!(outcome.directives("rustc-link-lib")[..], [own, "cudart_static", ..] if own.starts_with("static=k-"))
    );
    assert_eq!(project.cleaned().build().work(), [""; 0]);
    project.write("host.h", "extern \"C\" void added() {}");
    project.build();
    assert_has(&run(Command::new("nm").arg(library)), &["T added", "T launch_triple"]);
}
