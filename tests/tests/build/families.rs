//! Each mistake in a family or a contract is a compile error at its token, and has a twin that compiles.

use crate::cargo::on_this_checkout;
use crate::compile_fail::{self, Case};
use crate::project::Project;
use cuda_tests::assert_has;
use std::fs;

const KERNELS: &str = "
    #include <cuda.h>
    __global__ void tiled(const __grid_constant__ CUtensorMap map) {}
    struct Computed { int n = rand(); };
    __global__ void computed(Computed s) {}
    template <class T> __global__ void any(int n) {}
    template __global__ void any<Computed>(int);
    template <class T, int N> __global__ void fill(T *p, int n) {}
    extern \"C\" __global__ void copy_f32(const float *x, float *y, int n) {}
    extern \"C\" __global__ void copy_f64(const float *x, double *y, int n) {}
    extern \"C\" __global__ void copy_i32(const int *x, int *y, int n) {}
    struct Plain { int n; float scale; };
    struct Holder { Plain plain; struct { float *p; } inner[1]; };
    union Either { long long n; float *p; };
    __global__ void plain(Plain s) {}
    __global__ void holder(Holder s) {}
    __global__ void either(Either s) {}
    __global__ void rows(const float *const *s) {}
    __global__ void erased(const void *s) {}";

const HOST: &str = "
    template <class T> void run(T *p, cudaStream_t) {}
    extern \"C\" void first_f32(cudaStream_t, float *p) {}
    extern \"C\" void first_i32(int *p, cudaStream_t) {}
    #include <cuda.h>
    extern \"C\" void mapped(CUtensorMap *map) {}
extern \"C\" int count() { return 0; }
    extern \"C\" void both(cudaStream_t, cudaStream_t) {}
    extern \"C\" void one(cudaStream_t) {}";

const TABLES: &str = "
[package.metadata.cuda.k]
file = 'k.cu'
archs = '80-real'
instantiate-each = { fill = [['float', 'int'], [1, 2]] }
[package.metadata.cuda.host]
static = true
file = 'host.cu'
archs = '80-real'
instantiate-each = { run = [['float', 'int']] }";

const PRELUDE: &str = "#![deny(warnings)]
#![allow(dead_code, unused_imports)]
use cuda_rt::{cuda_kernel, cudarc::driver::{CudaSlice, CudaStream}, ConstPtr, InFamily, Result};
use {families_mistakes as _, std::ffi::c_void};
cuda_rt::include_fatbin!(mod k);
const LIMIT: i32 = 8;
trait Wide { type Count; }
impl Wide for f32 { type Count = i32; }
#[repr(C)] struct Swapped { scale: f32, n: i32 }
static mut CHANGING: i32 = 8;
#[cuda_kernel(bundle = \"k\", name = \"copy_{T}\", each(T = [f32, i32]), unsafe(elements = n))]
fn copy<T>(x: &[T], y: &mut [T], n: i32);
struct Env<'a> { s: &'a CudaStream, k: copy<f32>, x: CudaSlice<f32>, y: CudaSlice<f32> }
fn main() {}
";

/// `«wrong|right»` marks the token. The first letter stands for what `spelled_out` puts around the rest.
const CASES: &[(&str, &[&str])] = &[
    ("F each(T = [«ConstPtr<f32> as \"float\"|f32»], n = [1])", &["cannot be a value of `T`"]),
    (
        "K name = \"fill<{T}, 1>\", each(T = [f32]); f<T: Wide>(p: &mut [T], n: «T::Count|<T as Wide>::Count»)",
        &["name the trait"],
    ),
    ("K unsafe(elements = s.n); plain(s: «Swapped|k::Plain»)", &["its field `n` must be at byte 0"]),
    (
        "- macro_rules! declare { ($size:expr) => { #[deny(unsafe_code)] mod inner { const LIMIT: usize = 1; \
         #[cuda_rt::cuda_kernel(bundle = \"k\", name = \"fill<float, {LIMIT}>\", each(LIMIT = [1]), unsafe(elements = $size))] \
         #[allow(unsafe_code)] #[deprecated] fn f(p: &mut [f32], n: i32); } } } declare!([1, «1.5|2»]);",
        &["a contract is made of"],
    ),
    (
        "K name = «\"copy_{T}x\"|\"copy_{T}\"», each(T = [f32, i32]); f<T>(x: &[T], y: &mut [T], n: i32)",
        &["no kernel `copy_f32x`", "no kernel `copy_i32x`", "`except(...)`"],
    ),
    (
        "K name = \"copy_{T}\", each(T = [f32, f64]); f<T>(x: &[«T|f32»], y: &mut [T], n: i32)",
        &["`x` is `*const f32`", "not `f64`", "void copy_f64("],
    ),
    (
        "K name = «\"fill<{T}, 1>\"|\"fill<{T}, {n}>\"», each(T = [f32], n = [1]); f<T>(p: &mut [T], m: i32)",
        &["put `{n}` in it"],
    ),
    (
        "K name = «\"fill<{T}, {m}>\"|\"fill<{T}, 1>\"», each(T = [f32]); f<T>(p: &mut [T], n: i32)",
        &["`each` has no key `m`"],
    ),
    ("K name = «\"fill<{T}, {1>\"|\"fill<{T}, 1>\"», each(T = [f32]); f<T>(p: &mut [T], n: i32)", &["is not closed"]),
    ("K name = \"fill<{T}, 1>\", each(T = [f32]); f<«'a, |»T>(p: &mut [T], n: i32)", &["no lifetime"]),
    ("K name = \"fill<{T}, 1>\", each(T = [f32]); f<T«, U|»>(p: &mut [T], n: i32)", &["`each(U = [...])`"]),
    ("F each(T = [«1|f32»], n = [1])", &["must be a type"]),
    ("F each(T = [f32], n = [«f32|1»])", &["cannot be chosen at run time"]),
    ("F each(T = [f32], n = [1, «true|2»])", &["must all be integers"]),
    ("F each(T = [f32], n = [«1.5|1»])", &["a key is a type, an integer"]),
    ("F each(T = [f32], n = [«9223372036854775808|1»])", &["fit in an `i64`"]),
    ("F each(T = [f32, «f32|i32»], n = [1])", &["listed twice"]),
    ("F each(T = [f32], n = [1], «n = [2]|»)", &["the key `n` is listed twice"]),
    ("F each(T = «[]|[f32]», n = [1])", &["the list is empty"]),
    ("F «each(),|» each(T = [f32], n = [1])", &["expected a key and its values"]),
    ("F each((T, n) = [«(f32)|(f32, 1)»])", &["expected 2 values"]),
    ("F each(T = [f32], n = [1, 2]), except(«m|n» = [2])", &["`each` has no key `m`"]),
    ("F each(T = [f32], n = [1, 2]), except(n = [«3|2»])", &["removes no member"]),
    ("F each(T = [f32], n = [1, 2]), except(«n = [1, 2]|n = [1]»)", &["leaves the family no member"]),
    ("F each(T = [f32], n = [1]), «each(a = MANY, b = MANY)|»", &["at most 4096 members"]),
    (
        "K name = \"fill<float, {N}>\", each(N = [«\"1\"|1»]); f<const N: usize>(p: &mut [f32], n: i32)",
        &["a const parameter"],
    ),
    (
        "- fn f() -> Result<()> { «copy::<f64>::get(0)|copy::<f64>::try_get(0)».map(drop) }",
        &["`copy<f64>` is not in its family"],
    ),
    (
        "- fn f<T: 'static>() -> Result<()> { «copy::<T>::get(0)|copy::<T>::try_get(0)».map(drop) }",
        &["`where copy<T>: cuda_rt::InFamily`"],
    ),
    ("C elements = n, «blocks|block» = 32", &["unknown part"]),
    ("C elements = n, «elements|block» = 32", &["given twice"]),
    (
        "K name = \"copy_f32\", «unsafe(grid = n)|unsafe(grid = n, block = 1)»; f(x: &[f32], y: &mut [f32], n: i32)",
        &["`grid` and `block`"],
    ),
    (
        "K name = \"copy_f32\", unsafe(elements = n), «unsafe(elements = n)|»; f(x: &[f32], y: &mut [f32], n: i32)",
        &["one contract"],
    ),
    ("C elements = «[n, 1, 1, 1]|[n, 1, 1]»", &["one, two or three dimensions"]),
    ("C elements = n, requires(«n + 1|n + 1 > -LIMIT»)", &["this is a number"]),
    ("C elements = «n as usize|n.div_ceil(4).max(1)»", &["remove the cast"]),
    ("C elements = «i32::abs(n)|n»", &["a contract is made of"]),
    ("C elements = n «<<|*» 1", &["a contract is made of"]),
    ("C elements = «n|x».len()", &["only a parameter that takes a buffer"]),
    ("C elements = «x[0]|x.len()»", &["only its `len()`"]),
    ("C elements = «CHANGING|LIMIT»", &["mutable static"]),
    (
        "K name = \"plain\", unsafe(elements = «s.scale|s.n»); f(s: k::Plain)",
        &["computes with integers, and this is `f32`"],
    ),
    (
        "K name = \"fill<float, {n}>\", each(n = [1]), unsafe(elements = «n|p.len()»); f(p: &mut [f32], n: i32)",
        &["both a parameter and a key"],
    ),
    (
        "K name = \"fill<float, {m}>\", each(m = [1]), unsafe(elements = «m.0|m»); f(p: &mut [f32], n: i32)",
        &["a key has no fields"],
    ),
    (
        "K name = \"fill<float, {m}>\", each(m = [\"1\"]), unsafe(elements = «m|n»); f(p: &mut [f32], n: i32)",
        &["this key is a string"],
    ),
    (
        "- #[cuda_kernel(bundle = \"k\", «unsafe(elements = 1))] fn holder(s: k::Holder|)] fn holder(s: k::Holder»);",
        &["bare address, in the field `inner` of `Holder`"],
    ),
    (
        "- #[cuda_kernel(bundle = \"k\", «unsafe(elements = 1))] fn either(s: k::Either|)] fn either(s: k::Either»);",
        &["the untyped bytes of `Either`"],
    ),
    (
        "- #[cuda_kernel(bundle = \"k\", «unsafe(elements = 1))] fn rows(s: &[*const f32]|)] fn rows(s: &[*const f32]»);",
        &["bare address, in `*const f32`"],
    ),
    ("K unsafe(elements = 1); erased(s: «&[c_void]|&[u8]»)", &["give it one, such as `&[u8]`"]),
    ("K unsafe(elements = 1); erased(s: «&[ConstPtr<u8>]|&[u8]»)", &["a type that cannot be looked into"]),
    ("L «ConstPtr::<f32>::null()|None::<&CudaSlice<f32>>», &mut e.y", &["`call` does not take `ConstPtr<f32>`"]),
    ("L &e.x, «&e.y|&mut e.y»", &["`call` does not take `&CudaSlice<f32>`"]),
    ("L «&e.y, &mut e.y|&e.x, &mut e.y»", &["cannot borrow `e.y` as mutable"]),
    (
        "- #[forbid(unsafe_code)] mod safe { #[cuda_rt::cuda_kernel(bundle = \"k\", name = \"copy_{T}\", each(T = [f32]), \
         «unsafe(elements = n)|»)] fn f<T>(x: &[T], y: &mut [T], n: i32); }",
        &["usage of an `unsafe` block"],
    ),
    (
        "H name = «\"ran<{T}>\"|\"run<{T}>\"», each(T = [f32, i32]); f<T>(p: &mut [T])",
        &["no function `ran<float>`", "did you mean `run<float>`"],
    ),
    ("H name = \"run<{T}>\", each(T = [f32, i32]); f<T>(p: &mut [«f32|T»])", &["`p` is `*mut i32`"]),
    (
        "- #[cuda_kernel(library = \"host\", name = \"first_{T}\", «each(T = [f32, i32]))] fn f|each(T = [f32]))] fn f»<T>(p: &mut [T]);",
        &["differ in their stream or status"],
    ),
    ("F each(T, n), except(«n|n = [1]»)", &["say which values"]),
    ("K name = «\"fil<{T}, 1>\"|\"fill<{T}, 1>\"», each(T); f<T>(p: &mut [T], n: i32)", &["no compiled name fits"]),
    ("K name = \"fill<{T}, 1>\", each(T«, m|»); f<T>(p: &mut [T], n: i32)", &["no `{m}` to take its values from"]),
    ("K name = \"any<{T}>\", each(«T|T = [k::Computed]»); f<T>(n: i32)", &["has `Computed` for `T`"]),
    ("C elements = n, requires(«aligned(x)|aligned(x, 16)»)", &["a buffer and a number of bytes"]),
    ("C elements = n, requires(aligned(«n|y», 16))", &["can be `aligned`"]),
    ("C elements = n, «cooperative = true|cooperative, cluster = [2, 1]»", &["takes no value"]),
    ("K unsafe(elements = 1); tiled(map: «k::CUtensorMap|TensorMap<&mut [u8], 3>»)", &["declare it as `TensorMap<"]),
    ("K name = \"tiled\"; f(map: «TensorMap<f32, 2>|TensorMap<&[f32], 2>»)", &["its element and its dimensions"]),
    ("K name = \"tiled\"; f(map: TensorMap<&[«bool|i8»], 2>)", &["holds integers or floats"]),
    ("K name = \"plain\"; f(s: «TensorMap<&[f32], 2>|k::Plain»)", &["cannot be a tensor map"]),
    (
        "- #[cuda_kernel(bundle = \"k\", unsafe(elements = 1))] fn tiled(map: TensorMap<&mut [f32], 1>); \
         fn f(t: tiled, x: &mut CudaSlice<f32>, e: Env) -> Result<()> { t.«call(e.s, cuda_rt::TensorMap::new(&*x, [4], [4]))|call(e.s, cuda_rt::TensorMap::new(x, [4], [4]))» }",
        &["does not take `&CudaSlice<f32>`"],
    ),
    ("- fn f() -> k::Computed { k::Computed::«default|zeroed»() }", &["`default`"]),
    ("- fn f(g: &mut cuda_rt::Graph, e: Env) { let _ = g.«keep(e.x.slice(..))|keep(e.x)»; }", &["a graph cannot keep"]),
    (
        "- fn f(mut g: cuda_rt::Graph, e: Env) -> Result<()> { let x = g.keep(e.x)?; «g.take(x)?; g.get(&x)|g.get(&x)».map(drop) }",
        &["moved value: `x`"],
    ),
    ("H ; mapped(map: «TensorMap<&[f32], 2>|*mut k::CUtensorMap»)", &["cannot be a tensor map"]),
    ("- #[cuda_rt::gpu_test(«serial|crate = cuda_rt»)] fn t() {}", &["unknown option"]),
    ("- #[cuda_rt::gpu_test] «#[should_panic]|» fn t() {}", &["for want of a GPU"]),
    ("- #[cuda_rt::gpu_test] fn t(_a: cuda_rt::RawStream«, _b: u8|») {}", &["one stream or one context"]),
    ("H ; «both|one»()", &["a second stream"]),
    ("H ; «count()|count() -> i32»", &["returns a value"]),
    ("H ; «one() -> i32|one()»", &["gives no value"]),
    ("H «unsafe(elements = 1)|»; one()", &["only a kernel can have a contract"]),
];

fn spelled_out(case: &str) -> String {
    let declare = |product: &str, text: &str| {
        let (options, function) = text.split_once("; ").unwrap();
        format!("#[cuda_kernel({product}, {options})] fn {function};")
    };
    let kernel = |text: &str| declare("bundle = \"k\"", text);
    let case = case.replace("MANY", &format!("{:?}", Vec::from_iter(0..65)));
    match case.split_once(' ').unwrap() {
        ("K", rest) => kernel(rest),
        ("F", rest) => kernel(&format!("name = \"fill<{{T}}, {{n}}>\", {rest}; f<T>(p: &mut [T], count: i32)")),
        ("C", rest) => kernel(&format!("name = \"copy_f32\", unsafe({rest}); f(x: &[f32], y: &mut [f32], n: i32)")),
        ("H", rest) => declare("library = \"host\"", rest),
        ("L", rest) => format!("fn f(mut e: Env) -> Result<()> {{ e.k.call(e.s, {rest}, 1) }}"),
        (_, rest) => rest.to_owned(),
    }
}

#[test]
fn mistakes_and_their_twins() {
    let files = [("k.cu", KERNELS), ("host.cu", HOST), ("src/lib.rs", "")];
    let project = Project::package("families_mistakes", &format!("{}{TABLES}", on_this_checkout()), &files);
    let cases = CASES.iter().map(|(case, parts)| Case { program: format!("{PRELUDE}{}", spelled_out(case)), parts });
    compile_fail::check(&project, &Vec::from_iter(cases));
}

#[test]
fn a_product_that_cannot_be_instantiated_is_named() {
    let project = Project::new("", &[("k.cu", KERNELS)]);
    let many = format!("{:?}", Vec::from_iter(0..65));
    for (choices, parts) in [
        ("[['float'], []]", &["`fill` with an empty list"][..]),
        ("[['float', 'float'], [1]]", &["twice for `float`"]),
        (&format!("[{many}, {many}]"), &["more than 4096 times"]),
        ("[['float>; int x<'], [1]]", &["C++ without `;`"]),
        ("[['flaot'], [1]]", &["instantiate fill<flaot, 1>", "\"flaot\" is undefined"]),
    ] {
        project.declare(&format!("instantiate-each = {{ fill = {choices} }}"));
        project.fails(parts);
    }
}

#[test]
fn a_comment_is_read_again_when_only_it_changes() {
    let source = |comment: &str| {
        format!("\u{feff}#include \"sub/k.cuh\"\r\n\r\n{comment}\r\nextern \"C\" __global__\r\nvoid k(int *) {{}}\r\n")
    };
    let header = "\n__global__ void declared();\n/** Declared first. */\n__global__ void declared() {}";
    let project = Project::new("", &[("k.cu", &source("/// One.")), ("sub/k.cuh", header)]);
    let notes = || {
        let notes = project.manifest().kernels.into_iter().map(|kernel| kernel.source.unwrap());
        Vec::from_iter(notes.map(|note| format!("{}:{} {}", note.file, note.line, note.comment)))
    };
    project.build();
    assert_eq!(notes(), ["sub/k.cuh:4 Declared first.", "k.cu:5 One."]);
    project.write("k.cu", source("/// Two."));
    assert_eq!(project.build().work(), [""; 0]);
    assert_eq!(notes()[1], "k.cu:5 Two.");
}

#[test]
#[ignore = "slow"]
fn rustdoc_takes_long_names_and_shows_comments_as_text() {
    let nested = (0..30).fold("int".to_owned(), |inner, _| format!("WithALongName<{inner}>"));
    let source = format!(
        "template <class T> struct WithALongName {{ struct Params {{ int n; }}; }};
        /// Sums <b>[all]</b>, see http://example.com \u{202e}
        /// ```
        ///
        ///     panic!();
        /// ```
        template <class T> __global__ void sum(typename T::Params params) {{}}
        using Deep = {nested};
        template __global__ void sum<WithALongName<Deep>>(WithALongName<Deep>::Params);"
    );
    let table = "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80-real'\ninstantiate = { gemm = 'sum<Deep>' }";
    let library = "#![deny(warnings)]\ncuda_rt::include_fatbin!(pub mod k);\npub const ONE: k::gemm_params = k::gemm_params { n: 1 };";
    let project = Project::package(
        "long_names",
        &format!("{}{table}", on_this_checkout()),
        &[("k.cu", &source), ("src/lib.rs", library)],
    );
    project.expect("doc --no-deps", true);
    let page = fs::read_to_string(crate::cargo::target().join("doc/long_names/k/struct.gemm.html")).unwrap();
    assert_has(&page, &["Sums &lt;b&gt;[all]&lt;/b&gt;", "panic!();", "It is defined in k.cu, at line 7."]);
    assert_has(&project.expect("test --doc", true), &["running 0 tests"]);
}
