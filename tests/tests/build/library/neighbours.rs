//! A library links beside whatever else a program has: other libraries, vendors' archives and the system's own.

use super::LAUNCHER;
use super::linking::printing;
use crate::like_nvcc::{NVSHMEM_KERNEL, nvshmem};
use crate::project::Project;
use crate::tools::{images, run};
use cuda_tests::assert_has;
use std::process::Command;

const CALLER: &str = "__device__ int twice(int);
    static __global__ void k(int *p) { *p = twice(*p); }
    extern \"C\" int NAME() { if (volatile bool never = false) k<<<1, 1>>>(nullptr); return 1; }";
const CALLEE: &str = "__device__ int twice(int x) { return 2 * x; }";

#[test]
#[ignore = "slow"]
fn a_vendors_archive_of_relocatable_objects() {
    let vendor = format!("{CALLEE}\nextern \"C\" int vendors() {{ return 5; }}");
    let project = Project::with_library("", &[("k.cu", CALLER), ("vendor.cu", &vendor)]);
    project.nvcc("-arch=sm_80 -rdc=true -Xcompiler=-fPIC -lib vendor.cu -o libvendor.a");
    project.declare("static = true\nfiles = ['k.cu', 'libvendor.a']\nflags = '-rdc=true'\ndefine = { NAME = 'f' }");
    let main = "unsafe extern \"C\" { safe fn f() -> i32; safe fn vendors() -> i32; } fn main() { print!(\"{}\", f() + vendors()); }";
    assert_eq!(project.link_and_run(&project.build(), main, &[]), "6");
}

#[test]
#[ignore = "slow"]
fn nvshmem_itself() {
    let (include, archive) = (nvshmem().join("include"), nvshmem().join("lib/libnvshmem_device.a"));
    let keys = format!("archs = '90-real'\nfiles = ['k.cu', {archive:?}]\ninclude = {include:?}\nflags = '-rdc=true'");
    let source = format!(
        "{NVSHMEM_KERNEL}\nextern \"C\" int f() {{ if (volatile bool never = false) k<<<1, 1>>>(nullptr); return 1; }}"
    );
    let project = Project::with_library(&keys, &[("k.cu", &source)]);
    let build = project.build();
    assert!(images(&project.archive()).contains(&"sm_90.cubin".to_owned()));
    let host_library = format!("-Clink-arg={}", nvshmem().join("lib/libnvshmem_host.so.3").display());
    project.link(&build, "lld", &printing("f"), &[&host_library, "-Clink-arg=-Wl,--allow-shlib-undefined"]).success();
}

#[test]
#[ignore = "slow"]
fn two_relocatable_libraries_that_share_a_file() {
    let table =
        |name: &str| format!("static = true\nflags = '-rdc=true'\narchs = '80'\nfiles = ['{name}.cu', 'shared.cu']");
    let keys = format!("{}\n[package.metadata.cuda.other]\n{}", table("one"), table("two"));
    let [one, two] = ["one", "two"].map(|name| CALLER.replace("NAME", name));
    let project = Project::new(&keys, &[("one.cu", &one), ("two.cu", &two)]);
    let main = "unsafe extern \"C\" { safe fn one() -> i32; safe fn two() -> i32; } fn main() { print!(\"{}\", one() + two()); }";
    // The first has host code that is real. The second must be linked in both, because it has a kernel.
    for shared in [
        format!("__host__ {CALLEE}"),
        format!("{CALLEE}\nstatic __global__ void own() {{}}\nstatic void *used = (void *)own;"),
    ] {
        project.write("shared.cu", shared);
        assert_eq!(project.link_and_run(&project.build(), main, &[]), "2");
    }
}

#[test]
#[ignore = "slow"]
fn rust_code_that_asks_for_the_runtime_gets_the_same_one() {
    let project = Project::with_library("", &[("k.cu", LAUNCHER)]);
    let main = "#[link(name = \"cudart\")] unsafe extern \"C\" { fn cudaRuntimeGetVersion(version: *mut i32) -> i32; }
        unsafe extern \"C\" { fn launch(p: u64); }
        fn main() { std::hint::black_box([cudaRuntimeGetVersion as usize, launch as usize]); print!(\"linked\"); }";
    assert_eq!(project.link_and_run(&project.build(), main, &[]), "linked");
    assert!(!project.needed().contains("libcudart"));
}

#[test]
#[ignore = "slow"]
fn a_library_called_cuda_does_not_hide_the_driver() {
    let project = crate::driver::fake(&Project::new("", &[("f.cpp", "extern \"C\" int f() { return 4; }")]));
    project.write(
        "Cargo.toml",
        "[package.metadata.cuda.cuda]\nstatic = true\nsources = [{ file = 'f.cpp', kind = 'cpp' }]",
    );
    let project = project.with("LIBRARY_PATH", project.variable("LD_LIBRARY_PATH"));
    let main = "#[link(name = \"cuda\")] unsafe extern \"C\" { safe fn cuInit(flags: u32) -> i32; }
        unsafe extern \"C\" { safe fn f() -> i32; } fn main() { cuInit(0); print!(\"{}\", f()); }";
    assert_eq!(project.link_and_run(&project.build(), main, &[]), "4");
}

#[test]
#[ignore = "slow"]
fn a_loaders_pointer_with_the_name_of_a_drivers_function() {
    let files = [
        ("loader.h", "typedef int tcuLaunchKernel(int);\nextern \"C\" { extern tcuLaunchKernel *cuLaunchKernel; }"),
        (
            "loader.cpp",
            "#include \"loader.h\"\nstatic int next(int n) { return n + 1; }\ntcuLaunchKernel *cuLaunchKernel = next;",
        ),
        ("user.cpp", "#include \"loader.h\"\nextern \"C\" int f() { return cuLaunchKernel(6); }"),
    ];
    let project = Project::with_library("sources = [{ file = '*.cpp', kind = 'cpp' }]", &files);
    assert_eq!(project.link_and_run(&project.build(), &printing("f"), &[]), "7");
}

#[test]
fn device_code_is_in_a_section_that_may_pass_2_gib() {
    let project = Project::with_library("", &[("k.cu", LAUNCHER)]);
    project.build();
    let sections = run(Command::new("readelf").arg("-SW").arg(project.archive()));
    let flags = sections.lines().find(|line| line.contains(" .nv_fatbin ")).unwrap();
    assert!(flags.contains(" Al ") || !cfg!(target_arch = "x86_64"), "{flags}");
    assert_eq!(images(&project.archive()), ["sm_80.cubin", "sm_80.ptx"]);
}

#[test]
fn a_target_that_the_compiler_does_not_build_for() {
    let project = Project::with_library("", &[("k.cu", LAUNCHER)]).with("HOST", "x86_64-unknown-linux-gnu");
    let error = project.with("TARGET", "x86_64-pc-windows-gnu").fails(&[]);
    assert_has(&error, &["x86_64-pc-windows-gnu"]);
}
