//! What is in a library, and what a change has compiled again.

use super::LAUNCHER;
use crate::project::Project;
use crate::tools::{images, instructions, run};
use cuda_tests::assert_has;
use std::fs;
use std::process::Command;

/// Kernels and a variable whose symbols have the module ID, after a definition that only the host's pass sees.
const PRIVATE: &str = r#"
    #ifndef __CUDA_ARCH__
    int first = 1;
    #endif
    namespace { __device__ int count; __global__ void hidden(int *p) { *p = ++count; } }
    static __global__ void local(float *p) { enum { Local = 3 }; *p = sqrtf(*p) * Local; }
    extern "C" void launch(int *p, float *q) { hidden<<<1, 1>>>(p); local<<<1, 1>>>(q); }
"#;

#[test]
#[ignore = "slow"]
fn the_code_is_that_of_plain_nvcc_and_the_same_in_any_folder() {
    let [here, there] = ["crate", "another, odd $folder"].map(|folder| {
        let project = Project::in_folder(folder, "static = true\narchs = '80;86;90'", &[("k.cu", PRIVATE)]);
        project.with("OPT_LEVEL", "0").with("DEBUG", "true").with("CUDA_BUILD_CACHE", "off")
    });
    let outcome = here.build();
    assert_eq!(outcome.ran("compile").iter().filter(|step| step.starts_with("k.cu")).count(), 2, "{:?}", outcome.steps);
    there.build();
    assert!(fs::read(here.archive()).unwrap() == fs::read(there.archive()).unwrap());

    let targets = ["80", "86", "90"].map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
    here.nvcc(&format!("-c k.cu -o stock.o {}", targets.join(" ")));
    assert_eq!(instructions(&here.archive()), instructions(&here.path("stock.o")));
}

#[test]
#[ignore = "slow"]
fn a_change_compiles_only_what_it_must() {
    let project = Project::with_library("archs = '80;90'", &[("k.cu", PRIVATE)]);
    project.build();
    assert_eq!(project.cleaned().build().work(), [""; 0]);

    project.declare("static = true\narchs = '80;86;90'");
    assert_eq!(project.build().work(), ["assemble k.cu for sm_86", "pack k.cu for sm_86"]);

    let generates_device_code = |step: &&str| step.starts_with("compile k.cu") || step.starts_with("assemble k.cu");
    project
        .write("k.cu", format!("extern \"C\" int added() {{ return 1; }}\n{}", PRIVATE.replace("<<<1, 1", "<<<2, 32")));
    let edited = project.build();
    assert!(!edited.work().iter().any(generates_device_code), "{:?}", edited.steps);
    assert_eq!(project.bound()[0], "int added()");
    let optimised = project.with("OPT_LEVEL", "3").build();
    assert!(!optimised.work().iter().any(generates_device_code), "{:?}", optimised.steps);

    project.write("k.cu", PRIVATE.replace("++count", "--count"));
    project.build();
    let uncached = project.cleaned().with("CUDA_BUILD_CACHE", "off");
    uncached.build();
    assert!(fs::read(project.archive()).unwrap() == fs::read(uncached.archive()).unwrap());
}

#[test]
#[ignore = "slow"]
fn host_code_follows_the_profile_unless_a_flag_says_otherwise() {
    let source = "static int helper(int x) { return x; } extern \"C\" int f() { return helper(1); }
        #ifdef __OPTIMIZE__\nextern \"C\" void told() {}\n#endif";
    for (flags, level, debug, is_optimised, has_debug_info) in [
        ("[]", "3", "false", true, false),
        ("[]", "0", "true", false, true),
        ("['-O2', '-Xcompiler=-g0']", "0", "true", true, false),
        ("['-Xcompiler=-O0', '-g']", "z", "false", false, true),
    ] {
        let project = Project::with_library(&format!("flags = {flags}"), &[("k.cu", source)]);
        project.with("OPT_LEVEL", level).with("DEBUG", debug).build();
        let listing = run(Command::new("objdump").arg("-ht").arg(project.archive()));
        let listing = listing.split("0-k.cu.o:").nth(1).unwrap().split("file format").nth(1).unwrap();
        let found = [!listing.contains("helper"), listing.contains(" told"), listing.contains(".debug_info")];
        assert_eq!(found, [is_optimised, is_optimised, has_debug_info], "{flags} at {level}");
    }
}

#[test]
#[ignore = "slow"]
fn relocatable_code_is_linked_and_budgets_hold() {
    let files = [
        ("a.cu", "__device__ int f(int); __global__ void k(int *p) { *p = f(*p); }"),
        ("b.cu", "__device__ int f(int x) { return x + 1; }"),
        ("alone.cu", "static __global__ void spills(int *p) { int a[40]; for (int i = 0; i < 40; i++) a[i] = ((volatile int *)p)[i];
            __syncthreads(); for (int i = 0; i < 40; i++) ((volatile int *)p)[39 - i] = a[i]; } void *use = (void *)spills;"),
    ];
    let project = Project::with_library("files = ['a.cu', 'b.cu']\narchs = '80-real'\nlto = true", &files);
    project.build();
    let code = instructions(&project.archive());
    assert!(code.len() == 1 && !code[0].contains("CALL"), "{code:?}");

    let mixed = "static = true\nsources = [{ file = ['a.cu', 'b.cu'], flags = '-rdc=true' }, { file = 'alone.cu' }]";
    project.declare(mixed);
    project.build();
    assert_eq!(images(&project.archive()), ["sm_80.cubin", "sm_80.cubin", "sm_80.ptx", "sm_80.ptx", "sm_80.ptx"]);
    project.declare(&format!("{mixed}\nregister-budget = 36"));
    project.fails(&["the library `k` is over its budget", "`spills` uses"]);
    project.declare(&format!("{mixed}\ndeny-spills = true\nflags = '-maxrregcount=24'"));
    project.fails(&["`spills` spills"]);
    project.declare("static = true\nfile = 'a.cu'\nflags = '-rdc=true'");
    project.fails(&["cannot link a.cu for sm_80", "f(int)"]);
}

#[test]
#[ignore = "slow"]
fn a_kernel_that_the_passes_name_differently_is_an_error() {
    let source = "#if __CUDA_ARCH__ == 800\n#define NS CUB_1_SM_80\n#else\n#define NS CUB_1_SM_90\n#endif
        inline namespace NS { __global__ void k(int *p) {} }
        #if __CUDA_ARCH__ != 800\n__global__ void only_for_hopper() {}\n#endif";
    let project = Project::with_library("archs = '80;90'", &[("k.cu", source)]);
    project.fails(&["the host code of k.cu and its code for sm_80 disagree on the symbol of `k`", "CUB_1_SM_80"]);
    project.write("k.cu", source.replace("CUB_1_SM_80", "CUB_1_SM_90"));
    project.build();
}

#[test]
fn line_information_has_the_real_path() {
    let project =
        Project::with_library("file = 'my kernels/k.cu'\nflags = '-lineinfo'", &[("my kernels/k.cu", LAUNCHER)]);
    project.build();
    let ptx = run(crate::tools::cuobjdump().arg("-ptx").arg(project.archive()));
    assert_has(&ptx, &[&format!("\"{}\"", project.path("my kernels/k.cu").display())]);
}

#[test]
fn what_cannot_be_built_says_why() {
    let files =
        [("k.cu", LAUNCHER), ("host.cpp", "int f() { return missing; }"), ("k.ptx", cuda_tests::REQUIRED_BLOCK_PTX)];
    let project = Project::new("sources = [{ file = 'host.cpp', kind = 'cpp' }]", &files);
    project.fails(&["the bundle `k` holds only device code", "compile_static"]);
    for (keys, parts) in [
        (
            "sources = [{ file = 'host.cpp', kind = 'cpp' }]",
            &["cannot compile the host code of host.cpp", "host.cpp:1:"][..],
        ),
        ("file = 'k.ptx'", &["the library `k` takes only sources, objects and archives"]),
        ("relocatable = true", &["cannot have `relocatable`"]),
        ("link = '-lcublas'", &["cannot link \"-lcublas\""]),
        ("link = 'cufft'", &["has no libcufft.so", "`nvidia-cufft` with pip"]),
        ("flags = '-lcuda'", &["link(\"cuda\")"]),
        ("instantiate = { f = 'nothing<int>' }", &["instantiate f", "nothing"]),
    ] {
        project.declare(&format!("static = true\n{keys}"));
        project.fails(parts);
    }
}
