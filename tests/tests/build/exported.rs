//! `export`, member initialisers, and a family whose values are written once.

use crate::cargo::on_this_checkout;
use crate::project::Project;
use cuda_image::__private::manifest::InitialValue;

const HEADER: &str = r#"
    #include <cuda_fp16.h>
    #include <climits>
    #include <cmath>
    #define TILE (2 * HALF_TILE)
    #define HALF_TILE 8
    #define NAME "sim"
    #define REAL double
    #define n 3
    #define MOST INT_MAX
    namespace geo { static const float EPS = 1e-5f; constexpr double FAR = -INFINITY; using Index = unsigned short; }
    constexpr size_t LEN = 3;
    constexpr bool FAST = true;
    constexpr __int128 WIDE = -((__int128)1 << 100);
    constexpr short TABLE[2][2] = {{1, -2}, {3, 0}};
    enum { ANONYMOUS = 7 };
    enum class Mode : char { Slow, Quick = -3 };
    enum Level { LOW, HIGH };
    template <class T> struct Config { static constexpr int BYTES = sizeof(T); };
    struct FileHeader { unsigned magic = 0xfeed; char version; static constexpr int SIZE = 8; };
    constexpr FileHeader FIRST = {1, 2};
    constexpr Mode USUAL = Mode::Quick;
    struct Settings { char kind; float dt = 0.1f; int *out = nullptr; FileHeader headers[2]; dim3 size; __half zero; };
    struct Built { int steps; constexpr Built() : steps(4) {} };
    struct Named { const char *name = "x"; };
    int now();
    struct Computed { int start = now(); };
    struct Plain { int a; };
    #undef n
    constexpr int n = 5;"#;

const SOURCE: &str = "#include \"k.cuh\"
    template <class T, unsigned N> __global__ void fill(T *p, int n) {}
    template __global__ void fill<float, 16>(float *, int);
    template __global__ void fill<float, 4>(float *, int);
    template __global__ void fill<__half, 4>(__half *, int);
    extern \"C\" __global__ void exp_f32(float *p) {}
    extern \"C\" __global__ void log_f32(float *p) {}
    extern \"C\" __global__ void exp_strided_f32(float *p, int) {}
    __global__ void step(Settings *, Built, Named *, Computed *, Plain) {}
    extern \"C\" void run_u8(Settings *, Built, Named *, Computed *, Plain, int n) {}";

const EXPORTS: &str = "export = ['TILE', 'NAME', 'REAL', 'MOST', 'n', 'geo::EPS', 'geo::FAR', 'geo::Index', 'LEN', 'FAST', 'WIDE', 'TABLE',
    'ANONYMOUS', 'Mode::Quick', 'HIGH', 'Config<double>::BYTES', 'FileHeader', 'FileHeader::SIZE', 'FIRST', 'USUAL']";

const PROGRAM: &str = r#"#![deny(warnings)]
    cuda_rt::include_fatbin!(mod k);
    cuda_rt::include_library!(mod host);

    #[cuda_rt::cuda_kernel(bundle = "k", name = "fill<{T}, {size}>", each(T, size), unsafe(elements = n, block = k::TILE, requires(p.len() >= size)))]
    fn fill<T>(p: &mut [T], n: i32);
    #[cuda_rt::cuda_kernel(bundle = "k", name = "{operation}_{T}", each(operation, T = [f32]), except(operation = ["exp_strided"]))]
    fn unary<T>(p: &mut [T]);

    macro_rules! check {
        ($($m:ident)*) => {$(
            let _: [[u8; $m::LEN]; $m::TILE as usize] = [[0; 3]; 16];
            let _: ($m::REAL, $m::geo::Index) = (0f64, 0u16);
            assert_eq!(($m::TILE, $m::MOST, $m::n, $m::ANONYMOUS, $m::FAST), (16i32, i32::MAX, 5i32, 7u32, true));
            assert_eq!(($m::geo::EPS, $m::geo::FAR, $m::WIDE), (1e-5f32, f64::NEG_INFINITY, -(1i128 << 100)));
            assert_eq!(($m::NAME, $m::TABLE), ([115i8, 105, 109, 0], [[1i16, -2], [3, 0]]));
            assert_eq!(($m::USUAL, $m::Mode::Quick.0, $m::HIGH), ($m::Mode::Quick, -3i8, $m::Level::HIGH));
            assert_eq!(($m::Config_f64::BYTES, $m::FileHeader::SIZE, $m::FIRST), (8, 8, $m::FileHeader { magic: 1, version: 2 }));

            let settings = $m::Settings { kind: 1, ..Default::default() };
            assert_eq!((settings.dt, settings.headers[1].magic, settings.size.z, settings.out.is_null()), (0.1, 0xfeed, 1, true));
            assert_eq!(($m::Built::default().steps, $m::Plain::default().a, $m::Settings::zeroed().dt), (4, 0, 0.0));
        )*};
    }

    fn main() {
        check!(k host);
        let refusal = |result: cuda_rt::Result<()>| result.unwrap_err().to_string();
        assert!(refusal(fill::<f32>::select(0, 5).map(drop)).ends_with("it has 4, 16"));
        assert!(refusal(fill::<cuda_rt::F16>::select(0, 16).map(drop)).ends_with("it has 4"));
        assert!(refusal(unary::<f32>::select(0, "sin").map(drop)).ends_with("it has \"exp\", \"log\""));
    }"#;

#[test]
#[ignore = "slow"]
fn rust_gets_the_compilers_values_from_a_bundle_and_a_library_and_when_they_are_prepared() {
    let keys = format!("file = 'k.cu'\narchs = '80-real;90-real'\n{EXPORTS}");
    let tables = format!("[package.metadata.cuda.k]\n{keys}\n[package.metadata.cuda.host]\nstatic = true\n{keys}");
    let files = [("k.cuh", HEADER), ("k.cu", SOURCE), ("src/main.rs", PROGRAM)];
    let project = Project::package("exported", &format!("{}{tables}", on_this_checkout()), &files);
    project.expect("run", true);
    project.prepare();
    project.with_only_rust().with("CUDA_BUILD_PREPARED", "only").expect("run", true);

    project.with("CUDA_BUILD_PREPARED", "off").build();
    for types in [project.manifest().types, project.library("host").types] {
        let unknown = types.iter().filter(|ty| ty.initial == InitialValue::Unknown).map(|ty| &ty.name);
        assert_eq!(Vec::from_iter(unknown), ["Computed", "Named"]);
    }
}

#[test]
fn what_has_no_one_value_is_refused() {
    let source = "#if __CUDA_ARCH__ >= 900\n#define TILE 128\n#else\n#define TILE 64\n#endif
        int changing = 1; constexpr const char *TEXT = \"a\"; constexpr long double LONG = 1;
        struct Step { int size = TILE; }; __global__ void k(Step) {}";
    let project = Project::new("archs = '80;90'", &[("k.cu", source)]);
    project.build();
    assert_eq!(project.manifest().types[0].initial, InitialValue::Unknown);
    for (keys, parts) in [
        ("'TILE'", &["the export `TILE` differs between sm_80 and sm_90", "sm_80: 64 as i32", "sm_90: 128 as i32"][..]),
        ("'TILE'\nstatic = true", &["the export `TILE` differs between sm_80 and sm_90"]),
        ("'TLIE'", &["export TLIE", "\"TLIE\" is undefined"]),
        ("'changing'", &["cannot export `changing` from k.cu", "make it `constexpr`"]),
        ("'TEXT'", &["an address is no constant"]),
        ("'LONG'", &["Rust has no type for it"]),
        ("'a); int b('", &["give the name of a macro"]),
    ] {
        project.declare(&format!("archs = '80;90'\nexport = {keys}"));
        project.fails(parts);
    }
    project.declare("archs = '80;90'\nexport = 'TILE'");
    project.with("CUDA_BUILD_ARCHS", "80").fails(&["differs between sm_80 and sm_90"]);
}
