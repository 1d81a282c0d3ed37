//! A library whose device code differs between architectures, under one host code.

use crate::project::Project;
use crate::tools::instructions;

/// The instructions that plain nvcc gives the library's file for one architecture.
fn stock(project: &Project, arch: &str, flags: &str) -> Vec<String> {
    project.nvcc(&format!("-c -gencode=arch=compute_{arch},code=sm_{arch} {flags} k.cu -o stock.o"));
    instructions(&project.path("stock.o"))
}

#[test]
#[ignore = "slow"]
fn a_macro_for_some_architectures_reaches_only_device_code() {
    let source = "#ifndef N
        #define N 1
        extern \"C\" void host_lacks_it() {}
        #endif
        __global__ void k(int *p) { *p = N; }
        extern \"C\" void launch(int *p) { k<<<1, 1>>>(p); }";
    let project =
        Project::with_library("archs = '80-real;90-real'\ndefine-for = { '90..' = { N = 2 } }", &[("k.cu", source)]);
    project.build();
    assert_eq!(project.bound(), ["void host_lacks_it()", "void launch(int *p)"]);
    assert_eq!(
        instructions(&project.archive()),
        [stock(&project, "80", "-DN=1"), stock(&project, "90", "-DN=2")].concat()
    );

    project.write("k.cu", "#ifndef N\n#define N 1\n#endif\nstruct P { int a[N]; };\n__global__ void k(P p) {}");
    project.fails(&["`k` in k.cu has other types for sm_90 than in the host code", "[i32; 1]", "[i32; 2]"]);
    // These have one size.
    project.write(
        "k.cu",
        "#ifdef N\nusing T = int;\n#else\nusing T = float;\n#endif\nstruct P { T a; };\n__global__ void k(P p) {}",
    );
    project.fails(&["`k` in k.cu has other types for sm_90", "a: f32", "a: i32"]);
}

#[test]
#[ignore = "slow"]
fn one_file_twice_has_the_device_code_of_each_and_the_same_host_code() {
    let source = "static __global__ void k(float *p) { *p = sinf(*p) / N; }
        extern \"C\" void launch(float *p) { k<<<1, THREADS>>>(p); }";
    let twice = |threads: u32| {
        format!(
            "archs = '80-real;90-real'\ndefine = {{ THREADS = 1 }}\nsources = [\
             {{ file = 'k.cu', archs = '90..', flags = ['-DN=3', '--use_fast_math'] }}, \
             {{ file = 'k.cu', archs = '..90', define = {{ N = 5, THREADS = {threads} }} }}]"
        )
    };
    let project = Project::with_library(&twice(1), &[("k.cu", source)]);
    assert_eq!(project.build().warnings(), "");
    assert_eq!(project.bound(), ["void launch(float *p)"]);
    let expected =
        [stock(&project, "80", "-DN=5 -DTHREADS=1"), stock(&project, "90", "-DN=3 -DTHREADS=1 --use_fast_math")];
    assert_eq!(instructions(&project.archive()), expected.concat());
    assert_eq!(project.with("CUDA_BUILD_ARCHS", "80-real").build().warnings(), "");
    assert_eq!(instructions(&project.archive()), expected[0]);

    project.declare(&format!("static = true\n{}", twice(2)));
    project.fails(&["the host code of k.cu for `..90` differs from that for `90..`", "`define_for`"]);
}
