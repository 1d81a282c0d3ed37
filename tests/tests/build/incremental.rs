//! The edit loop: which kernels an edit compiles, and what keeps the result apart from whole builds.

use crate::project::{Outcome, Project};
use crate::tools::{NVCC, operations, run};
use cuda_tests::assert_has;
use std::fs;
use std::process::Command;

const SOURCE: &str = r#"#include <cstdio>
struct Pair { int first, second; };
constexpr int LIMIT = 11;
__device__ int counter;
__constant__ int scale = 3;
__device__ int twice(int x) { return x * 2; }
template <class T> __device__ T bump(T x) { return x + 1; }
extern "C" __global__ void a(int *p) { *p = twice(*p) + counter; printf("a"); }
extern "C" __global__ void b(int *p) { *p = twice(p[1]) + LIMIT; printf("b"); }
extern "C" __global__ void c(Pair *p) { counter = p->second; }
extern "C" __global__ void d(const float *from, float *p) { *p = bump(*from); p[1] = *from; }
extern "C" __global__ void e(int *p, int n) { for (int i = 0; i < n; i++) p[i] *= scale; }
template <class T> __global__ void f(T *p) { *p = bump(*p); }
template __global__ void f<int>(int *);
static __global__ void g(long long *p) { long long x = *p; *p = x * x >> 63; }
extern "C" void launch(long long *p) { g<<<1, 1>>>(p); }
"#;

impl Outcome {
    /// The kernels that `k.cu` was compiled for, as the trace has them.
    pub fn chosen(&self) -> &str {
        let notes = self.ran("choose the kernels of");
        let note = notes.iter().find(|note| note.starts_with("k.cu")).expect("the trace has the choice");
        note.split_once(": ").unwrap().1
    }
}

impl Project {
    fn incremental(keys: &str) -> Self {
        let project = Self::new(&format!("incremental = true\n{keys}"), &[("k.cu", SOURCE), ("other.cu", "")]);
        assert_eq!(project.build().chosen(), "all, because this is its first incremental build");
        project
    }

    #[track_caller]
    fn replace(&self, from: &str, to: &str) {
        let text = fs::read_to_string(self.path("k.cu")).unwrap();
        assert!(text.contains(from), "{from}");
        self.write("k.cu", text.replacen(from, to, 1));
    }

    /// Builds, and asserts that these kernels are compiled, and that all have the instructions of a whole build.
    #[track_caller]
    fn compiles_only(&self, kernels: &str, file: &str) {
        let outcome = self.build();
        assert_eq!(outcome.chosen(), kernels);
        assert_eq!(outcome.warnings(), "");
        assert!(!outcome.ran("compile").iter().any(|step| step.starts_with("k.cu")), "{:?}", outcome.steps);
        let whole = self.cleaned().with("CUDA_BUILD_INCREMENTAL", "0").with("CUDA_BUILD_CACHE", self.beside("whole"));
        whole.build();
        assert_eq!(operations(&self.out.join(file)), operations(&whole.out.join(file)));
    }
}

#[test]
fn an_edit_compiles_one_kernel_and_is_gone_from_a_whole_build() {
    let project = Project::incremental("");
    project.replace("p[1]) + LIMIT", "p[2]) + LIMIT");
    project.compiles_only("b", "k.fatbin");

    let joined = project.fatbin();
    let off = project.with("CUDA_BUILD_INCREMENTAL", "Off");
    assert_eq!(off.build().ran("compile"), ["k.cu for sm_80"]);
    assert!(project.fatbin() == off.uncached() && project.fatbin() != joined);
    project.with("CUDA_BUILD_INCREMENTAL", "maybe").fails(&["CUDA_BUILD_INCREMENTAL is `maybe`", "1 or 0"]);
}

#[test]
#[ignore = "slow"]
fn an_edit_compiles_exactly_its_users() {
    let edits = [
        ("x * 2", "x * 5", "a, b"),
        ("LIMIT = 11", "LIMIT = 12", "b"),
        ("first, second", "first, more, second", "c"),
        ("x + 1", "x + 9", "f<int>, d"),
        ("scale = 3", "scale = 4", "e"),
        ("struct Pair", "\n\n// Every line moves.\nstruct Pair", "none"),
        (
            "extern \"C\" __global__ void a",
            "__global__ void h(int *p) { printf(\"%d\", *p); }\nextern \"C\" __global__ void a",
            "h",
        ),
        ("void h(", "void renamed(", "renamed"),
        ("__global__ void renamed(int *p) { printf(\"%d\", *p); }", "", "none"),
        ("__device__ int counter;", "__device__ int counter, unused = 5;", "none"),
        // Unoptimised PTX does not show these two, nor the lowered C the last.
        ("float *from", "float *__restrict__ from", "d"),
        ("for (int i", "\n#pragma unroll 1\nfor (int i", "e"),
        ("long long x = *p", "__int128 x = *p", "g"),
    ];
    // From sm_100 on, the front end is another program.
    let has_sm_120 = run(Command::new(NVCC).arg("--list-gpu-code")).contains("sm_120");
    for archs in ["80"].into_iter().chain(has_sm_120.then_some("120")) {
        let project = Project::incremental(&format!("archs = '{archs}'"));
        for (from, to, kernels) in edits {
            println!("{to}");
            project.replace(from, to);
            project.compiles_only(kernels, "k.fatbin");
        }
        assert!(project.ptx().contains("unused = 5"));
    }
}

#[test]
#[ignore = "slow"]
fn it_works_for_libraries_and_linked_bundles() {
    let bundles = ["files = ['k.cu', 'other.cu']", "files = ['k.cu', 'other.cu']\nflags = '-rdc=true'"];
    for (keys, file) in [("static = true", "libk.a"), (bundles[0], "k.fatbin"), (bundles[1], "k.fatbin")] {
        let project = Project::incremental(keys);
        project.replace("x * x", "x * x * x");
        project.compiles_only("g", file);
        project.replace("x + 1", "x + 9");
        project.compiles_only("f<int>, d", file);
    }
}

#[test]
#[ignore = "slow"]
fn a_new_explicit_instance_is_there_for_other_files() {
    let project = Project::incremental("files = ['k.cu', 'other.cu']\nflags = '-rdc=true'");
    project.replace("static __global__ void g", "template __device__ int bump<int>(int);\nstatic __global__ void g");
    project.write(
        "other.cu",
        "template <class T> __device__ T bump(T);\n__global__ void other(int *p) { *p = bump(*p); }",
    );
    project.build();
    assert!(project.handles().contains(&"other(*mut i32)".to_owned()));
}

#[test]
#[ignore = "slow"]
fn any_doubt_compiles_the_whole_file_and_says_why() {
    let project = Project::incremental("");
    let is_whole = |project: &Project, why: &str| {
        let outcome = project.build();
        assert_has(outcome.chosen(), &["all, because", why]);
        assert!(project.fatbin() == project.with("CUDA_BUILD_INCREMENTAL", "0").uncached());
    };
    project.replace(
        "struct Pair",
        "#undef __global__\n#define __global__ __attribute__((global)) __launch_bounds__(64)\nstruct Pair",
    );
    is_whole(&project, "7 of 7 have changed");

    // A function that only a variable refers to does not come with any kernel.
    project.replace(
        "template <class T> __device__",
        "__device__ int (*pointer)(int) = twice;\ntemplate <class T> __device__",
    );
    is_whole(&project, "`twice` is needed");

    let deaf = project.before_nvcc(r#"for arg; do shift; [[ $arg == *select-kernel* ]] || set -- "$@" "$arg"; done"#);
    deaf.build();
    deaf.replace("LIMIT = 11", "LIMIT = 12");
    is_whole(&deaf, "did not compile the kernels that it was asked for");

    project.replace("LIMIT = 12", "LIMIT = oops");
    project.fails(&["cannot compile k.cu for sm_80", "k.cu(5)", "oops"]);
    project.replace("oops", "13");
    for (keys, why) in [("flags = ['-lineinfo']", "records the source's lines"), ("lto = true", "when it is linked")] {
        project.declare(&format!("incremental = true\n{keys}"));
        assert_has(project.build().chosen(), &[why]);
    }
}

#[test]
#[ignore = "slow"]
fn what_is_prepared_is_a_whole_build() {
    let project = Project::incremental("");
    project.replace("x * 2", "x * 5");
    assert_eq!(project.build().chosen(), "a, b");
    let whole = project.with("CUDA_BUILD_INCREMENTAL", "0").uncached();
    project.with("CUDA_BUILD_INCREMENTAL", "1").prepare();
    let user = project.cleaned().without_toolkit();
    user.build();
    assert!(user.fatbin() == whole);
}

#[test]
#[ignore = "slow"]
fn the_users_of_a_static_in_a_function_are_compiled_together() {
    let project = Project::incremental("");
    project.replace("struct Pair", "__device__ int &cell() { static int x; return x; }\nstruct Pair");
    project.replace("+ counter", "+ cell()");
    assert_eq!(project.build().chosen(), "a");
    project.replace("counter = p", "cell() = p");
    project.compiles_only("a, c", "k.fatbin");
}

#[test]
#[ignore = "slow"]
fn a_variable_is_never_taken_for_one_of_the_compilers() {
    let project = Project::incremental("");
    project.replace("struct Pair", "__device__ int bank[2], *prototype_cursor = bank;\nstruct Pair");
    project.replace("+ counter", "+ *prototype_cursor");
    project.replace("+ LIMIT", "+ *prototype_cursor++");
    project.build();
    project.replace("twice(*p)", "twice(p[3])");
    project.compiles_only("a", "k.fatbin");
    assert!(!project.ptx().contains("prototype_cursor$"));

    project.replace("bank[2]", "bank[2], unused$1");
    assert_has(project.build().chosen(), &["`unused$1` looks like one of the compiler's own"]);
}

#[test]
#[ignore = "slow"]
fn what_ptxas_rejects_is_compiled_whole() {
    // This ptxas refuses PTX without the compiler's comments, which a join leaves out.
    let refuse = "[[ $* == *unit.ptx* ]] && grep -q 'entry a' unit.ptx && ! grep -q '// .globl' unit.ptx && { echo 'ptxas error : no'; exit 1; }";
    let project = Project::new("incremental = true", &[("k.cu", SOURCE)]).before_nvcc(refuse);
    project.build();
    project.replace("LIMIT = 11", "LIMIT = 12");
    assert_has(&project.build().ran("choose the kernels of").join("\n"), &["all, because ptxas has rejected the code"]);
    assert!(project.fatbin() == project.with("CUDA_BUILD_INCREMENTAL", "0").uncached());

    project.replace("counter = p->second;", "asm(\"nonsense;\");");
    project.with("NVCC", NVCC).fails(&["cannot assemble k.cu for sm_80", "nonsense"]);
}
