//! When a prepared bundle is used.

use crate::K_OF_N;
use crate::project::Project;
use crate::tools::NVCC;
use cuda_tests::assert_has;
use std::path::Path;

/// A crate with a prepared bundle, on a machine with no toolkit.
fn prepared() -> (Project, Project) {
    let source = format!("#include <n.h>\n{K_OF_N}");
    let author = Project::new(
        "include = ['a', 'b']\narchs = '80;90'",
        &[("k.cu", &source), ("a/other.h", ""), ("b/n.h", "#define N 1\n")],
    );
    author.prepare();
    (author.without_toolkit(), author)
}

#[test]
fn it_equals_a_compiled_bundle_whatever_the_line_ends() {
    let (user, author) = prepared();
    let compiled = author.cleaned().with("CUDA_BUILD_PREPARE", format!("write::{}", author.beside("again").display()));
    compiled.build();
    for file in ["k.cu", "b/n.h", "Cargo.toml", author.configurations()[0].to_str().unwrap()] {
        user.write(
            file,
            format!("\u{feff}{}", std::fs::read_to_string(user.path(file)).unwrap().replace('\n', "\r\n")),
        );
    }
    let outcome = user.build();
    assert!(user.fatbin() == compiled.fatbin() && user.manifest() == compiled.manifest());
    assert!(outcome.directives("rerun-if-changed").contains(&user.path("b/n.h").to_str().unwrap()));
    assert_eq!(author.cleaned().with("CUDA_BUILD_CACHE", "off").build().steps, [].into());
    user.with("CUDA_BUILD_ARCHS", "90").build();
    user.with("NVCC_APPEND_FLAGS", "-allow-unsupported-compiler -arch=sm_75").build();
}

#[test]
#[ignore = "slow"]
fn any_change_is_named_or_compiled() {
    let (user, author) = prepared();
    user.with("CUDA_BUILD_ARCHS", "75").fails(&[
        "CUDA_BUILD_ARCHS asks for `75`",
        "built for `80;90`",
        "unset CUDA_BUILD_ARCHS",
    ]);
    user.with("NVCC_APPEND_FLAGS", "-G").fails(&["the options of k.cu", "\"-G\""]);
    let piece = std::fs::read_dir(user.path("cuda-prepared/pieces")).unwrap().next().unwrap().unwrap().path();
    let configuration = author.configurations().remove(0);
    let [piece, configuration] = [&piece, &configuration].map(|path| path.to_str().unwrap());
    for (file, text, part) in [
        ("b/n.h", "#define N 2\n", "b/n.h has changed"),
        ("a/n.h", "#define N 3\n", "a/n.h is new"),
        ("Cargo.toml", "[package.metadata.cuda.k]\nfile = 'k.cu'\ninclude = ['a', 'b']\narchs = '80'", "asks for `80`"),
        (
            "Cargo.toml",
            "[package.metadata.cuda.k]\nfile = 'k.cu'\ninclude = 'b'\narchs = '80;90'",
            "the options of k.cu",
        ),
        (piece, "version https://git-lfs", "not the file that the manifest describes"),
        (configuration, "{\"format\": 1, <<<<<<<", "the manifest is damaged"),
        (configuration, "{\"format\": 99}", "format 99"),
    ] {
        let before = std::fs::read(user.path(file));
        user.write(file, text);
        user.fails(&["the prepared bundle `k` cannot be used", part, "cargo fatbin prepare", "cannot find nvcc"]);
        assert!(!author.cleaned().with("CUDA_BUILD_CACHE", "off").build().steps.is_empty(), "{part}");
        before.map_or_else(|_| std::fs::remove_file(user.path(file)).unwrap(), |bytes| user.write(file, bytes));
        user.build();
    }
}

#[track_caller]
fn assert_outdated(project: &Project, why: &str) {
    let outcome = project.check_prepared();
    assert!(!outcome.succeeded, "{why}");
    assert_has(&outcome.text, &[why]);
}

#[test]
fn a_header_outside_the_crate_is_compared_however_it_is_reached() {
    let project = Project::new("", &[]);
    let [one, two, by_path, by_variable] =
        ["one/include", "two/include", "by-path", "by-variable"].map(|folder| project.beside(folder));
    let headers = [one.join("a.h"), two.join("b.h"), by_path.join("c.h"), by_variable.join("d.h")];
    headers.iter().for_each(|header| project.write(header, ""));
    project.write(
        "k.cu",
        format!("#include <a.h>\n#include <b.h>\n#include {:?}\n#include <d.h>\n{}", headers[2], crate::K),
    );
    project.declare(&format!("include = [{one:?}, {two:?}]"));
    let project = project.with("CPATH", &by_variable);
    project.prepare();
    for header in &headers {
        project.check_prepared().success();
        project.write(header, "// Edited.");
        assert_outdated(&project, &format!("{} has changed", header.file_name().unwrap().display()));
        project.write(header, "");
    }
    project.write(project.beside("other/d.h"), "// Another version.");
    assert_outdated(&project.with("CPATH", project.beside("other")), "other/d.h may be read in place of");
    // The crate's users do not have the author's machine.
    std::fs::remove_dir_all(by_variable).unwrap();
    project.check_prepared().success();
}

#[test]
fn the_toolkits_headers_are_not_compared_even_through_an_include_folder() {
    let toolkit = Path::new(NVCC).ancestors().nth(2).unwrap();
    let include = ["targets/x86_64-linux/include", "include"].map(|folder| toolkit.join(folder));
    let include = include.iter().find(|folder| folder.join("cuda_runtime.h").exists()).unwrap();
    let project =
        Project::new(&format!("include = {include:?}"), &[("k.cu", &format!("#include <cuda_fp16.h>\n{}", crate::K))]);
    project.prepare();
    project.check_prepared().success();
    let stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&project.configurations()[0]).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(stored["origin"]["files"].as_object().unwrap().keys()), ["k.cu"]);
}

#[test]
#[ignore = "slow"]
fn a_header_that_is_only_tested_for() {
    for test in [
        "#define HAS(x) __has_include(x)\n#if HAS(\"maybe.h\")",
        "#define CFG <maybe.h>\n#if __has_include(CFG)",
        "#define STR(x) #x\n#define NAME(a, b) STR(a##b.h)\n#if __has_include(NAME(may, be))",
    ] {
        let project =
            Project::new("include = 'inc'", &[("k.cu", &format!("{test}\n#endif\n{}", crate::K)), ("inc/other.h", "")]);
        project.prepare();
        project.check_prepared().success();
        project.write("inc/maybe.h", "");
        assert_outdated(&project, "inc/maybe.h");
        project.prepare();
        std::fs::remove_file(project.path("inc/maybe.h")).unwrap();
        assert_outdated(&project, "inc/maybe.h");
    }
}

#[test]
fn a_test_for_a_header_in_a_flag_or_by_its_path() {
    let project = Project::new("flags = '-DHAS(x)=__has_include(#x)'", &[]);
    let outside = project.beside("optional.h");
    project.write(
        "k.cu",
        format!("#define H(n) HAS(n.cu)\n#if H(tuning) || __has_include({outside:?})\n#endif\n{}", crate::K),
    );
    project.prepare();
    for header in [project.path("tuning.cu"), outside] {
        project.check_prepared().success();
        project.write(&header, "");
        assert_outdated(&project, header.file_name().unwrap().to_str().unwrap());
        std::fs::remove_file(header).unwrap();
    }
}
