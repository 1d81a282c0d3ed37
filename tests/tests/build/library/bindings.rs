//! Which functions get a binding, and with which types.

use super::LAUNCHER;
use crate::cargo::{on_this_checkout, target};
use crate::project::Project;
use cuda_image::__private::manifest::{HostType, Presence};
use cuda_tests::assert_has;

#[test]
fn every_c_function_that_the_host_can_call_is_bound_in_every_profile() {
    let cuda = r#"
        namespace a { namespace b { extern "C" int nested(int x) { return x; } int nested(float) { return 0; } } }
        #ifndef __CUDA_ARCH__
        extern "C" int host_pass(int x) { return x; }
        #endif
        #define MAKE(T) extern "C" T made_##T(T x) { return x; }
        MAKE(float)
        extern "C" __host__ __device__ int both(int x) { return x; }
        extern "C" __attribute__((weak)) void weak() {}
        extern "C" void labelled() asm("label"); void labelled() {}
        template <class T, class... Rest> static auto pack(T first, Rest... rest) {}

        extern "C" __device__ int on_device(int x) { return x; }
        extern "C" __global__ void kernel(int *p) { *p = on_device(1); }
        template <class T> __global__ void generic(T *p) {}
        extern "C" inline int inlined() { return 1; }
        extern "C" { static int hidden() { return inlined(); } int declared(); }
        int mangled() { return hidden() + declared(); }
        int main() {}"#;
    let keys = "sources = [
        { file = 'k.cu', instantiate = { pack = 'pack<int, char, long>', generic = 'generic<int>', cpp = 'mangled' } },
        { file = 'host.cpp', kind = 'cpp' }, { file = 'plain.c', kind = 'C' }, { file = 'unmarked.cpp' }]";
    let files = [
        ("k.cu", cuda),
        (
            "host.cpp",
            "#ifdef __CUDACC__\n#error\n#endif\n#include <cuda_runtime.h>\nextern \"C\" void cpp_only(cudaStream_t s) {}",
        ),
        ("plain.c", "typedef struct { int new; } T; int c_only(T *restrict class) { return class->new; }"),
        ("unmarked.cpp", LAUNCHER),
    ];
    let project = Project::with_library(keys, &files);
    for level in ["0", "3"] {
        assert_eq!(project.with("OPT_LEVEL", level).build().warnings(), "");
        let expected = [
            "int both(int x)",
            "int c_only(T *class)",
            "int mangled()",
            "void cpp_only(cudaStream_t s)",
            "int host_pass(int x)",
            "void label()",
            "void launch(int *p)",
            "float made_float(float x)",
            "int nested(int x)",
            "void pack<int, char, long>(int first, char",
            "void weak()",
        ];
        let bound = project.bound();
        assert_eq!(bound.len(), expected.len(), "{bound:#?}");
        assert!(bound.iter().zip(expected).all(|(bound, start)| bound.starts_with(start)), "{bound:#?}");
    }
}

#[test]
fn what_is_not_understood_costs_only_its_own_binding() {
    let source = r#"
        #include <string>
        union Floats { float f; double d; };
        struct Empty {};
        struct Owner { int *p; ~Owner() {} };
        struct Holder { Owner owner; };
        struct Moved { long n; Moved &operator=(Moved &&) = default; };
        struct Copied { long n; Copied(const Copied &) = default; Copied &operator=(Copied &&) = default; };
        struct Partly { long double wide; int n; };
        extern "C" {
        void wide(long double x) {}
        Holder made() { return {}; }
        void moved(Moved m) {}
        void copied(Copied c) {}
        void floats(Floats f) {}
        void empty(Empty e, int n) {}
        void fine(const std::string &text, long double *wide, Partly *partly, int (*rows)[4]) {}
        int variadic(const char *format, ...) { return 0; }
        void callback(void (*done)(cudaStream_t, cudaError_t), void (*odd)(long double)) {}
        }"#;
    let project =
        Project::with_library("flags = ['-w', '-Xcompiler=-funsigned-char,-g0,-gsplit-dwarf']", &[("k.cu", source)]);
    let expected = [
        "in k.cu, `wide` gets no binding, because its parameter `x` is `long double`",
        "`made` gets no binding, because its result is `Holder`, which C++ copies with code of its own",
        "`floats` gets no binding, because its parameter `f` is `Floats`, which Rust might pass in other registers",
        "`empty` gets no binding",
        "`moved` gets no binding, because its parameter `m` is `Moved`, which C++ copies with code of its own",
        "`Partly` has bytes in place of `wide`",
    ];
    assert_has(&project.build().warnings(), &expected);

    let library = project.library("k");
    let show = |ty: &HostType| match ty {
        HostType::Value(ty) => ty.to_string(),
        HostType::Callback(prototype) => format!("callback of {}", prototype.params.len()),
        other => format!("{other:?}"),
    };
    let types: Vec<_> =
        library.functions.iter().map(|one| Vec::from_iter(one.prototype.types().map(show)).join(", ")).collect();
    let expected = [
        "callback of 2, *const void, void",
        "Copied, void",
        "*const void, *mut void, *mut Partly, *mut [i32; 4], void",
        "*const u8, i32",
    ];
    assert_eq!(types, expected);
    assert!(matches!(library.functions[3].presence, Presence::Built { guard: None, .. }));
}

#[test]
fn gcc_tells_of_an_alignment_that_only_a_typedef_states() {
    let source = "typedef struct { float a, b, c, d; } Aligned __attribute__((aligned(16)));
        extern \"C\" void by_value(Aligned a) {} extern \"C\" void by_pointer(const Aligned *a) {}";
    let project = Project::with_library("sources = [{ file = 'k.cpp', kind = 'cpp' }]", &[("k.cpp", source)]);
    assert_has(&project.without("NVCC_CCBIN").build().warnings(), &["`by_value` gets no binding"]);
    assert_eq!(project.library("k").types[0].align, 16);
}

#[test]
fn code_that_compiles_only_when_optimised_is_bound() {
    let source = "static void constant(int n) { asm(\"\" :: \"i\"(n)); } extern \"C\" void f(int n) { constant(1); }";
    let project =
        Project::with_library("sources = [{ file = 'k.cpp', kind = 'cpp' }]\nflags = '-O2'", &[("k.cpp", source)]);
    assert_eq!(project.build().warnings(), "");
    assert_eq!(project.bound(), ["void f(int n)"]);
}

#[test]
fn two_files_share_a_type_only_if_it_is_the_same() {
    let source = |name: &str, field: &str| {
        format!("struct Same {{ int n; }}; struct Own {{ {field} x; }}; extern \"C\" void {name}(Same s, Own o) {{}}")
    };
    let files = [
        ("a.cpp", &source("raw", "int")[..]),
        ("b.cpp", &source("Same", "float").replace("void Same(Same", "void Same(struct Same")),
    ];
    let project = Project::with_library("sources = [{ file = '*.cpp', kind = 'cpp' }]", &files);
    project.build();
    let library = project.library("k");
    assert_eq!(Vec::from_iter(library.functions.iter().map(|function| &function.name)), ["Same", "raw"]);
    assert_eq!(Vec::from_iter(library.types.iter().map(|ty| ty.path.join("::"))), ["Own", "Own_", "Same_"]);
}

#[test]
#[ignore = "slow"]
fn the_docs_show_the_cpp_and_need_no_toolkit() {
    let library = "//! Library.\n#![deny(warnings, missing_docs)]\ncuda_rt::include_library!(pub mod k);
        #[cuda_rt::cuda_library(\"k\")] unsafe extern \"C\" { /** By hand. */ pub fn launch(p: *mut i32); }";
    let manifest =
        format!("{}[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'\nstatic = true", on_this_checkout());
    let project = Project::package("documented-library", &manifest, &[("src/lib.rs", library), ("k.cu", LAUNCHER)]);
    let project = project.with("RUSTDOCFLAGS", "-Dwarnings");
    let pages = target().join("doc/documented_library");

    assert_has(&project.with_only_rust().with("DOCS_RS", "1").expect("doc --no-deps", true), &["`k` is empty"]);
    assert!(pages.join("fn.launch.html").exists());
    project.expect("doc --no-deps", true);
    let page = std::fs::read_to_string(pages.join("k/fn.launch.html")).unwrap();
    assert_has(&page, &["void launch(int *p)", "<code>k.cu</code>", "p: impl HostArg&lt;MutPtr&lt;", "Safety"]);
}
