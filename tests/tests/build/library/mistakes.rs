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
    }"#;

const PRELUDE: &str = "#![deny(warnings)]
#![allow(dead_code, unused_imports, improper_ctypes)]
use cuda_rt::{cuda_library, include_library, Host, cudarc::driver::{CudaSlice, CudaStream}};
use std::ffi::c_void;
include_library!(mod k);
type Real = f32;
type Stream = *mut c_void;
#[repr(C)] #[derive(Clone, Copy, PartialEq, Debug)] pub struct Shape { rows: i32, scale: f32 }
#[repr(C)] struct Renamed { height: u32, by: Real }
#[repr(C)] struct Swapped(f32, i32);
#[repr(C)] struct Longer(i32, f32, i32);
#[repr(C)] struct Transposed { cols: i32, rows: i32 }
#[repr(C)] struct Outer<T> { inner: T, flag: u8, other: u8, n: i32 }
#[repr(C)] struct Holds { a: Renamed, b: [u8; 2], n: i32 }
#[repr(C)] struct HoldsSwapped { a: Swapped, b: [u8; 2], n: i32 }
#[repr(C)] struct Lacks { a: Renamed, b: u8, n: i32 }
#[repr(C)] struct Short { a: [i32; 3], p: Stream }
#[repr(C)] struct Full { a: [i32; 3], b: i32, p: Stream }
#[repr(C)] struct Aliased(Real, Real);
#[repr(transparent)] struct Factor(f32, std::marker::PhantomData<u8>);
#[repr(transparent)] struct Count(i32);
#[path = \"../other.rs\"] mod other;
use k::Sizes;
struct Env<'a> { s: &'a CudaStream, x: CudaSlice<f32>, y: CudaSlice<f32>, ints: CudaSlice<i32>, v: Vec<f32> }
fn main() {}
";

/// A module of the same crate. Its `Sizes` is not the one that the prelude imports, and its `Shape` has fields out of reach.
const OTHER: &str = "#[repr(C)] pub struct Turned(pub f32, pub i32);
#[repr(C)] pub struct Sizes { pub rate: f64 }
#[repr(C)] pub struct Shape { pub(self) rows: i32, pub(self) scale: f32 }";

const SIGNATURE: &str = "void scale(const float *x, float *y, float a, int n, cudaStream_t stream)";

/// `«wrong|right»` marks the token. `fn` starts a declaration in a checked block, `strict fn` one in a strict block, and
/// `k::` a call.
const CASES: &[(&str, &[&str])] = &[
    ("fn «shapes|shaped»(s: Shape);", &["defines no `extern \"C\"` function `shapes`", "did you mean `shaped`"]),
    ("#[link_name = «\"gone\"|\"shaped\"»] fn f(s: Shape);", &["function `gone`"]),
    ("#[cfg(false)] fn gone(); fn not_understood(x: f64); fn «also_gone|shaped»(s: Shape);", &["`also_gone`"]),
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
    (
        "fn shaped(s: «Swapped|Renamed»);",
        &["`rows` (an integer of 32 bits at byte 0), `scale` (a float of 32 bits at byte 4)"],
    ),
    ("fn sized(s: «Transposed|k::Sizes»);", &["fields must be laid out as `rows`"]),
    ("fn outer(o: «HoldsSwapped|Holds»);", &["`inner.scale` (a float"]),
    ("fn outer(o: «Lacks|Outer<Shape>»);", &["`other` (an integer of 8 bits at byte 9)"]),
    ("fn dimensioned(d: «Short|Full»);", &["`dims` (an integer of 32 bits at byte 0)"]),
    ("fn sized(s: «Aliased|Sizes»);", &["fields must be laid out as `rows`"]),
    ("fn handled(h: «f64|*mut c_void»);", &["or a pointer of 64 bits"]),
    ("fn scale(x: u64, y: u64, a: «Count|Factor», n: i32, s: Stream);", &["must be `f32`"]),
    ("fn scale(x: u64, y: u64, a: f32, n: «Factor|Count», s: Stream);", &["an integer of 32 bits"]),
    ("fn scale(x: «Aliased|Renamed», y: u64, a: f32, n: i32, s: Stream);", &["or a pointer of 64 bits"]),
    ("fn shaped«(#[cfg(windows)] s: Shape)|(#[cfg(unix)] s: Shape, #[cfg(windows)] t: i32)»;", &["not 0"]),
    ("#[cfg_attr(unix, link_name = «\"gone\"|\"shaped\"»)] fn f(s: Shape);", &["function `gone`"]),
    (
        "fn «shaped(#[cfg(unix)] a: u8, #[cfg(unix)] b: u8, #[cfg(unix)] c: u8, #[cfg(unix)] d: u8, #[cfg(unix)] e: u8, \
         #[cfg(unix)] f: u8, #[cfg(unix)] g: u8, #[cfg(unix)] h: u8, #[cfg(unix)] i: u8)|shaped(s: Shape)»;",
        &["too many `cfg`s"],
    ),
    ("fn shaped(s: «crate::other::Turned|crate::other::Shape»);", &["fields must be laid out"]),
    ("strict fn scale(x: *const f32, y: *mut f32, a: f32, n: «u32|i32», s: Stream);", &["must be `i32`, not `u32`"]),
    ("strict fn scale(x: «*mut f32|&Real», y: *mut f32, a: f32, n: i32, s: Stream);", &["must be `*const f32`"]),
    ("strict fn scale(x: *const f32, y: «*mut c_void|&mut f32», a: f32, n: i32, s: Stream);", &["must be `*mut f32`"]),
    ("strict fn scale(x: *const f32, y: *mut f32, a: f32, n: i32, s: «i64|Stream»);", &["must be a `*mut` pointer"]),
    ("strict fn status(p: «*mut u8|*mut c_void», mode: u32) -> i32;", &["must be `*mut void`"]),
    ("strict fn pointed(s: *const «c_void|Shape»);", &["must be a struct"]),
    ("strict fn pointed(s: *const «Renamed|k::Shape»);", &["no field `rows`"]),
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
fn with_msvc_a_block_is_taken_on_trust_and_nothing_is_generated() {
    let built = crate::windows::on_windows("static = true\ncudart = 'none'", &[("k.cu", super::LAUNCHER)]);
    let archiver =
        built.script("bin/lib", "out=${1#-out:}; shift; [[ $1 == -nologo ]] && shift; ar cq \"$out\" \"$@\"");
    assert_eq!(built.with("AR", archiver).build().directives("rustc-link-lib"), ["static=k"]);

    let manifest = built.out.join("k.library.json");
    let script = format!("fn main() {{ println!(\"cargo::rustc-env=CUDA_LIBRARY_AT_k={}\"); }}", manifest.display());
    let project = Project::package("undescribed", &on_this_checkout(), &[("build.rs", &script)]);
    let program = "#![allow(dead_code)] fn main() {}\n\
                   «cuda_rt::include_library!(mod k);|#[cuda_rt::cuda_library(\"k\")] unsafe extern \"C\" { fn launch(p: u64); }»";
    compile_fail::check(
        &project,
        &[Case { program: program.to_owned(), parts: &["MSVC's debug information is not read"] }],
    );
}
