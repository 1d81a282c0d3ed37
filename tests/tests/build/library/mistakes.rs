//! Each mistake with a library is a compile error at its token, and has a twin that compiles.

use crate::cargo::on_this_checkout;
use crate::compile_fail::{self, Case};
use crate::project::Project;

const SOURCE: &str = r#"
    #include <cuda_runtime.h>
    struct Shape { int rows; float scale; };
    struct Sizes { int rows, cols; };
    struct Outer { Shape inner; char flag, other; int n; };
    struct Dims { int dims[4]; void *p; };
    struct Handle { void *p; };
    enum Mode { Add };
    extern "C" {
    void dimensioned(Dims d) {}
    void handled(Handle h) {}
    void scale(const float *x, float *y, float a, int n, cudaStream_t stream) {}
    cudaError_t status(void *p, Mode mode) { return cudaSuccess; }
    void shaped(Shape s) {}
    void sized(Sizes s) {}
    void outer(Outer o) {}
    void pointed(const Shape *s) {}
    int variadic(int n, ...) { return n; }
    void not_understood(long double x) {}
    struct Mixed { float a; double b; };
    void mixed(Mixed m) {}
    void narrow(signed char c, bool b) {}
    void grid(int numRows, int numCols) {}
    void calling(float (*callback)(int, const Shape *), void *context) {}
    struct Node { float value; Node *next; };
    void linked(Node *head, const float4 *quads) {}
    union Either { int i; float f; };
    void either(Either e) {}
    int counter;
    enum DType { DTYPE_F16, DTYPE_BF16 };
    enum class Side : char { Left = -1, Right = 1 };
    void typed(DType type, Side side) {}
    void opened(struct Context **out) {}
    struct Hooks { int (*hook)(float); unsigned bits : 3; int rest[1]; };
    void hooked(Hooks h) {}
    void tiled(float (*tile)[2][3]) {}
    }"#;

const PRELUDE: &str = "#![deny(warnings)]
#![allow(dead_code, unused_imports, unused_macros, improper_ctypes)]
use cuda_rt::{cuda_library, include_library, Host, Layout, cudarc::driver::{CudaSlice, CudaStream}};
use std::ffi::c_void;
include_library!(mod k);
type Real = f32;
type Stream = *mut c_void;
#[repr(C)] #[derive(Clone, Copy, PartialEq, Debug)] pub struct Shape { rows: i32, scale: f32 }
#[repr(C)] struct Unseen { height: u32, by: Real }
#[derive(Layout)] #[repr(C)] struct Renamed { height: u32, by: Real }
#[derive(Layout)] #[repr(C)] struct Swapped(f32, i32);
#[derive(Layout)] #[repr(C)] struct Longer(i32, f32, i32);
#[repr(C)] struct Transposed { cols: i32, rows: i32 }
#[repr(C)] struct Outer<T> { inner: T, flag: u8, other: u8, n: i32 }
#[derive(Layout)] #[repr(C)] struct Holds<T> { a: T, b: [u8; 2], n: i32 }
#[derive(Layout)] #[repr(C)] struct Lacks { a: Renamed, b: u8, n: i32 }
#[derive(Layout)] #[repr(C)] struct Short { a: [i32; 3], p: Stream }
#[derive(Layout)] #[repr(C)] struct Full { a: [i32; 3], b: i32, p: Stream }
#[derive(Layout)] #[repr(C)] struct Aliased(Real, Real);
#[derive(Layout)] #[repr(transparent)] struct Factor(f32, std::marker::PhantomData<u8>);
#[derive(Layout)] #[repr(transparent)] struct Count(i32);
#[repr(transparent)] struct Hidden(i32);
#[repr(C)] struct Mixed { a: f32, b: f64 }
#[repr(C)] struct Padded { a: f32, _pad: u32, b: f64 }
#[derive(Layout)] #[repr(C)] struct Filled<P> { x: f32, filler: P, y: f64 }
#[derive(Layout)] #[repr(C)] struct Byte(i8);
#[repr(C)] struct Node<T> { value: T, next: *mut Node<T> }
#[derive(Layout)] #[repr(C)] struct Item { v: f32, then: Option<std::ptr::NonNull<Item>> }
#[derive(Layout)] #[repr(C)] struct Astray { v: f32, then: *mut Longer }
#[derive(Layout)] #[repr(C)] union Floats { a: f32, b: f32 }
#[derive(Layout)] #[repr(C)] union Either { i: i32, f: f32 }
#[derive(Layout)] #[repr(C)] enum DType { F16, Bf16 }
#[derive(Layout)] #[repr(C)] enum Reordered { Bf16, F16 }
#[repr(i8)] enum Side { Left = -1, Right = 1, Max }
#[repr(i8)] enum Mirrored { Right = -1, Left = 1 }
#[repr(C)] struct Context { _unused: [u8; 0] }
#[derive(Layout)] #[repr(C)] struct Hooks { #[unchecked] hook: Option<extern \"C\" fn(f32) -> i32>, #[unchecked] bits: [u8; 1], rest: i32 }
macro_rules! declare { () => { fn shaped(s: Shape); } }
#[path = \"../other.rs\"] mod other;
use k::Sizes;
struct Env<'a> { s: &'a CudaStream, x: CudaSlice<f32>, y: CudaSlice<f32>, ints: CudaSlice<i32>, v: Vec<f32> }
fn main() {}
";

/// A module of the same crate, whose `Shape` has fields out of reach.
const OTHER: &str = "#[repr(C)] pub struct Shape { rows: i32, scale: f32 }";

const SIGNATURE: &str = "void scale(const float *x, float *y, float a, int n, cudaStream_t stream)";

/// `«wrong|right»` marks the token. `fn` starts a declaration in a checked block, `strict fn` one in a strict block, and
/// `k::` a call.
const CASES: &[(&str, &[&str])] = &[
    ("fn «shapes|shaped»(s: Shape);", &["defines no `extern \"C\"` function `shapes`", "did you mean `shaped`"]),
    ("#[link_name = «\"gone\"|\"shaped\"»] fn f(s: Shape);", &["function `gone`"]),
    ("#[cfg(false)] fn gone(); safe fn «also_gone|shaped»(s: Shape);", &["`also_gone`"]),
    (
        "fn scale«(x: u64)|(x: u64, y: *const c_void, a: Real, n: u32, s: i64)»;",
        &["has 5 parameters, not 1", SIGNATURE],
    ),
    ("fn shaped(s: Shape«, extra: i32|»);", &["has 1 parameters, not 2"]),
    ("fn scale(x: u64, y: u64, a: «f64|f32», n: i32, s: Stream);", &["`a` is `f32`", "must be `f32`", SIGNATURE]),
    ("fn scale(x: u64, y: u64, a: «i32|f32», n: i32, s: Stream);", &["must be `f32`"]),
    ("fn scale(x: u64, y: u64, a: f32, n: «Real|i32», s: Stream);", &["`n` is `i32`", "an integer of 32 bits"]),
    ("fn scale(x: u64, y: u64, a: f32, n: «usize|u32», s: Stream);", &["an integer of 32 bits"]),
    ("fn scale<'a>(x: «&[f32]|&'a f32», y: &'a mut f32, a: f32, n: i32, s: Stream);", &["or a pointer of 64 bits"]),
    ("fn scale(x: u64, y: u64, a: f32, n: i32, s: «i32|i64»);", &["`stream` is `cudaStream_t`"]),
    ("fn shaped(s: Shape) -> «i32|()»;", &["returns nothing"]),
    ("«fn status(p: u64, mode: i32)|fn status(p: u64, mode: i32) -> i32»;", &["returns `cudaError_t`; declare that"]),
    ("fn status(p: u64, mode: i32) -> «f32|u32»;", &["the result is `cudaError_t`"]),
    ("fn variadic«(n: i32)|(n: i32, ...)» -> i32;", &["is variadic"]),
    ("fn shaped(s: Shape«, ...|»);", &["is not variadic"]),
    ("fn shaped(s: «u64|k::Shape»);", &["must be a struct"]),
    ("fn shaped(s: «Longer|Renamed»);", &["must have 8 bytes"]),
    ("fn shaped(s: «Swapped|Renamed»);", &["its field `rows` must be `i32`, or else an integer of 32 bits, not `f32`"]),
    ("fn shaped(s: «Unseen|Renamed»);", &["no field `rows`", "DeriveLayoutOrMarkUnchecked"]),
    ("fn sized(s: «Transposed|k::Sizes»);", &["its field `rows` must be at byte 0"]),
    ("fn outer(o: «Holds<Swapped>|Holds<Renamed>»);", &["its field `inner.rows` must be `i32`"]),
    ("fn outer(o: «Lacks|Outer<Shape>»);", &["its field `other` must be `i8`"]),
    ("fn dimensioned(d: «Short|Full»);", &["its field `dims` must be `i32`"]),
    ("fn sized(s: «Aliased|Sizes»);", &["its field `rows` must be `i32`"]),
    ("fn pointed(s: *const «Swapped|Renamed»);", &["its field `rows` must be `i32`"]),
    ("fn pointed(s: &«Longer|Shape»);", &["what this type points to must have 8 bytes"]),
    ("fn pointed(s: *const «f32|c_void»);", &["its field `rows` must be `i32`"]),
    ("fn linked(head: *mut «Node<i32>|Node<f32>», quads: *const f32);", &["its field `value` must be `f32`"]),
    (
        "fn linked(head: *mut «Astray|Item», quads: *const [f32; 4]);",
        &["what its field `next` points to must have 16 bytes"],
    ),
    (
        "fn scale(x: «*const i32|*const [f32; 2]», y: *mut u8, a: f32, n: i32, s: Stream);",
        &["points to must be `f32`, not `i32`"],
    ),
    ("fn mixed(m: «Padded|Mixed»);", &["`_pad`"]),
    ("fn mixed(m: «Filled<u32>|Filled<f32>»);", &["must be passed in the same registers"]),
    ("fn mixed(m: «Filled<[u8; 4]>|Filled<()>»);", &["must be passed in the same registers"]),
    ("fn narrow(c: «u8|std::ffi::c_schar», b: u8);", &["widens a small integer"]),
    ("fn narrow(c: «Byte|i8», b: bool);", &["widens a small integer"]),
    ("fn either(#[unchecked] e: «Floats|Either»);", &["must be passed in the same registers"]),
    ("fn either(«e: Either|e: k::Either»);", &["cannot be checked", "`#[unchecked]`"]),
    ("fn grid(«num_cols: i32, num_rows|height: i32, num_cols»: i32);", &["`numCols` is parameter 2 in C++"]),
    (
        "fn calling(f: «extern \"C\" fn(f32, *const c_void) -> f32|extern \"C\" fn(u32, *const Renamed) -> f32», c: u64);",
        &["its parameter 1 must be `i32`"],
    ),
    (
        "fn calling(f: «Option<extern \"C\" fn(i32, u64)>|Option<unsafe extern \"C\" fn(i32, u64) -> Real>», c: u64);",
        &["its result must be `f32`"],
    ),
    (
        "fn calling(«f: fn(i32, u64) -> f32|#[unchecked] f: *const c_void», c: u64);",
        &["it is no `extern \"C\" fn`", "`#[unchecked]`"],
    ),
    (
        "fn scale(x: u64, y: u64, a: f32, «n: Hidden|#[unchecked] n: Hidden», s: Stream);",
        &["derive(cuda_rt::Layout)", "`#[unchecked]`"],
    ),
    ("fn typed(t: «Reordered|DType», side: Side);", &["must give `DTYPE_BF16` the value 1"]),
    ("fn typed(t: std::ffi::c_uint, side: «Mirrored|i8»);", &["must give `Left` the value -1"]),
    ("fn opened(out: «*mut Context|*mut *mut Context»);", &["what this type points to"]),
    ("fn hooked(h: «Full|Hooks»);", &["must have 16 bytes"]),
    ("fn tiled(tile: «*mut [[f32; 2]; 3]|*mut [[f32; 3]; 2]»);", &["must be `[[f32; 3]; 2]`"]),
    ("fn shaped(s: Shape) -> «!|()»;", &["may return"]),
    ("«declare!();|#[unchecked] declare!();»", &["what a macro declares cannot be checked", "`#[unchecked]`"]),
    ("«static counter: i32;|#[unchecked] static counter: i32;»", &["a variable cannot be checked"]),
    ("«fn not_understood(x: f64);|#[unchecked] fn not_understood(x: f64);»", &["`long double`", "`#[unchecked]`"]),
    (
        "#[cuda_library(\"k\")] unsafe extern «\"win64\"|\"C-unwind\"» { fn shaped(s: Shape); }",
        &["the C calling convention"],
    ),
    ("fn handled(h: «f64|*mut c_void»);", &["or a pointer of 64 bits"]),
    ("fn scale(x: u64, y: u64, a: «Count|Factor», n: i32, s: Stream);", &["must be `f32`"]),
    ("fn scale(x: u64, y: u64, a: f32, n: «Factor|Count», s: Stream);", &["an integer of 32 bits"]),
    ("fn scale(x: «Aliased|usize», y: u64, a: f32, n: i32, s: Stream);", &["or a pointer of 64 bits"]),
    ("fn shaped«(#[cfg(windows)] s: Shape)|(#[cfg(unix)] s: Shape, #[cfg(windows)] t: i32)»;", &["not 0"]),
    ("#[cfg_attr(unix, link_name = «\"gone\"|\"shaped\"»)] fn f(s: Shape);", &["function `gone`"]),
    (
        "fn «shaped(#[cfg(unix)] a: u8, #[cfg(unix)] b: u8, #[cfg(unix)] c: u8, #[cfg(unix)] d: u8, #[cfg(unix)] e: u8, \
         #[cfg(unix)] f: u8, #[cfg(unix)] g: u8, #[cfg(unix)] h: u8, #[cfg(unix)] i: u8)|shaped(s: Shape)»;",
        &["too many `cfg`s"],
    ),
    ("fn shaped(«s: other::Shape|#[unchecked] s: other::Shape»);", &["is private"]),
    ("strict fn scale(x: *const f32, y: *mut f32, a: f32, n: «u32|i32», s: Stream);", &["must be `i32`, not `u32`"]),
    ("strict fn scale(x: «*mut f32|&Real», y: *mut f32, a: f32, n: i32, s: Stream);", &["must be `*const f32`"]),
    (
        "strict fn scale(x: *const f32, y: «*mut c_void|&mut f32», a: f32, n: i32, s: Stream);",
        &["points to must be `f32`"],
    ),
    ("strict fn scale(x: *const f32, y: *mut f32, a: f32, n: i32, s: «i64|Stream»);", &["must be `cudaStream_t`"]),
    ("strict fn status(p: «*mut u8|*mut c_void», mode: u32) -> i32;", &["points to must be `c_void`"]),
    ("strict fn pointed(s: *const «c_void|Shape»);", &["must be a struct"]),
    ("strict fn pointed(s: *const «Renamed|k::Shape»);", &["its field `rows` must be `i32`, not `u32`"]),
    (
        "strict fn sized(s: «Aliased|Holder»); } #[derive(Layout)] #[repr(C)] struct Holder([i32; 2]); unsafe extern \"C\" {",
        &["`rows` must be `i32`"],
    ),
    ("#[cuda_library(«\"j\"|\"k\"»)] unsafe extern \"C\" {}", &["compiled no library `j`"]),
    ("#[cuda_library(«k|\"k\"»)] unsafe extern \"C\" {}", &["say which library"]),
    ("#[cuda_library(\"k\", «loose|crate = cuda_rt»)] unsafe extern \"C\" {}", &["unknown option"]),
    ("#[cuda_library(\"k\")] «fn f() {}|unsafe extern \"C\" {}»", &["expected an `extern \"C\"` block"]),
    ("«#[link_name = concat!(\"shaped\")] fn f(s: Shape);|fn shaped(s: Shape);»", &["cannot be checked"]),
    ("include_library!(«\"k\"|mod again = \"k\"»);", &["a library is not a value"]),
    ("include_library!(mod «j|j = \"k\"»);", &["compiled no library `j`"]),
    ("include_library!(mod m = \"k\" { use super::Shape as «Shap|Shape»; });", &["the library `k` has no type `Shap`"]),
    ("k::scale(e.s, «&e.ints|&e.x», &mut e.y, 1.0, 1)", &["`ConstPtr<f32>` does not take `&CudaSlice<i32>`"]),
    ("k::scale(e.s, «&e.v[..]|Host(&e.v[..])», &mut e.y, 1.0, 1)", &["does not take `&[f32]`", "cuda_rt::Host"]),
    ("k::scale(e.s, &e.x, «Host(&e.v[..])|Host(&mut e.v[..])», 1.0, 1)", &["`MutPtr<f32>` does not take"]),
    ("k::scale(e.s, «e.s|&e.x», &mut e.y, 1.0, 1)", &["does not take `&CudaStream`"]),
    ("k::status(e.s, «Host(&mut e.v)|Host(&mut e.v[0])», k::Mode::Add)", &["does not take", "Host<&mut Vec<f32>>`"]),
];

fn spelled_out(case: &str) -> String {
    if case.starts_with("k::") {
        return format!("fn f(mut e: Env) {{ let _ = unsafe {{ {case} }}; let _ = &mut e; }}");
    }
    if case.starts_with("#[cuda_library") || case.starts_with("include_library") {
        return case.to_owned();
    }
    match case.strip_prefix("strict ") {
        Some(rest) => format!("#[cuda_library(\"k\", strict)] unsafe extern \"C\" {{ {rest} }}"),
        None => format!("#[cuda_library(\"k\")] unsafe extern \"C\" {{ {case} }}"),
    }
}

#[test]
fn mistakes_and_their_twins() {
    let table = "[package.metadata.cuda.k]\nsources = [{ file = 'k.cpp', kind = 'cpp' }]\nstatic = true";
    let files = [("k.cpp", SOURCE), ("src/other.rs", OTHER)];
    let project = Project::package("library-mistakes", &format!("{}{table}", on_this_checkout()), &files);
    let cases = CASES.iter().map(|(case, parts)| Case { program: format!("{PRELUDE}{}", spelled_out(case)), parts });
    compile_fail::check(&project, &Vec::from_iter(cases));
}

#[test]
#[ignore = "slow"]
fn with_msvc_a_block_must_be_accepted_unchecked_and_nothing_is_generated() {
    let built = crate::windows::on_windows("static = true\ncudart = 'none'", &[("k.cu", super::LAUNCHER)]);
    let outcome = built.build();
    assert!(matches!(outcome.directives("rustc-link-lib")[..], [own] if own.starts_with("static:+whole-archive=k-")));

    let manifest = built.out.join("k.library.json");
    let script = format!("fn main() {{ println!(\"cargo::rustc-env=CUDA_LIBRARY_AT_k={}\"); }}", manifest.display());
    let project = Project::package("undescribed", &on_this_checkout(), &[("build.rs", &script)]);
    let block = "unsafe extern \"C\" { fn launch(p: u64); }";
    let cases = [
        "«cuda_rt::include_library!(mod k);|»".to_owned(),
        format!(
            "«#[cuda_rt::cuda_library(\"k\")]|#[cuda_rt::cuda_library(\"k\")] #[cfg_attr(unix, unchecked)]» {block}"
        ),
    ];
    let case = |text| Case {
        program: format!("#![allow(dead_code)] fn main() {{}}\n{text}"),
        parts: &["MSVC's debug information is not read"],
    };
    compile_fail::check(&project, &cases.map(case));
}
