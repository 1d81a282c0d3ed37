//! C++ that is unusual but right gets a right binding, or costs only its own.

use crate::project::Project;
use cuda_tests::assert_has;

const CPP: &str = "sources = [{ file = 'k.cpp', kind = 'cpp' }]";

#[test]
#[ignore = "slow"]
fn names_and_attributes_that_rust_lacks() {
    let source = "enum stream { Left, Right };
        extern \"C\" int größe(int n) { return n + 1; }
        extern \"C\" int side(stream which) { return which; }
        extern \"C\" __attribute__((target_clones(\"default\", \"avx2\"))) int cloned(int n) { return n; }";
    let main = "cuda_rt::include_library!(mod ops);
        fn main() { let s = cuda_rt::context(0).unwrap().default_stream();
        unsafe { println!(\"{:?}\", (ops::größe(&s, 1), ops::raw::größe(2), ops::side(&s, ops::stream_::Right))); } }";
    let project = Project::on_fakes("odd-names", CPP, &[("k.cpp", source), ("src/main.rs", main)]);
    assert_has(&project.expect("run", true), &["(Ok(2), 3, Ok(1))"]);
}

#[test]
#[ignore = "slow"]
fn a_struct_whose_registers_the_debug_information_does_not_tell() {
    let source = "struct Args { void *p; float scale; int : 32; };
        extern \"C\" float scale_of(Args args) { return args.scale; }";
    let project = Project::with_library(CPP, &[("k.cpp", source)]);
    let warnings = project.build().warnings();
    // clang's description has the field, and passes the struct as the generated one is.
    if std::env::var_os("TEST_CCBIN").is_none() {
        assert_has(&warnings, &["`scale_of` gets no binding"]);
        assert_eq!(project.bound(), [""; 0]);
    }
}

#[test]
fn an_alignment_that_only_a_typedef_states() {
    let source = "typedef struct { float a[4]; } Quad __attribute__((aligned(16)));\nextern \"C\" void f(Quad *q) {}";
    let project = Project::with_library(CPP, &[("k.cpp", source)]);
    project.build();
    assert_eq!(project.library("k").types[0].align, 16);
}

#[test]
#[ignore = "slow"]
fn pairs_of_halves_are_typed_behind_a_pointer() {
    let source = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\nstruct Block { __half2 scale; int bits; };
        extern \"C\" void f(__half2 *a, const __nv_bfloat162 *b, Block *c) {}";
    let project = Project::with_library("", &[("k.cu", source)]);
    project.build();
    let library = project.library("k");
    let types = format!("{:?}", library.functions[0].prototype.params);
    assert!(!types.contains("Void"), "{types}");
    assert_eq!(Vec::from_iter(library.types.iter().map(|ty| ty.size)).iter().sum::<u64>(), 4 + 4 + 8);
}

#[test]
#[ignore = "slow"]
fn a_host_file_is_not_taken_for_cuda() {
    let source = "#include <thrust/complex.h>\n#if defined(__NVCC__) || defined(__CUDACC__)\n#error\n#endif
        extern \"C\" float f() { return thrust::complex<float>(3, 4).real(); }\ntemplate <class T> T same(T x) { return x; }";
    let project =
        Project::with_library(&format!("{CPP}\ninstantiate = {{ same = 'same<int>' }}"), &[("k.cpp", source)]);
    project.build();
    assert_eq!(project.bound().len(), 2);
}

#[test]
#[ignore = "slow"]
fn a_declaration_whose_file_is_left_out_links_and_says_so() {
    let main = "#[cuda_rt::cuda_library(\"ops\")] unsafe extern \"C\" { safe fn here() -> i32; safe fn hopper(n: i32) -> i32; }
        fn main() { println!(\"got {}\", here()); hopper(1); }";
    let files = [
        ("here.cu", "extern \"C\" int here() { return 3; }"),
        ("hopper.cu", "extern \"C\" int hopper(int n) { return n; }"),
        ("src/main.rs", main),
    ];
    let project = Project::on_fakes(
        "left-out-block",
        "sources = [{ file = 'here.cu' }, { file = 'hopper.cu', archs = '90..' }]",
        &files,
    );
    assert_has(&project.expect("run", false), &["got 3", "`hopper`", "90.."]);

    // Of a file that cannot be read, no function is known.
    project.write("hopper.cu", "#include <only_for_hopper.h>");
    assert_has(&project.expect("check", false), &["no `extern \"C\"` function `hopper`", "`#[unchecked]`"]);
}

#[test]
#[ignore = "slow"]
fn what_is_past_a_limit_is_said_to_be() {
    let nested: String = (1..=200).map(|n| format!("struct S{n} {{ S{} inner; }};\n", n - 1)).collect();
    let stars = "*".repeat(200);
    let source = format!(
        "struct S0 {{ int n; }};\n{nested}extern \"C\" void deep(S200 s) {{}}\nextern \"C\" void starry(int {stars}p) {{}}"
    );
    let warnings = Project::with_library(CPP, &[("k.cpp", &source)]).build().warnings();
    assert_eq!(warnings.matches("128").count(), 2, "{warnings}");
    assert!(!warnings.contains("copies"), "{warnings}");
}
