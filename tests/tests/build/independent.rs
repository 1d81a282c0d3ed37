//! Files that share nothing keep, in one bundle, the instructions that they have alone.

use crate::project::Project;
use crate::tools::{instructions, operations};

/// Everything that is private to a file, and a template's instance that another file has too.
const FILE: &str = r#"
    static __constant__ float gain;
    __device__ int NAME_count;
    extern __shared__ float dynamic[];
    __device__ __noinline__ float helper(float x) { return x * FACTOR; }
    template <class T> __global__ void fill(T *p) { *p = 1; }
    template __global__ void fill<int>(int *);
    static __global__ void own(float *p) { *p = FACTOR; }
    void use_NAME() { own<<<1, 1>>>(nullptr); }
    extern "C" __global__ void NAME(float *p) { NAME_count += "NAME!"[NAME_count]; *p = helper(sinf(*p)) * gain + dynamic[1]; }
    extern "C" __global__ void NAME_ratio(float *p) { p[0] = p[1] / p[2]; }"#;
const DIVIDE: &str = "extern \"C\" __global__ void NAME(float *p) { p[0] = p[1] / p[2]; }";

fn pair(source: &str, keys: &str) -> Project {
    let [a, b] = [("a", "3"), ("b", "7")].map(|(name, factor)| source.replace("NAME", name).replace("FACTOR", factor));
    Project::new(keys, &[("a.cu", &a), ("b.cu", &b)])
}

/// What `read` gives for the cubins that plain nvcc makes with each of these arguments.
fn alone(project: &Project, args: [&str; 2], read: fn(&std::path::Path) -> Vec<String>) -> Vec<String> {
    let mut kernels = Vec::new();
    for args in args {
        project.nvcc(&format!("-cubin -arch=sm_80 {args} -o alone.cubin"));
        kernels.extend(read(&project.path("alone.cubin")));
    }
    kernels.sort();
    kernels.dedup();
    kernels
}

#[test]
fn each_kernel_has_the_instructions_of_its_file_alone() {
    let project = pair(FILE, "files = ['a.cu', 'b.cu']");
    assert_eq!(project.build().warnings(), "");
    assert_eq!(project.images(), "sm_80 cubin, compute_80 PTX");
    assert_eq!(operations(&project.fatbin_path()), alone(&project, ["a.cu", "b.cu"], operations));

    let api = |project: &Project| (project.handles(), format!("{:?}", project.manifest().variables));
    let merged = api(&project);
    project.declare("files = ['a.cu', 'b.cu']\nflags = '-rdc=true'");
    project.write("b.cu", FILE.replace("NAME", "b").replace("helper", "other").replace("FACTOR", "7"));
    project.build();
    assert_eq!(merged, api(&project));
}

#[test]
#[ignore = "slow"]
fn an_instance_that_two_files_have_is_there_once() {
    let source =
        "template <class T> __global__ void fill(T *p) { *p = sinf(*p); } template __global__ void fill(float *);";
    let project = pair(source, "files = ['a.cu', 'b.cu']");
    let outcome = project.build();
    assert_eq!((outcome.ran("merge").len(), project.handles()), (1, vec!["fill_f32(*mut f32)".to_owned()]));
}

#[test]
#[ignore = "slow"]
fn ptx_and_files_with_options_of_their_own_keep_their_instructions() {
    let project = pair(DIVIDE, "");
    project.nvcc("-ptx -arch=compute_80 a.cu");
    project.nvcc("-ptx -arch=compute_80 b.cu");
    project.nvcc("-ptx -arch=compute_75 b.cu -o old.ptx");
    let with_flag = |flag: &str| format!("sources = [{{ file = 'a.cu' }}, {{ file = 'b.cu', flags = '{flag}' }}]");
    for (keys, second, is_linked) in [
        ("files = ['a.ptx', 'b.ptx']".to_owned(), "b.ptx", false),
        ("files = ['a.cu', 'b.ptx']".to_owned(), "b.ptx", false),
        ("files = ['a.cu', 'old.ptx']".to_owned(), "old.ptx", true),
        (with_flag("--use_fast_math"), "--use_fast_math b.cu", false),
        (with_flag("-Xptxas=-O1"), "-Xptxas=-O1 b.cu", true),
        (with_flag("-lineinfo"), "-lineinfo b.cu", true),
    ] {
        project.declare(&keys);
        assert_eq!(!project.build().ran("link").is_empty(), is_linked, "{keys}");
        assert_eq!(instructions(&project.fatbin_path()), alone(&project, ["a.cu", second], instructions), "{keys}");
    }
}

#[test]
#[ignore = "slow"]
fn files_that_share_anything_are_linked() {
    let counter = "inline __device__ int &counter() { static int count; return count; }";
    for (a, b) in [
        ("extern __device__ int v; __global__ void a() { v++; }", "__device__ int v;"),
        (
            &format!("{counter} __global__ void a() {{ counter()++; }}"),
            &format!("{counter} __global__ void b(int *p) {{ *p = counter(); }}")[..],
        ),
        ("#ifdef __CUDACC_RDC__\n__global__ void a() {}\n#endif", ""),
        ("extern __device__ int v; __global__ void a() {}", "__device__ int v; __global__ void b() { v++; }"),
        ("inline __device__ int v = 3; __global__ void a() { v++; }", ""),
        ("static __device__ int ret; __global__ void a() { ret++; }", ""),
        ("__global__ void child() {} __global__ void a() { child<<<1, 1>>>(); }", ""),
        (
            "__device__ void f(); __global__ void a() {\n#ifdef __CUDA_ARCH_FEAT_SM90_ALL\nf();\n#endif\n}",
            "__device__ void f() {}",
        ),
    ] {
        let project = Project::new("files = ['a.cu', 'b.cu']\n# no archs", &[("a.cu", a), ("b.cu", b)]);
        if !a.contains("FEAT") {
            project.declare("files = ['a.cu', 'b.cu']\narchs = '90-real'");
        }
        let outcome = project.with("CUDA_BUILD_ARCHS", "90-real").build();
        assert!(outcome.ran("merge").is_empty() && !outcome.ran("link").is_empty(), "{a}");
        assert_eq!(outcome.ran("compile").iter().filter(|step| step.starts_with("a.cu")).count(), 1, "{a}");
    }
}
