//! Each mistake is a compile error at its token, and has a twin that compiles.

use crate::cargo::on_this_checkout;
use crate::compile_fail::{self, Case};
use crate::project::Project;

const KERNELS: &str = "
    struct alignas(16) S { long long a, b; };
    struct Pair { int first; float second; };
    extern \"C\" __global__ void saxpy(size_t n, float a, const float *x, float *y) {}
    extern \"C\" __global__ void alike(size_t n, float a, const float *x, float *y) {}
    __global__ void aligned(S s) {}
    __global__ void pairs(Pair *p) {}
    __global__ void rows(const float *const *rows, int (*table)[4]) {}
    struct Three { long long a, b, c; };
    enum Mode { Add = 1, Mul = 2 };
    struct Cfg { const float *p; Mode mode; };
    struct Modes { Mode modes[2]; };
    __global__ void three(Three t) {}
    __global__ void cfg(Cfg c, Modes m) {}
    struct Row { int first; float second; };
    struct Table { Row rows[3]; Table *next; };
    __global__ void table(Table t) {}
    __global__ void grid(int cols, int rows) {}
    struct Flags { int n; unsigned on : 1; };
    __global__ void flags(Flags f) {}
    __global__ void overloaded(int) {}
    __global__ void overloaded(float) {}";

const PRELUDE: &str = "#![deny(warnings)]
#![allow(dead_code, unused_imports)]
use cuda_rt::{cuda_kernel, include_fatbin, cudarc::driver::{CudaSlice, CudaStream, LaunchConfig}, ConstPtr, Layout};
include_fatbin!(mod k);
type Real = f32;
#[derive(Layout)] #[repr(C)] struct Loose([i64; 2]);
#[derive(Layout)] #[repr(C, align(16))] struct Tight([i64; 2]);
#[repr(C)] struct Right { first: i32, second: f32 }
#[repr(C)] struct Swapped { second: f32, first: i32 }
#[repr(C)] struct Retyped { first: i32, second: u32 }
#[repr(C)] pub struct Renamed { first: i32, other: f32 }
#[repr(C)] struct Cfg<P, M = u32> { p: P, mode: M }
#[derive(Layout)] #[repr(C)] pub struct Described { count: i32, value: Real }
#[derive(Layout)] #[repr(C)] struct Turned { rows: i32, cols: f32 }
#[derive(Layout)] #[repr(C)] struct Crossed { second: i32, first: f32 }
#[repr(C)] struct Table<R> { rows: [R; 3], next: *mut Table<R> }
#[derive(Layout)] #[repr(C)] struct Flags { n: i32, bits: u32 }
#[derive(Layout)] #[repr(C)] struct Vouched { n: i32, #[unchecked] bits: u32 }
#[derive(Layout)] #[repr(C)] struct Handle([i64; 3]);
impl Drop for Handle { fn drop(&mut self) {} }
#[repr(u32)] #[derive(Clone, Copy, PartialEq, Debug)] enum Mode { Add = 1, Mul = 2 }
struct Env<'a> { s: &'a CudaStream, c: LaunchConfig, k: k::saxpy, x: CudaSlice<f32>, y: CudaSlice<f32>, ints: CudaSlice<i32> }
fn main() {}
";

const SIGNATURE: &str = "void saxpy(size_t n, float a, const float *x, float *y)";

/// `«wrong|right»` marks the token. `K(...)` is short for the attribute, and `L(...)` for a function that launches.
const CASES: &[(&str, &[&str])] = &[
    (
        "K() fn «saxpi|saxpy»(n: usize, a: f32, x: &[f32], y: &mut [f32]);",
        &["no kernel `saxpi`", "did you mean `saxpy`"],
    ),
    ("K(name = «\"overloaded\"|\"overloaded(int)\"») fn f(a: i32);", &["`overloaded(float)`, `overloaded(int)`"]),
    (
        "K() fn saxpy«(n: usize)|(n: u64, a: Real, x: *const f32, y: *mut f32)»;",
        &["has 4 parameters, not 1", SIGNATURE],
    ),
    (
        "K() fn saxpy(n: usize, a: f32, x: &[f32], y: &mut [f32], «extra: i32|»);",
        &["has 4 parameters, not 5", SIGNATURE],
    ),
    ("K() fn saxpy(n: usize, a: «f64|f32», x: &[f32], y: &mut [f32]);", &["`a` is `f32`", "not `f64`", SIGNATURE]),
    ("K() fn saxpy(n: «i64|u64», a: f32, x: &[f32], y: &mut [f32]);", &["`n` is `usize`", "not `i64`", SIGNATURE]),
    (
        "K() fn saxpy(n: usize, a: f32, x: &[«i32|Real»], y: &mut [f32]);",
        &["`x` is `*const f32`", "not `i32`", SIGNATURE],
    ),
    ("K() fn saxpy(n: usize, a: f32, x: &[f32], y: «&[f32]|&mut f32»);", &["may write to it", SIGNATURE]),
    ("K() fn saxpy(n: usize, a: f32, x: «&mut [f32]|ConstPtr<f32>», y: &mut [f32]);", &["only reads it", SIGNATURE]),
    ("K() fn saxpy(n: usize, a: f32, x: «u64|&[f32]», y: &mut [f32]);", &["must be a pointer", SIGNATURE]),
    ("K() fn saxpy(n: «&usize|usize», a: f32, x: &[f32], y: &mut [f32]);", &["must not be a pointer", SIGNATURE]),
    ("K() fn aligned(s: «Loose|Tight»);", &["16 bytes and be aligned to 16", "void aligned(S s)"]),
    ("K() fn aligned(s: «u128|k::S»);", &["must be a struct"]),
    ("K() fn pairs(p: &mut [«Tight|Right»]);", &["8 bytes and be aligned to 4"]),
    ("K() fn pairs(p: &mut [«Swapped|Right»]);", &["its field `first` must be at byte 0"]),
    ("K(check_fields) fn pairs(p: &mut [«Retyped|k::Pair»]);", &["its field `second` must be `f32`, not `u32`"]),
    ("K() fn pairs(p: &mut [«Renamed|Described»]);", &["no field `second`", "DeriveLayoutOrMarkUnchecked"]),
    ("K() fn pairs(p: &mut [«Crossed|Turned»]);", &["its field `second` must be at byte 4"]),
    ("K() fn pairs(#[unchecked] p: &mut [«Tight|Renamed»]);", &["8 bytes and be aligned to 4"]),
    ("K() fn table(t: «Table<Swapped>|Table<Right>»);", &["its field `rows.first` must be at byte 0"]),
    ("K() fn table(t: «Table<Retyped>|Table<Described>»);", &["its field `rows.second` must be `f32`"]),
    ("K() fn grid(«rows: i32, cols|width: i32, rows»: i32);", &["`rows` is parameter 2 in C++"]),
    ("K() fn flags(f: «Flags|Vouched»);", &["does not tell what all its bytes are", "`#[unchecked]`"]),
    ("K() fn flags(«f: Flags|f: k::Flags»);", &["cannot be checked"]),
    ("«#[derive(Layout)] enum E { A(u8) }|#[derive(Layout)] enum E { A }»", &["variants hold data"]),
    ("K() fn rows(rows: &[«*mut f32|*const f32»], table: &mut [[i32; 4]]);", &["only reads it"]),
    ("K() fn rows(rows: &[ConstPtr<f32>], table: &mut [[i32; «5|2 + 2»]]);", &["must have 4 elements"]),
    ("K() fn three(#[unchecked] t: «String|Handle»);", &["must be plain data"]),
    ("K() fn three(t: «[u64; 3]|[i64; 3]»);", &["its field `a` must be `i64`, not `u64`"]),
    ("K() fn cfg(c: «Cfg<f64>|Cfg<u64>», m: k::Modes);", &["its field `p` must be `*const f32`"]),
    ("K() fn cfg(c: «Cfg<*const f64>|Cfg<*const f32>», m: k::Modes);", &["what its field `p` points to must be `f32`"]),
    ("K() fn cfg(c: «Cfg<ConstPtr<i32>>|Cfg<*const u8>», m: k::Modes);", &["`p` points to must be `f32`"]),
    ("K(check_fields) fn cfg(c: «Cfg<usize, f32>|Cfg<usize, Mode>», m: k::Modes);", &["`mode` must be `Mode`"]),
    (
        "include_fatbin!(mod m = \"k\" { use super::Mode; }); fn f(s: &std::sync::Arc<CudaStream>) { let _ = s.alloc_zeros::<«m::Modes|m::Three»>(1); }",
        &["zeros may be no valid value"],
    ),
    ("fn f() { let _ = «cuda_rt::__private::function(k::BUNDLE, 0, 0, \"alike\")|k::BUNDLE»; }", &["unsafe"]),
    (
        "«impl cuda_rt::Arg<f32> for Right { fn __slot(&mut self) -> cuda_rt::__private::Slot<'_> { panic!() } }|»",
        &["requires an `unsafe impl`"],
    ),
    (
        "«impl cuda_rt::Signature for Right { const __SHAPES: &[cuda_rt::__private::Shape] = &[]; }|»",
        &["`unsafe impl`"],
    ),
    ("K(«nmae|name» = \"aligned\") fn f(s: Tight);", &["unknown option"]),
    ("K() fn aligned(s: Tight) «-> i32|»;", &["returns nothing"]),
    ("K() fn aligned«<T>|»(s: Tight);", &["not generic"]),
    ("K() fn aligned(s: Tight) «{}|;»", &["without a body"]),
    ("#[cuda_kernel(bundle = «\"kk\"|\"k\"»)] fn aligned(s: Tight);", &["no bundle `kk`", "did you mean `k`"]),
    ("include_fatbin!(mod «kk|kk = \"k\"»);", &["no bundle `kk`"]),
    ("include_fatbin!(«k|mod m = \"k\"»);", &["expected `mod name`"]),
    ("include_fatbin!(mod m = \"k\" { use super::«Right|Right as Pair»; });", &["has no type `Right`"]),
    ("include_fatbin!(mod m = \"k\" { use super::«Swapped as Pair|k::Pair»; });", &["`first` must be at byte 0"]),
    (
        "include_fatbin!(mod m = \"k\" { use super::«Retyped as Pair|Described as Pair»; });",
        &["`second` must be `f32`"],
    ),
    (
        "include_fatbin!(mod m = \"k\" { «use super::Renamed as Pair|#[unchecked] use super::Renamed as Pair»; });",
        &["no field `second`"],
    ),
    ("L(1, «1.5f64|1.5», &e.x, &mut e.y)", &["expected `f32`, found `f64`"]),
    ("L(1, 1.5, «&e.ints|&e.x.slice(1..)», &mut e.y)", &["`ConstPtr<f32>` does not take `&CudaSlice<i32>`"]),
    ("L(1, 1.5, &e.x, «&e.y|&mut e.y»)", &["`MutPtr<f32>` does not take `&CudaSlice<f32>`"]),
    ("L(1, 1.5, «0u64|ConstPtr::null()», &mut e.y)", &["does not take `u64`"]),
    (
        "fn f(mut e: Env) { let _ = unsafe { e.k.«launch(e.s, e.c, 1, 1.5, &mut e.y)|launch(e.s, e.c, 1, 1.5, &e.x, &mut e.y)» }; }",
        &["takes 6 arguments but 5"],
    ),
    (
        "fn f(mut e: Env) { let _ = «e.k.launch(e.s, e.c, 1, 1.5, &e.x, &mut e.y)|unsafe { e.k.launch(e.s, e.c, 1, 1.5, &e.x, &mut e.y) }»; }",
        &["unsafe"],
    ),
];

fn spelled_out(case: &str) -> String {
    match (case.strip_prefix("K(").and_then(|rest| rest.split_once(") fn")), case.strip_prefix("L(")) {
        (Some((options, rest)), _) => format!("#[cuda_kernel(bundle = \"k\", {options})] fn{rest}"),
        (_, Some(args)) => format!("fn f(mut e: Env) {{ let _ = unsafe {{ e.k.launch(e.s, e.c, {args} }}; }}"),
        _ => case.to_owned(),
    }
}

#[test]
fn mistakes_and_their_twins() {
    let manifest = format!("{}[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'", on_this_checkout());
    let project = Project::package("mistakes", &manifest, &[("k.cu", KERNELS)]);
    let cases = CASES.iter().map(|(case, parts)| Case { program: format!("{PRELUDE}{}", spelled_out(case)), parts });
    compile_fail::check(&project, &Vec::from_iter(cases));
}
