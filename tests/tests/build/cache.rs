//! What is rebuilt after each kind of change. The result is always that of a build with no cache.

use crate::project::Project;
use crate::{K, K_OF_N};
use std::path::Path;

fn with_header() -> Project {
    let source = format!("#include \"n.h\"\n{K_OF_N}");
    Project::new(
        "file = 'src/k.cu'\ninclude = ['first', 'second']",
        &[("src/k.cu", &source), ("second/n.h", "#define N 1")],
    )
}

#[test]
fn nothing_is_compiled_again_in_any_checkout() {
    let project = with_header().before_nvcc("[[ $* == *' -E '* || $* == *--dryrun* ]] || echo >>\"$CRATE/../calls\"");
    project.settle();
    let cold = project.build();
    let watched = cold.directives("rerun-if-changed");
    assert!(watched.iter().all(|path| Path::new(path).exists()));
    assert!(["second/n.h", "second", "src"].iter().all(|name| watched.contains(&project.path(name).to_str().unwrap())));
    std::fs::remove_file(project.beside("calls")).unwrap();

    let written = || std::fs::metadata(project.fatbin_path()).unwrap().modified().unwrap();
    let before = written();
    let second =
        with_header().with("CUDA_BUILD_CACHE", project.beside("cache")).with("NVCC", project.beside("shim/nvcc"));
    for again in [&project, &project.cleaned(), &second] {
        assert_eq!(Vec::from_iter(again.build().steps), ["scan src/k.cu for sm_80"]);
        assert!(again.fatbin() == project.fatbin());
    }
    assert!(written() == before && !project.beside("calls").exists());
}

#[test]
fn a_header_that_keeps_its_size_and_time() {
    let project = with_header();
    project.settle();
    project.build();
    let (before, header) = (project.fatbin(), project.path("second/n.h"));
    let time = std::fs::metadata(&header).unwrap().modified().unwrap();
    project.write(&header, "#define N 2");
    std::fs::File::options().append(true).open(header).unwrap().set_modified(time).unwrap();
    project.build_correctly();
    assert!(project.fatbin() != before);
}

#[test]
#[ignore = "slow"]
fn a_new_header_shadows_an_old_one() {
    let project = with_header();
    project.build();
    for (header, value) in [("first/n.h", 2), ("src/n.h", 3)] {
        project.write(header, format!("#define N {value}"));
        assert_eq!(project.build_correctly().ran("compile").len(), 1, "{header}");
    }
    std::fs::remove_file(project.path("src/n.h")).unwrap();
    assert_eq!(project.build_correctly().ran("compile").len(), 0);

    project.write(
        "src/k.cu",
        format!(
            "#include <climits>\n#if __has_include(<maybe.h>)\n#define N 9\n#else\n#define N CHAR_BIT\n#endif\n{K_OF_N}"
        ),
    );
    project.build();
    for (header, text) in [("first/climits", "#define CHAR_BIT 7"), ("second/maybe.h", "")] {
        project.write(header, text);
        assert_eq!(project.build_correctly().ran("compile").len(), 1, "{header}");
    }
}

#[test]
fn a_header_of_one_architecture_is_watched() {
    let source = format!("#if __CUDA_ARCH__ >= 900\n#include \"hopper.h\"\n#endif\n{K}");
    let project = Project::new("archs = '80;90'\ninclude = 'inc'", &[("k.cu", &source), ("inc/hopper.h", "")]);
    assert!(project.build().directives("rerun-if-changed").iter().any(|path| path.ends_with("inc/hopper.h")));
    project.write("inc/hopper.h", "__global__ void more() {}");
    assert_eq!(project.build_correctly().ran("compile"), ["k.cu for sm_90"]);
}

#[test]
#[ignore = "slow"]
fn defines_flags_and_their_variables_are_in_the_key() {
    let source = "__global__ void k(float *p) { *p = N / p[1]; }";
    let mut project = Project::new("define = { N = 3 }", &[("k.cu", source)]);
    let mut seen = Vec::new();
    let mut expect_new = |project: &Project| {
        project.build_correctly();
        assert!(!seen.contains(&project.fatbin()), "change {} had no effect", seen.len());
        seen.push(project.fatbin());
    };
    expect_new(&project);
    for keys in ["define = { N = 5 }", "define = { N = 5 }\nflags = '--use_fast_math'"] {
        project.declare(keys);
        expect_new(&project);
    }
    for (name, value) in [("NVCC_PREPEND_FLAGS", "-Xptxas -O0"), ("NVCC_APPEND_FLAGS", "-DN=7")] {
        project = project.with(name, value);
        expect_new(&project);
    }
}

#[test]
#[ignore = "slow"]
fn a_swapped_toolkit_or_host_compiler() {
    let project = Project::new("", &[("k.cu", K_OF_N)]);
    for (variable, tool) in [("NVCC", "\"$REAL\""), ("NVCC_CCBIN", "g++")] {
        let results = [1, 2].map(|value| {
            let swapped = project.with(
                variable,
                project.script(
                    &format!("bin/{}", variable.replace("NVCC_CCBIN", "g++").to_lowercase()),
                    &format!("exec {tool} -DN={value} \"$@\""),
                ),
            );
            swapped.build_correctly();
            swapped.fatbin()
        });
        assert!(results[0] != results[1], "{variable}");
    }
}

#[test]
fn only_the_edited_file_or_the_added_architecture_is_compiled() {
    let project = Project::new("files = '*.cu'\neach = true", &[("k.cu", K), ("other.cu", &K.replace('1', "2"))]);
    project.build();
    project.write("k.cu", K.replace('1', "3"));
    let outcome = project.build_correctly();
    let steps = outcome.work();
    assert!(steps.contains(&"compile k.cu for sm_80") && steps.iter().all(|step| step.contains(" k.cu")), "{steps:?}");
    project.declare("files = '*.cu'\neach = true\narchs = '80;90'");
    let outcome = project.build_correctly();
    let steps = outcome.work();
    assert!(
        steps.contains(&"compile other.cu for sm_90") && steps.iter().all(|step| step.ends_with("sm_90")),
        "{steps:?}"
    );
}

#[test]
#[ignore = "slow"]
fn code_is_generated_only_if_an_edit_changes_it() {
    only_real_edits_are_compiled("");
}

#[test]
#[ignore = "slow"]
fn edits_are_compared_where_optix_ir_is_refused() {
    only_real_edits_are_compiled("[[ $* == *-optix-ir* ]] && exit 1");
}

fn only_real_edits_are_compiled(before_nvcc: &str) {
    let header = |extra: &str, [int, inline, unroll, constant, bounds, asm]: [&str; 6]| {
        format!(
            "{extra}\ntypedef {int} Wide;\nstruct S {{ int a[4]; }};\n__device__ {inline} int f(int x) {{ asm(\"{asm}\"); return x * x; }}
            __global__ void {bounds} k(Wide *p, const {constant} S s) {{\n{unroll}\nfor (int i = 0; i < s.a[0]; i++) p[i] *= f(s.a[i]); }}"
        )
    };
    let mut parts = ["long long", "", "", "", "", ""];
    let project =
        Project::new("", &[("k.cu", "#include \"k.h\""), ("k.h", &header("", parts))]).before_nvcc(before_nvcc);
    project.build();
    for harmless in
        ["// A comment.\n\n", "inline __device__ int unused() { return 1; }\nstruct Unused {};\n#define UNUSED"]
    {
        project.write("k.h", header(harmless, parts));
        let outcome = project.build_correctly();
        assert!(outcome.ran("compile").is_empty() && outcome.ran("assemble").is_empty(), "{:?}", outcome.steps);
    }
    let subtle =
        ["__int128", "__noinline__", "#pragma unroll 2", "__grid_constant__", "__launch_bounds__(64)", "membar.gl;"];
    for (index, edit) in subtle.into_iter().enumerate() {
        parts[index] = edit;
        project.write("k.h", header("", parts));
        assert_eq!(project.build_correctly().ran("compile").len(), 1, "{edit}");
    }
    for hint in ["likely", "unlikely"] {
        project.write(
            "k.h",
            format!("__global__ void k(int *p) {{ if (*p > 3) [[{hint}]] {{ p[1] = p[5] / p[6]; }} ++*p; }}"),
        );
        assert_eq!(project.build_correctly().ran("compile").len(), 1, "{hint}");
    }
    // Code that depends on its position changes when it moves.
    for start in ["", "\n\n"] {
        project.write("k.h", format!("{start}__device__ int f(int line = __builtin_LINE()) {{ return line; }}\n__global__ void k(int *p) {{ *p = f(); }}"));
        assert_eq!(project.build_correctly().ran("compile").len(), 1);
    }
}
