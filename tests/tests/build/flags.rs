//! Flags mean what they mean to plain nvcc.

use crate::project::Project;
use crate::tools::run;
use crate::{K, K_OF_N};
use cuda_tests::assert_has;

#[test]
fn one_flag_defines_several_macros() {
    let project =
        Project::new("flags = '-DA=1,B=2'", &[("k.cu", &format!("static_assert(A == 1 && B == 2, \"\");\n{K}"))]);
    project.build();
    project.declare("");
    project.with("NVCC_APPEND_FLAGS", "-DA=1,B=2").build();
    project.with("NVCC_APPEND_FLAGS", "-DA=1,B=2 -UC,B").fails(&["\"B\" is undefined"]);
}

#[test]
fn arithmetic_options_reach_nvvm_ir_however_they_are_written() {
    let ir = "target triple = \"nvptx64-nvidia-cuda\"
target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"
define void @k(float* %p, float %a, float %b) {
  %q = fdiv float %a, %b
  store float %q, float* %p
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (float*, float, float)* @k, !\"kernel\", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}";
    let project = Project::new("", &[("k.ll", ir)]);
    for (flags, instruction) in [
        ("['--prec-div', 'true']", "div.rn.f32"),
        ("'--ftz true'", "div.rn.ftz.f32"),
        ("['--prec-div=false', '--prec-div', 'true']", "div.rn.f32"),
        ("['--prec-div=true', '--use_fast_math']", "div.rn.ftz.f32"),
    ] {
        project.declare(&format!("file = 'k.ll'\nflags = {flags}"));
        project.build();
        assert_has(&project.ptx(), &[instruction]);
    }
}

#[test]
fn a_flag_from_the_environment_never_stops_the_build() {
    let project = Project::new("", &[("k.cu", K_OF_N)]);
    let flags = "--generate-code arch=compute_90,code=sm_90 -DN=1 -lcuda -L /nowhere -x cu -Xptxas -O3";
    let warnings = project.with("NVCC_APPEND_FLAGS", flags).build().warnings();
    assert_has(&warnings, &["`--generate-code arch=compute_90,code=sm_90` in NVCC_APPEND_FLAGS is skipped", "`-x cu`"]);
    assert_eq!(project.images(), "sm_80 cubin, compute_80 PTX");
    project.write("opts", "-arch sm_90 -DN=1");
    assert_has(&project.with("NVCC_APPEND_FLAGS", "--options-file opts").build().warnings(), &["`-arch sm_90`"]);

    project.declare("relocatable = true");
    let warnings = project.with("NVCC_PREPEND_FLAGS", "-DN=1 -dlto").build().warnings();
    assert_has(&warnings, &["`-dlto` in NVCC_PREPEND_FLAGS is skipped"]);
}

#[test]
#[ignore = "slow"]
fn a_header_to_read_first_is_found_as_nvcc_finds_it() {
    let files = [
        ("k/k.cu", "__global__ void k(Element *p) {}"),
        ("inc/cfg.h", "typedef short Element;"),
        ("inc/defines.h", "typedef double Element;"),
        ("k/first.h", "#include \"../inc/cfg.h\""),
        ("opts", "-I inc -include cfg.h"),
    ];
    let project = Project::new("", &files);
    let project = project.with("HEADERS", project.path("inc"));
    for (flags, ty) in [
        ("['-include', 'cstdint', '-DElement=std::uint8_t']", "u8"),
        ("['-Iinc', '-include', 'cfg.h']", "i16"),
        ("['-Iinc', '-include', 'cstdint,defines.h']", "f64"),
        ("'-Xcompiler=-include,k/first.h'", "i16"),
        ("['-Xcompiler', '-Iinc -include cfg.h']", "i16"),
        ("'-Xcompiler=@opts'", "i16"),
        ("'-Xcompiler=--include-directory=inc,--include=cfg.h'", "i16"),
        ("['-Xcompiler=-I$HEADERS', '-include', 'cfg.h']", "i16"),
    ] {
        project.declare(&format!("file = 'k/k.cu'\nflags = {flags}"));
        let outcome = project.build();
        assert_eq!(project.handles(), [format!("k(*mut {ty})")], "{flags}");
        assert!(ty != "i16" || outcome.directives("rerun-if-changed").iter().any(|path| path.ends_with("inc/cfg.h")));
    }
}

#[test]
#[ignore = "slow"]
fn verbose_output_goes_to_one_file() {
    for (keys, part) in [
        ("flags = '--verbose'", "cicc"),
        ("flags = '--ptxas-options=-v'", "registers"),
        ("flags = ['-Xptxas', '-v']\nstatic = true", "registers"),
    ] {
        let cold = Project::new(&format!("archs = '80;90'\n{keys}"), &[("k.cu", K)]);
        for project in [&cold, &cold.cleaned()] {
            let log = project.out.join("cuda-build.log");
            assert_eq!(project.build().warnings(), format!("the compilers' verbose output is in {}", log.display()));
            assert_has(&std::fs::read_to_string(log).unwrap(), &["k.cu", "_90", part]);
        }
    }
}

#[test]
#[ignore = "slow"]
fn one_file_in_two_libraries_links_and_gives_no_warning() {
    let source = "static __global__ void k(int *p) { *p = N; }
        extern \"C\" void NAME(int *p); extern \"C\" void NAME(int *p) { k<<<1, 1>>>(p); }";
    let keys = |n| {
        let flags = "flags = '-Xcompiler=-Werror=missing-declarations'";
        format!("file = 'k.cu'\narchs = '80'\nstatic = true\n{flags}\ndefine = {{ N = {n}, NAME = 'launch{n}' }}")
    };
    let project =
        Project::new(&format!("{}\n[package.metadata.cuda.other]\n{}", keys(64), keys(128)), &[("k.cu", source)]);
    assert_eq!(project.build().warnings(), "");
    let mut link = std::process::Command::new("ld");
    link.args(["-r", "--whole-archive", "libk.a", "libother.a", "-o", "both.o"]).current_dir(&project.out);
    run(&mut link);
}

#[test]
#[ignore = "slow"]
fn an_error_on_one_architecture_of_a_library_names_it() {
    let project = Project::new("static = true\narchs = '75;80;90'", &[]);
    for statement in ["*p = __reduce_add_sync(~0u, *p);", "asm(\"redux.sync.add.s32 %0, %0, -1;\" : \"+r\"(*p));"] {
        project.write("k.cu", format!("__global__ void k(int *p) {{ {statement} }}"));
        project.fails(&[" k.cu for sm_75;", "Source::archs"]);
    }
}

#[test]
fn the_kind_of_an_input_is_not_told_from_a_comment() {
    let project = Project::new("", &[("k.cu", &format!("/*\ntarget triple = \"nvptx64-nvidia-cuda\"\n*/\n{K}"))]);
    project.build();
    assert_eq!(project.handles(), ["k(*mut i32)"]);
}

#[test]
fn a_program_for_optix_is_named_as_one() {
    let source = "extern \"C\" __global__ void __raygen__k(unsigned *p) {
        asm(\"call (%0), _optix_get_launch_index_x, ();\" : \"=r\"(*p)); }";
    let project = Project::new("", &[("k.cu", source)]);
    project.fails(&["k.cu for sm_80", "a program for OptiX"]);
}

#[test]
fn two_versions_of_a_crate_embed_their_bundles_under_two_names() {
    let project = Project::new("", &[("k.cu", K)]).with("CARGO_PKG_NAME", "same");
    let [one, other] = ["1.0.0", "2.0.0"].map(|version| {
        project.with("CARGO_PKG_VERSION", version).build();
        std::fs::read_dir(project.out.join("k.link")).unwrap().next().unwrap().unwrap().file_name()
    });
    assert_ne!(one, other);
}
