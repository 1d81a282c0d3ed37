//! What a crate says once of its C++ types: which Rust type one is, and which result is a status.

use crate::cargo::on_this_checkout;
use crate::compile_fail::{self, Case};
use crate::project::Project;
use cuda_tests::assert_has;

const SOURCE: &str = r#"
class Fp { unsigned value; };
struct Pair { Fp first; const Fp *rest; };
struct Point { float x, y; };
struct Report { int code; char *message; };
enum class Verdict { Fine, Bad };
static __global__ void k(int) {}
extern "C" int checked(Fp *out, Fp by_value, Pair pair, Point at) { return at.x; }
extern "C" int count() { return 3; }
extern "C" Report report(int code, int threads) { k<<<1, threads>>>(0); return {code}; }
extern "C" Verdict judge_f32(float x) { return x < 0 ? Verdict::Bad : Verdict::Fine; }
"#;

const KEYS: &str = "file = 'ops.cu'
rust-type = { Point = 'crate::Point' }
rust-type-unchecked = { Fp = 'other::Wrapped<u32>' }
status = { int = 'crate::check_code', Report = 'crate::check_report', Verdict = 'crate::check_verdict' }
plain-result = 'count'
[dependencies.other]
path = 'other'";

const OTHER: [(&str, &str); 2] = [
    ("other/Cargo.toml", "[package]\nname = 'other'\nedition = '2024'"),
    (
        "other/src/lib.rs",
        "#[derive(Clone, Copy, PartialEq, Debug, Default)]\n#[repr(transparent)]\npub struct Wrapped<T>(T);",
    ),
];

const MAIN: &str = r#"
    #![deny(warnings)]
    cuda_rt::include_library!(mod ops);
    type Fp = other::Wrapped<u32>;
    #[repr(C)] pub struct Point { x: f32, y: f32 }

    fn check_code(code: i32) -> Result<(), String> { if code == 0 { Ok(()) } else { Err(format!("code {code}")) } }
    fn check_verdict(verdict: ops::Verdict) -> Result<(), &'static str> { if verdict.0 == 0 { Ok(()) } else { Err("bad") } }
    fn check_report(report: ops::Report) -> std::io::Result<()> {
        println!("saw report {}", report.code);
        if report.code == 0 { Ok(()) } else { Err(std::io::Error::other("reported")) }
    }

    #[cuda_rt::cuda_kernel(library = "ops", name = "judge_{T}", each(T = [f32]))]
    fn judge<T>(x: T) -> ops::Verdict;

    #[repr(C)] struct Pair { first: Fp, rest: *const Fp }
    #[cuda_rt::cuda_library("ops")]
    unsafe extern "C" { #[allow(dead_code)] fn checked(out: *mut Fp, by_value: Fp, pair: Pair, at: Point) -> i32; }

    fn main() -> cuda_rt::Result<()> {
        let stream = cuda_rt::context(0)?.default_stream();
        let show = |result: cuda_rt::Result<()>| match result {
            Ok(()) => println!("fine"),
            Err(error) => println!("{:?}: {error} <- {}", error.kind(), std::error::Error::source(&error).unwrap()),
        };
        let pair = ops::Pair { first: Fp::default(), rest: cuda_rt::ConstPtr::null() };
        unsafe {
            for x in [0.0, 7.0] { show(ops::checked(&stream, cuda_rt::MutPtr::<Fp>::null(), Fp::default(), pair, Point { x, y: 0.0 })); }
            println!("count {}", ops::count(&stream)?);
            show(ops::report(&stream, 5, 1));
            show(ops::report(&stream, 6, 2000));
            show(judge::<f32>::get()?.launch(&stream, -1.0));
        }
        Ok(())
    }"#;

#[test]
#[ignore = "slow"]
fn a_status_becomes_an_error_and_a_type_is_the_crates_own() {
    let project = Project::on_fakes("mapped", KEYS, &[("src/main.rs", MAIN), ("ops.cu", SOURCE), OTHER[0], OTHER[1]]);
    let expected = [
        "fine\nStatus: `checked` failed: code 7 <- code 7\ncount 3\n",
        "saw report 5\nStatus: `report` failed: reported <- reported\n",
        "saw report 6\nDriver: `report` failed: the runtime's words (cudaErrorInvalidConfiguration) <- reported\n",
        "Status: `judge_f32` failed: bad",
    ];
    assert_has(&project.expect("run", true), &expected);

    let manifest = std::fs::read_to_string(project.path("Cargo.toml")).unwrap();
    for (right, wrong, message) in [
        (
            "Report =",
            "Reprot =",
            "`Reprot` is given as a `status`, but no function of the library `ops` returns it; did you mean",
        ),
        ("'count'", "'cuont'", "`cuont` is given as a `plain_result`, but the library `ops` has no such function"),
        ("'crate::check_code'", "'check_code); exit('", "the `status` of `int` is \"check_code); exit(\"; give a path"),
        ("Wrapped<u32>'", "Wrapped<u64>'", "the C++ type `Fp`, so this type must have 4 bytes"),
        ("'crate::check_code'", "'crate::check_verdict'", "mismatched types"),
    ] {
        project.write("Cargo.toml", manifest.replace(right, wrong));
        assert_has(&project.expect("check", false), &[message]);
    }
}

#[test]
#[ignore = "slow"]
fn only_the_type_that_is_vouched_for_passes_unmarked() {
    let source = "class Fp { unsigned value; };\nextern \"C\" __global__ void k(Fp *all) {}";
    let keys =
        "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'\nrust-type-unchecked = { Fp = 'other::Wrapped<u32>' }";
    let manifest = format!("{}{keys}\n[dependencies.other]\npath = 'other'", on_this_checkout());
    let project = Project::package("vouched", &manifest, &[("k.cu", source), OTHER[0], OTHER[1]]);
    let program =
        "cuda_rt::include_fatbin!(mod all = \"k\");\nfn main() { let _: all::Fp = other::Wrapped::<u32>::default(); }
        #[cuda_rt::cuda_kernel(bundle = \"k\")] fn k(all: &mut [«other::Wrapped<f32>|other::Wrapped<u32>»]);";
    compile_fail::check(&project, &[Case { program: program.to_owned(), parts: &["DeriveLayoutOrMarkUnchecked"] }]);
}
