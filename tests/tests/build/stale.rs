//! Changes that no list of files, flags and variables would have foreseen.

use crate::cargo::on_this_checkout;
use crate::project::Project;
use crate::tools::run;
use crate::{K, K_OF_N};
use cuda_tests::assert_has;
use std::os::unix::fs::symlink;
use std::process::Command;

/// Asserts that `change` leads to another bundle, which is that of a build with no cache.
#[track_caller]
fn assert_rebuilt(project: &Project, change: impl FnOnce() -> Project) {
    project.settle();
    project.build();
    let before = project.fatbin();
    let changed = change();
    changed.build_correctly();
    assert!(changed.fatbin() != before);
}

#[track_caller]
fn assert_rebuilt_after_writing(project: &Project, file: &str, text: &str) {
    assert_rebuilt(project, || {
        project.write(file, text);
        project.clone()
    });
}

fn one_or_two(condition: &str) -> String {
    format!("{condition}\n#define N 2\n#else\n#define N 1\n#endif\n{K_OF_N}")
}

#[test]
fn a_header_that_a_macro_tests_for() {
    let source = one_or_two("#define HAS(x) __has_include(x)\n#if HAS(\"maybe.h\")");
    assert_rebuilt_after_writing(&Project::new("", &[("k.cu", &source)]), "maybe.h", "");
}

#[test]
#[ignore = "slow"]
fn a_header_that_is_skipped_as_a_repeat() {
    let source = one_or_two("#include \"a.h\"\n#include \"b.h\"\n#ifdef TWO");
    let files = [("k.cu", &source[..]), ("a.h", "#pragma once\n"), ("c.h", "#define TWO\n")];
    let project = Project::new("", &files);
    run(Command::new("cp").args(["-p", "a.h", "b.h"]).current_dir(&project.root));
    project.prepare();
    assert_rebuilt_after_writing(&project, "b.h", "#define TWO\n");

    let project = Project::new("", &files);
    symlink("a.h", project.path("b.h")).unwrap();
    project.prepare();
    assert_rebuilt(&project, || {
        run(Command::new("ln").args(["-sf", "c.h", "b.h"]).current_dir(&project.root));
        project.clone()
    });
}

#[test]
#[ignore = "slow"]
fn a_script_around_a_compiler_that_reads_a_variable() {
    let source = "#include <n.h>\nextern \"C\" __global__ void k(float *p) { *p = N / p[1]; }";
    let project = Project::new("", &[("k.cu", source), ("../one/n.h", "#define N 1"), ("../two/n.h", "#define N 2")]);
    let headers = |folder| format!("-isystem {}", project.beside(folder).display());
    let project = project
        .with("NVCC_CCBIN", project.script("bin/g++", "exec /usr/bin/g++ $FOR_HOST \"$@\""))
        .with("NVCC", project.script("bin/nvcc", "exec \"$REAL\" $FOR_NVCC \"$@\""))
        .with("FOR_HOST", headers("one"));
    assert_rebuilt(&project, || project.cleaned().with("FOR_HOST", headers("two")));
    assert_rebuilt(&project, || project.cleaned().with("FOR_NVCC", "--prec-div=false"));

    // This changes the host's code, and not its text.
    project.declare("static = true");
    let library = |project: Project| {
        (project.build().ran("compile the host code of").len(), std::fs::read(project.out.join("libk.a")).unwrap())
    };
    let [plain, same, instrumented] = ["", "", " -finstrument-functions"]
        .map(|more| library(project.cleaned().with("FOR_HOST", headers("one") + more)));
    assert_eq!([plain.0, same.0, instrumented.0], [1, 0, 1]);
    assert_has(&String::from_utf8_lossy(&instrumented.1), &["__cyg_profile_func_enter"]);
}

#[test]
#[ignore = "slow"]
fn an_edit_to_a_file_of_options_is_compiled() {
    let source = "extern \"C\" __global__ void k(float *p) { for (int i = 0; i < N; i++) p[i] /= p[i + 9]; }";
    for (flags, before, after) in [
        ("['--options-file', 'opts']", "-DN=1", "-DN=2\r\n"),
        ("'-Xcompiler=@opts'", "'-DN=(1, 2)'", "'-DN=(1, 3)'"),
        ("['-DN=4', '-Xptxas=--options-file,opts']", "-O3", "-O0"),
    ] {
        let project = Project::new(&format!("flags = {flags}"), &[("k.cu", source), ("opts", before)]);
        assert!(project.build().directives("rerun-if-changed").contains(&project.path("opts").to_str().unwrap()));
        project.prepare();
        assert_rebuilt_after_writing(&project, "opts", after);
    }
    let endless = Project::new("flags = '--options-file=opts'", &[("k.cu", K), ("opts", "-optf opts")]);
    endless.fails(&["name each other over 16 deep"]);
}

#[test]
#[ignore = "slow"]
fn an_edit_inside_a_raw_string() {
    let source = |line: &str| format!("__global__ void k(char *p) {{ *p = R\"(\n{line}\n)\"[*p]; }}");
    for (before, after) in [("# __a1", "# __a2"), ("__a1", " __a1")] {
        assert_rebuilt_after_writing(&Project::new("", &[("k.cu", &source(before))]), "k.cu", &source(after));
    }
}

#[test]
fn a_line_that_moves_while_the_front_end_records_lines() {
    let project = Project::new("flags = ['-Xcicc', '-generate-line-info']", &[("k.cu", K)]);
    assert_rebuilt_after_writing(&project, "k.cu", &format!("\n\n{K}"));
}

#[test]
fn a_file_that_the_assembler_includes() {
    let project = Project::new("static = true", &[]);
    let blob = project.path("blob");
    project.write("k.cu", format!("{K}#ifndef __CUDA_ARCH__\nasm(\".incbin \\\"{}\\\"\");\n#endif", blob.display()));
    for content in ["the first content", "the second content"] {
        project.write(&blob, content);
        project.build();
        assert_has(&String::from_utf8_lossy(&std::fs::read(project.out.join("libk.a")).unwrap()), &[content]);
    }
}

/// The quick scan expands no macro, so it takes the other branch than the compiler does.
#[test]
fn a_branch_that_only_a_full_run_of_the_preprocessor_takes() {
    let source = |value| {
        format!(
            "#define ON 1\n#pragma push_macro(\"ON\")\n#undef ON\n_Pragma(\"pop_macro(\\\"ON\\\")\")\n#ifdef ON\n#define N {value}\n#endif\n{K_OF_N}"
        )
    };
    assert_rebuilt_after_writing(&Project::new("", &[("k.cu", &source(1))]), "k.cu", &source(2));
}

#[test]
fn a_source_that_reads_the_clock() {
    let project = Project::new("", &[("k.cu", "__global__ void k(char *p) { *p = __TIME__[*p]; }")]);
    project.settle();
    project.build();
    let before = project.fatbin();
    project.settle();
    project.build();
    assert!(project.fatbin() != before);
}

/// The crate root cannot be watched as a whole while it holds the target folder.
#[test]
#[ignore = "slow"]
fn cargo_notices_a_new_header_beside_the_target_folder() {
    let main = "fn main() { println!(\"kernel {}\", cuda_rt::include_fatbin!(\"k\").kernels()[0].name()); }";
    let source = "#define HAS(x) __has_include(x)\n#include \"name.h\"
        #if HAS(<maybe.h>)\n#define NAME tested\n#endif\n__global__ void NAME() {}";
    let files = [
        ("src/main.rs", main),
        ("k.cu", source),
        ("v1/name.h", "#define NAME one"),
        ("v2/name.h", "#define NAME two"),
        ("target/CACHEDIR.TAG", ""),
    ];
    let bundle = "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'\ninclude = ['current', 'later']";
    let project = Project::package("awaiting", &format!("{}{bundle}", on_this_checkout()), &files);
    symlink("v1", project.path("current")).unwrap();
    let expect = |name: &str| {
        assert_has(&project.expect("run", true), &[&format!("kernel {name}")]);
        assert_has(&project.expect("build -v", true), &["Fresh awaiting"]);
    };
    expect("one");
    run(Command::new("ln").args(["-sfn", "v2", "current"]).current_dir(&project.root));
    expect("two");
    project.write("name.h", "#define NAME shadow");
    expect("shadow");
    project.write("later/maybe.h", "");
    expect("tested");

    let pasted = "#define TEXT(x) #x\n#define NAMED(x) TEXT(x.h)\n#define STEM pas ## ted
        #if __has_include(NAMED(STEM))\n__global__ void found() {}\n#else\n__global__ void missed() {}\n#endif";
    project.write("k.cu", pasted);
    assert_has(&project.expect("run", true), &["kernel missed"]);
    project.write("pasted.h", "");
    assert_has(&project.expect("run", true), &["kernel found"]);
}

#[test]
fn debug_information_for_the_host_does_not_defeat_the_cache() {
    let project = Project::new("flags = '-g'", &[("k.cu", K)]);
    project.build();
    assert_eq!(project.cleaned().build().work(), [""; 0]);
}
