//! The handles and types that a source gives.

use crate::project::Project;
use crate::{K, tools};
use cuda_tests::assert_has;

#[test]
fn the_api_is_the_union_over_architectures() {
    let source = format!("{K}#if __CUDA_ARCH__ >= 800\n__global__ void ampere(float x) {{}}\n#endif\n");
    let project = Project::new("archs = '75;80'", &[("k.cu", &source)]);
    let archs = || {
        format!(
            "{:?}",
            Vec::from_iter(project.manifest().kernels.iter().map(|k| (k.info.archs(), k.info.unbuilt_archs())))
        )
    };
    project.build();
    assert_eq!(project.handles(), ["ampere(f32)", "k(*mut i32)"]);
    assert_eq!(archs(), "[([sm_80], []), ([sm_75, sm_80], [])]");

    let narrowed = project.with("CUDA_BUILD_ARCHS", "75").with("CUDA_BUILD_CACHE", "off").build();
    assert_eq!((narrowed.ran("compile"), narrowed.ran("check")), (vec!["k.cu for sm_75"], vec!["k.cu for sm_80"]));
    assert_eq!(archs(), "[([], [sm_80]), ([sm_75], [sm_80])]");
}

#[test]
fn a_declared_architecture_that_does_not_compile_is_skipped() {
    for refusal in ["#error too old", "static_assert(false, \"too old\");"] {
        let source = format!("#if __CUDA_ARCH__ < 800\n{refusal}\n#endif\n{K}");
        let project = Project::new("archs = '75;80'", &[("k.cu", &source)]);
        project.fails(&["k.cu for sm_75", "too old"]);
        assert_has(
            &project.with("CUDA_BUILD_ARCHS", "80").build().warnings(),
            &["only sm_75 has get no handle", "too old"],
        );
    }
}

#[test]
fn a_source_has_its_own_architectures_and_flags() {
    let wmma = "#include <mma.h>\nusing namespace nvcuda::wmma;\n__global__ void tile(__nv_bfloat16 *p) {
        fragment<matrix_a, N, 16, 16, __nv_bfloat16, row_major> a; load_matrix_sync(a, p, 16); p[0] = a.x[1]; }";
    let keys = "archs = '75;80'\nfiles = '*.cu'\nsources = [{ file = 'wmma.cu', archs = '80..', flags = '-DN=16' }]";
    let project = Project::new(keys, &[("k.cu", K), ("wmma.cu", wmma)]);
    project.build();
    assert_eq!(project.handles(), ["k(*mut i32)", "tile(*mut Bf16)"]);
    assert_eq!(format!("{:?}", project.manifest().kernels[1].info.archs()), "[sm_80]");
}

#[test]
fn a_signature_that_differs_between_architectures_shows_both() {
    let pick = "#if __CUDA_ARCH__ < 900\ntypedef float T;\n#else\ntypedef double T;\n#endif\n";
    let project =
        Project::new("archs = '80;90'", &[("k.cu", &format!("{pick}extern \"C\" __global__ void k(T *p) {{}}"))]);
    project.fails(&["the kernel `k` differs", "sm_80: void k(T *p)", "*mut f32", "sm_90: void k(T *p)", "*mut f64"]);
    project.write("k.cu", format!("{pick}struct S {{ T a; }}; __global__ void k(S s) {{}}"));
    project.fails(&["the type `S` differs", "sm_80: 4 bytes", "sm_90: 8 bytes"]);
}

#[test]
fn the_spelling_of_a_template_argument_does_not_change_the_api() {
    let template = "#include <cstdint>\ntemplate <class T> __global__ void k(T *p, size_t n) {}\n";
    for ty in ["size_t", "uint64_t", "unsigned long"] {
        let project =
            Project::new("", &[("k.cu", &format!("{template}template __global__ void k<{ty}>({ty} *, size_t);"))]);
        project.build();
        assert_eq!(project.handles(), ["k_u64(*mut u64, usize)"], "{ty}");
    }
}

#[test]
fn templates_are_instantiated_from_the_build_script() {
    let source =
        "namespace a { template <class T, int N> __global__ void k(T x) {} }\ntemplate <int> __device__ void f() {}";
    let project = Project::new("instantiate = { mine = 'a::k<float, 2>' }", &[("k.cu", source)]);
    project.build();
    assert_eq!(project.handles(), ["mine(f32)"]);
    project.declare("instantiate = { mine = 'a::missing<float>' }");
    project.fails(&["instantiate mine", "missing"]);
    project.declare("instantiate = { mine = 'f<1>' }");
    project.fails(&["f<1>"]);
}

#[test]
#[ignore = "slow"]
fn library_versions_stay_out_of_names() {
    let source = "#include <thrust/complex.h>\n#include <cuda/std/array>
        template <class T> __global__ void k(T *p, cuda::std::array<float, 2> a) { p->real(a[0]); }
        template __global__ void k(thrust::complex<float> *, cuda::std::array<float, 2>);";
    let project = Project::new("", &[("k.cu", source)]);
    project.build();
    let manifest = project.manifest();
    let paths = Vec::from_iter(manifest.types.iter().map(|ty| ty.path.join("::"))).join(" ");
    assert_has(&paths, &["cuda::std::array_f32_2", "thrust::complex_f32"]);
    assert_eq!(manifest.kernels[0].info.name(), "k<thrust::complex<float>>");
    assert_eq!(manifest.kernels[0].info.params()[0].ty().to_string(), "*mut thrust::complex<float>");
}

#[test]
fn what_gets_no_handle_or_no_type_is_pointed_out() {
    let template = "template <class F> __global__ void k(int n, F apply) { apply(n); }\n";
    let project = Project::new("", &[("k.cu", template)]);
    assert_has(&project.build().warnings(), &["has no kernel", "`instantiate`"]);
    project.declare("flags = '--extended-lambda'");
    project.write(
        "k.cu",
        format!("{template}void host(int *p) {{ k<<<1, 1>>>(1, [=] __device__(int n) {{ *p = n; }}); }}"),
    );
    assert_has(&project.build().warnings(), &["takes `apply` as untyped bytes"]);
}

#[test]
fn unusual_declarations() {
    let source = "#include <cstdint>
        #include <cuda/std/array>
        class Private { int a; public: double b; };
        struct Virtual { virtual __device__ int f() { return x; } int x; };
        struct Outer { struct Inner { short s; } inner; union { int i; float f; }; Outer *next; };
        typedef struct { char c[3]; } Unnamed;
        enum class Flag : bool { Off, On };
        struct Empty {};
        __global__ void a(Private p, Virtual *v, Outer o, Unnamed u, Flag f, Empty e) {}
        __global__ void b(volatile int *v, const float *__restrict__ r, void (*callback)(int), int &ref, cudaTextureObject_t t) {}
        __global__ void c(cuda::std::array<float, 3> a, dim3 d, uint8_t größe, long4 *l) {}
        template <class... T> __global__ void d(T... rest) {}
        template __global__ void d(int, float *);
        __managed__ int managed;
        struct Big { char bytes[4000]; }; __global__ void e(Big b) {}";
    let project = Project::new("flags = ['-w']", &[("k.cu", source)]);
    assert_eq!(project.build().warnings(), "");
    let array = project.handles().remove(2);
    assert_has(&array, &["array<float, ", "dim3, u8, *mut long4)"]);
    assert_eq!(
        project.handles(),
        [
            "a(Private, *mut Virtual, Outer, Unnamed, Flag, Empty)",
            "b(*mut i32, *const f32, *const void, *mut i32, u64)",
            &array,
            "d_i32_ptr_f32(i32, *mut f32)",
            "e(Big)"
        ]
    );
    let manifest = project.manifest();
    assert_eq!(manifest.kernels[2].info.params()[2].name(), "größe");
    let sizes =
        |name: &str| manifest.types.iter().find(|ty| ty.path.last().unwrap() == name).map(|ty| (ty.size, ty.align));
    let names = ["Private", "Virtual", "Outer", "Outer_Inner", "Unnamed", "Flag", "Empty"];
    assert_eq!(names.map(sizes), [(16, 8), (16, 8), (16, 8), (2, 2), (3, 1), (1, 1), (1, 1)].map(Some));
    assert_eq!(manifest.variables[0].name, "managed");
}

#[test]
fn resources_are_cuobjdumps_and_budgets_are_enforced() {
    let source = "__global__ void __launch_bounds__(1024, 2) heavy(float *p) { __shared__ float s[100]; float v[64];
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) v[i] = ((volatile float *)p)[i];
        s[threadIdx.x] = v[0]; __syncthreads();
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) ((volatile float *)p)[i] = v[63 - i] * s[i]; }";
    let project = Project::new("", &[("k.cu", source), ("other.cu", K)]);
    project.build();
    let used = project.manifest().kernels[0].resources[0];
    let usage = tools::run(tools::cuobjdump().arg("-res-usage").arg(project.fatbin_path()));
    assert_has(&usage, &[&format!("REG:{} ", used.registers), &format!("SHARED:{} ", used.shared_bytes)]);
    project.declare("register-budget = 16");
    project.fails(&["`heavy` uses 32 registers on sm_80", "budget of 16"]);
    for keys in ["", "files = '*.cu'", "files = '*.cu'\nlto = true"] {
        project.declare(&format!("deny-spills = true\n{keys}"));
        project.fails(&["`heavy` spills", "on sm_80"]);
    }
}
