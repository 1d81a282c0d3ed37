//! A build for fewer architectures has the API of the whole one, and asks the compiler only where that could differ.

use crate::project::Project;
use std::collections::BTreeSet;

/// Each handle with the architectures that have it or would have it, and each variable.
fn api(project: &Project) -> Vec<String> {
    let manifest = project.manifest();
    let archs = manifest
        .kernels
        .iter()
        .map(|kernel| BTreeSet::from_iter([kernel.info.archs(), kernel.info.unbuilt_archs()].concat()));
    let kernels = project.handles().into_iter().zip(archs).map(|(handle, archs)| format!("{handle} {archs:?}"));
    kernels.chain(manifest.variables.iter().map(|variable| variable.name.clone())).collect()
}

/// Compares a build for sm_90 with the whole one. It gives the texts that the first has checked.
#[track_caller]
fn checked_when_narrowed(project: &Project) -> Vec<String> {
    let narrowed = project.with("CUDA_BUILD_ARCHS", "90-real").build();
    let narrowed_api = api(project);
    project.build();
    assert_eq!(narrowed_api, api(project));
    narrowed.ran("check").into_iter().map(str::to_owned).collect()
}

#[test]
fn architectures_with_the_same_code_need_one_pass() {
    let source = "#include <cuda_fp16.h>
        #if __CUDA_ARCH__ < 800
        __attribute__((global)) void turing(__half *p) {}
        #endif
        __global__ void always(__half *p) { *p = __hadd(p[1], p[2]); }";
    let project = Project::new("archs = '75-real;80-real;86-real;90-real'", &[("k.cu", source)]);
    assert_eq!(checked_when_narrowed(&project), ["k.cu for sm_75"]);
    assert_eq!(project.handles().len(), 2);
}

#[test]
#[ignore = "slow"]
fn a_header_outside_the_crate_counts_if_it_can_declare_something() {
    let kernel = "__global__ void k(int *p) { *p = N; }";
    let template = "template <int> __global__ void k() {}\ntemplate __global__ void k<N>();";
    for (source, for_older, checked) in [
        (kernel, "inline __device__ int f() { return 1; }", &[][..]),
        (kernel, "__device__ int v;", &["k.cu for sm_80"]),
        (kernel, "__global__ void older() {}", &["k.cu for sm_80"]),
        (template, "", &["k.cu for sm_80"]),
        ("#include <counter.h>\n__global__ void k() { count(); }", "#define COUNT counter<int>++", &["k.cu for sm_80"]),
    ] {
        let source = format!("#include <library.h>\n{source}");
        let project = Project::new("archs = '80-real;90-real'\ninclude = '../library'", &[("k.cu", &source)]);
        let header = format!("constexpr int N = __CUDA_ARCH__;\n#if __CUDA_ARCH__ < 900\n{for_older}\n#endif");
        project.write(project.beside("library/library.h"), header);
        project
            .write(project.beside("library/counter.h"), "template <class T> __device__ T counter;\n#include <count.h>");
        project.write(
            project.beside("library/count.h"),
            "inline __device__ void count() {\n#ifdef COUNT\nCOUNT;\n#endif\n}",
        );
        assert_eq!(checked_when_narrowed(&project), checked, "{for_older}");
    }
}

#[test]
#[ignore = "slow"]
fn a_file_that_was_not_edited_is_scanned_once_and_is_never_stale() {
    let source = "#if __CUDA_ARCH__ < 900\n#include <old.h>\n#if __has_include(<more.h>)\n__global__ void more() {}\n#endif\n#endif
        __global__ void k() {}";
    let keys = "# no archs\ndefault_archs = '75;80;90'\ninclude = ['first', 'second']";
    let project = Project::new(keys, &[("k.cu", source), ("first/empty.h", ""), ("second/old.h", "")]);

    let narrowed = project.with("CUDA_BUILD_ARCHS", "90-real");
    for (header, text, handles) in [
        ("second/old.h", "__global__ void edited() {}", &["edited()", "k()"][..]),
        ("first/old.h", "__global__ void hiding() {}", &["hiding()", "k()"]),
        ("first/more.h", "", &["hiding()", "k()", "more()"]),
    ] {
        project.settle();
        narrowed.build();
        project.write(header, text);
        narrowed.build();
        assert_eq!(project.handles(), handles);
    }

    let plain = Project::new("# no archs", &[("k.cu", crate::K)]).with("CUDA_BUILD_ARCHS", "90-real");
    plain.settle();
    plain.build();
    assert_eq!(Vec::from_iter(plain.build().steps), ["scan k.cu for sm_90"]);
}

#[test]
#[ignore = "slow"]
fn what_only_the_compiler_can_tell_is_still_asked() {
    for source in [
        "template <int> __global__ void k() {}\nvoid use() { k<__CUDA_ARCH__><<<1, 1>>>(); }",
        "#define JOIN(a, b) a##b\n#define NAME(a, b) JOIN(a, b)\n__global__ void NAME(k, __CUDA_ARCH__)() {}",
        "static __device__ int v;\n__global__ void k() {\n#if __CUDA_ARCH__ < 900\nv++;\n#endif\n}",
    ] {
        let project = Project::new("archs = '80-real;90-real'", &[("k.cu", source)]);
        assert_eq!(checked_when_narrowed(&project), ["k.cu for sm_80"], "{source}");
    }
}

#[test]
fn a_header_of_an_architecture_that_is_not_built_is_watched() {
    let source = "#if __CUDA_ARCH__ < 900\n#include \"../old.h\"\n#endif\n__global__ void k() {}";
    let project = Project::new("file = 'src/k.cu'\narchs = '80;90'", &[("src/k.cu", source), ("old.h", "")]);
    let outcome = project.with("CUDA_BUILD_ARCHS", "90-real").build();
    assert!(outcome.ran("check").is_empty());
    assert!(outcome.directives("rerun-if-changed").iter().any(|path| path.ends_with("old.h")));
}

#[test]
fn an_architecture_is_not_refused_for_being_like_one_that_is() {
    let source = "#if __CUDA_ARCH__ >= 800\n__global__ void k() { static_assert(__CUDA_ARCH__ < 900, \"\"); }\n#endif";
    let project = Project::new("archs = '75;80;90'", &[("k.cu", source)]);
    let warnings = project.with("CUDA_BUILD_ARCHS", "75-real").build().warnings();
    assert!(warnings.contains("only sm_90 has get no handle") && !warnings.contains("only sm_80"), "{warnings}");
    assert_eq!(api(&project), ["k() {sm_80}"]);
}
