//! Every generated type is the compiler's, and what stays untyped is pointed out.

use crate::project::Project;
use cuda_image::__private::list;
use cuda_image::__private::manifest::Body;
use cuda_tests::assert_has;

impl Project {
    /// The fields or enumerators of the type with this Rust path.
    #[track_caller]
    pub fn inside(&self, path: &str) -> String {
        let manifest = self.manifest();
        let paths = Vec::from_iter(manifest.types.iter().map(|ty| ty.path.join("::")));
        let Some(index) = paths.iter().position(|other| other == path) else { panic!("{path} is not in {paths:?}") };
        match &manifest.types[index].body {
            Body::Record { fields, .. } => list(fields.iter().map(|f| format!("{}: {} at {}", f.name, f.ty, f.offset))),
            Body::Enum { repr, values } => list(values.iter().map(|(name, value)| format!("{name} = {value}{repr}"))),
        }
    }

    fn variables(&self) -> String {
        list(self.manifest().variables.iter().map(|variable| format!("{}: {}", variable.name, variable.ty)))
    }
}

/// Builds a source that must give no warning.
#[track_caller]
fn typed(source: &str) -> Project {
    let project = Project::new("", &[("k.cu", source)]);
    assert_eq!(project.build().warnings(), "");
    project
}

#[test]
fn types_that_print_alike_are_told_apart() {
    let project = typed(
        "struct Cam { struct { int x, y; } size; struct { float x, y; } focal; };
        struct Modes { enum : char { A, B } first; enum : char { C = 5 } second; };
        struct Twins { struct { int x; } left; struct { int x; } right; };
        struct P { int outer; }; namespace { struct P { double inner; }; typedef P Inner; }
        __global__ void k(Cam c, Modes m, Twins t, ::P *p, Inner *q) {}",
    );
    assert_eq!(project.inside("Cam"), "size: Cam::{unnamed type#1}#2 at 0, focal: Cam::{unnamed type#1} at 8");
    assert_eq!(project.inside("Cam_unnamed_type_1_"), "x: i32 at 0, y: i32 at 4");
    assert_eq!(project.inside("Cam_unnamed_type_1"), "x: f32 at 0, y: f32 at 4");
    assert_eq!(project.inside("Modes"), "first: Modes::{unnamed type#1}#2 at 0, second: Modes::{unnamed type#1} at 1");
    assert_eq!(project.inside("Modes_unnamed_type_1_"), "A = 0i8, B = 1i8");
    // Equal ones keep the one Rust type that they had.
    assert_eq!(project.inside("Twins"), "left: Twins::{unnamed type#1} at 0, right: Twins::{unnamed type#1} at 4");
    assert_eq!([project.inside("P"), project.inside("P_")], ["outer: i32 at 0", "inner: f64 at 0"]);
}

#[test]
fn pointees_of_128_bits() {
    let project = typed(
        "__device__ __int128 *acc; __device__ unsigned __int128 total; __device__ size_t *sizes;
        enum class Key : __int128 { Low = -5, High = (__int128)1 << 100 };
        struct Holder { Key *keys; const unsigned __int128 *const __restrict__ *sums; };
        __global__ void keyed(Key *key, Holder holder) {}
        extern \"C\" __global__ void wide(__int128 *p) {}
        namespace other { __global__ void wide(int *p) {} }
        template <class T> struct Same { typedef T type; };
        template <class T> __global__ void dependent(typename Same<T>::type *p) {}
        template __global__ void dependent<__int128>(__int128 *);
        template __global__ void dependent<long>(long *);",
    );
    assert_eq!(project.variables(), "acc: *mut i128, sizes: *mut usize, total: u128");
    assert_eq!(
        project.handles(),
        [
            "dependent_i128(*mut i128)",
            "dependent_i64(*mut i64)",
            "keyed(*mut Key, Holder)",
            "other::wide(*mut i32)",
            "wide(*mut i128)"
        ]
    );
    assert_eq!(project.inside("Key"), format!("Low = -5i128, High = {}i128", 1i128 << 100));
    assert_eq!(project.inside("Holder"), "keys: *mut Key at 0, sums: *const *const u128 at 8");
}

#[test]
fn a_number_that_cannot_be_asked_about_is_confirmed_by_its_size() {
    let source = "template <class T> __global__ void sum(T a, decltype(T() + T()) n) {}
        template <class T> __global__ void sum(T *a) {}
        template __global__ void sum<long>(long, long); template __global__ void sum<long>(long *);";
    assert_eq!(typed(source).handles(), ["sum_i64_ptr_i64(*mut i64)", "sum_i64_i64_i64(i64, i64)"]);
}

#[test]
fn a_field_has_its_own_type_and_a_hidden_one_is_pointed_out() {
    let source = "struct L { int x; }; struct R { float x; };
        struct D : L, R { using L::x; }; struct Ambiguous : L, R { short y; }; struct U : L { union { float x; }; };
        __global__ void k(D d, Ambiguous a, U u) {}";
    let project = Project::new("", &[("k.cu", source)]);
    let warnings = project.build().warnings();
    assert_eq!(["D", "Ambiguous", "U"].map(|ty| project.inside(ty)), ["x: i32 at 0", "y: i16 at 8", "x: f32 at 4"]);
    assert_has(&warnings, &["in k.cu, `D` has bytes in place of `x`", "`Ambiguous` has bytes in place of `x`"]);
}

#[test]
fn names_outside_ascii() {
    let project = typed(
        "struct Größe { float w; int 数量; short to_u16be; };
        enum class Fä : char { Grün = 2 };
        __global__ void k(Größe *g, Fä 色) {}",
    );
    assert_eq!(project.handles(), ["k(*mut Größe, Fä)"]);
    assert_eq!(project.inside("Größe"), "w: f32 at 0, 数量: i32 at 4, to_u16be: i16 at 8");
    assert_eq!(project.inside("Fä"), "Grün = 2i8");
}

#[test]
fn every_fall_back_warns() {
    let source = "typedef struct { int a; } *Nameless;
        struct Odd { int &reference; void (Odd::*method)(); Nameless nameless; int fine; };
        struct { int q; } __device__ unnamed;
        struct Incomplete; struct Base { int b; };
        struct Anonymous { struct { int a; }; }; struct Virtual : virtual Base { int v; };
        __global__ void k(Nameless n, Odd *odd, Incomplete *quiet, Anonymous *a, Virtual *v) {}";
    let project = Project::new("flags = '-w'", &[("k.cu", source)]);
    let warnings = project.build().warnings();
    assert_has(&warnings, &["`Odd` has bytes in place of `method`, `reference`", "the variable `unnamed` is bytes"]);
    assert_has(&warnings, &["`Anonymous` has bytes in place of an anonymous", "`Virtual` has bytes in place of"]);
    assert!(!warnings.contains("quiet"), "{warnings}");

    project.write("k.cu", "typedef struct { int a; } *Nameless; __global__ void k(Nameless n) {}");
    assert_has(&project.build().warnings(), &["in k.cu, `n` of the kernel `k` is a `void` pointer"]);
}

#[test]
fn each_file_has_its_own_types() {
    let file = |kernel: &str, field: &str| {
        format!(
            "namespace {{ struct P {{ {field} x; }}; }} struct Params {{ {field} *y; }}; struct Shared {{ Shared *next; }};
            extern \"C\" __global__ void {kernel}(P p, Params params, Shared shared) {{}}"
        )
    };
    let project = Project::new("files = '*.cu'", &[("a.cu", &file("a", "int")), ("b.cu", &file("b", "float"))]);
    project.build();
    assert_eq!(project.handles(), ["a(P, Params, Shared)", "b(P#2, Params#2, Shared)"]);
    assert_eq!(["P", "P_", "Params_"].map(|ty| project.inside(ty)), ["x: i32 at 0", "x: f32 at 0", "y: *mut f32 at 0"]);
}

#[test]
#[ignore = "slow"]
fn endless_types_stop_at_the_limit() {
    let source = "template <class> struct A; template <class> struct B;
        template <class T> struct N { N<A<T>> *a; N<B<T>> *b; };
        __global__ void k(N<int> *n) {}";
    let project = Project::new("", &[("k.cu", source)]);
    assert_has(&project.build().warnings(), &["lead to opaque types", "1024 types"]);
    assert_eq!(project.manifest().types.len(), 1 + 1024);
    assert_eq!(project.inside("N_i32"), "a: *mut N<A<int>> at 0, b: *mut N<B<int>> at 8");
}

/// Builds a chain of structs with this many pointers in it. Gives the warnings, and how many of them are typed.
fn chain(length: usize) -> (String, usize) {
    let links: String = (0..length).rev().map(|n| format!("struct S{n} {{ S{} *next; }};\n", n + 1)).collect();
    let source = format!("struct S{length} {{ int last; }};\n{links}__global__ void k(S0 *s) {{}}");
    let project = Project::new("", &[("k.cu", &source)]);
    (project.build().warnings(), project.manifest().types.len() - 1)
}

#[test]
#[ignore = "slow"]
fn a_long_chain_of_pointers_is_typed() {
    assert_eq!(chain(30), (String::new(), 30));
}

#[test]
#[ignore = "runs the front end 129 times"]
fn a_chain_of_pointers_stops_at_the_limit() {
    let (warnings, typed) = chain(140);
    assert_has(&warnings, &["limit of 128 levels"]);
    assert_eq!(typed, 128);
}

#[test]
#[ignore = "slow"]
fn a_template_that_points_to_ever_new_instances_is_given_up_early() {
    let source = "template <int I> struct N { N<I + 1> *next; };\n__global__ void k(N<0> *n) {}";
    let project = Project::new("", &[("k.cu", source)]).before_nvcc("echo >>\"$CRATE/../runs\"");
    assert_has(&project.build().warnings(), &["lead to opaque types", "16 pointers to templates"]);
    assert!(std::fs::read(project.beside("runs")).unwrap().len() < 50);
}

#[test]
fn too_many_stars_are_reported() {
    let project = Project::new("", &[("k.cu", &format!("__global__ void k(int {}p) {{}}", "*".repeat(200)))]);
    assert_has(&project.build().warnings(), &["as untyped bytes"]);
}

#[test]
fn a_toolkit_without_a_syntax_only_pass() {
    let source = "struct S { int a; }; template <class T> __global__ void k(T *p, S s) {}";
    let project = Project::new("lto = true\ninstantiate = { mine = 'k<float>' }", &[("k.cu", source)]).before_nvcc(
        "[[ $1 == --version ]] && echo 'release 12.2, V12.2' && exit
        [[ $* == *-fdevice-syntax-only* ]] && echo 'nvcc fatal : Unknown option' >&2 && exit 1",
    );
    assert_eq!(project.build().warnings(), "");
    assert_eq!(project.handles(), ["mine(*mut f32, S)"]);
}

#[test]
fn a_probe_that_fails_as_a_whole_says_why() {
    let project = Project::new("", &[("k.cu", "struct S { int a; }; __global__ void k(S s) {}")]);
    let project = project.before_nvcc("grep -qs __cuda_probe unit.cup && echo 'nvcc fatal : not today' >&2 && exit 1");
    assert_has(&project.build().warnings(), &["the structs of k.cu are untyped", "not today"]);
}
