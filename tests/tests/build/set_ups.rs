//! Machines on which plain nvcc builds, or would but for their glibc.

use crate::K;
use crate::project::Project;
use crate::tools::{NVCC, PROGRAMS, instructions};
use cuda_tests::assert_has;
use std::path::{Path, PathBuf};

#[test]
#[ignore = "slow"]
fn a_glibc_that_is_newer_than_the_toolkit() {
    let math = "#include_next <math.h>\n#if defined __USE_GNU && !defined NEWER_GLIBC\n#define NEWER_GLIBC
        extern \"C\" { extern double rsqrt (double __x) noexcept (true); extern float rsqrtf (float __x) noexcept (true); }
        #endif";
    let features = "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 42\n";
    let source = "extern \"C\" __global__ void k(float *p, double *q) { *p = rsqrtf(*p); *q = rsqrt(*q); }";
    let older = Project::new("", &[("k.cu", source), ("../glibc/math.h", math), ("../glibc/features.h", features)]);
    older.build();
    let newer = older.cleaned().with("CPLUS_INCLUDE_PATH", older.beside("glibc"));
    let is_needed = *crate::tools::RELEASE < "13.5".parse().unwrap();
    let warnings = newer.build().warnings();
    assert_eq!(warnings.contains("older than this glibc") && warnings.lines().count() == 1, is_needed, "{warnings}");
    assert_eq!(instructions(&newer.fatbin_path()), instructions(&older.fatbin_path()));
    newer.declare("static = true");
    assert_eq!(newer.build().warnings(), warnings);
}

/// The toolkit's folder that has this file.
fn toolkit_folder_with(file: &str) -> PathBuf {
    let root = Path::new(NVCC).ancestors().nth(2).unwrap();
    let folders = ["targets/x86_64-linux/include", "targets/x86_64-linux/lib", "include", "lib64", "lib"];
    folders.map(|folder| root.join(folder)).into_iter().find(|folder| folder.join(file).exists()).unwrap()
}

#[test]
#[ignore = "slow"]
fn nvcc_and_the_runtime_under_separate_prefixes() {
    // This nvcc's compiler is not told of the toolkit's headers, and its prefix has no libraries.
    let project = Project::new("static = true", &[("k.cu", K)]);
    let headers = project.beside("runtime/headers");
    std::fs::create_dir_all(project.beside("runtime/libraries")).unwrap();
    crate::tools::run(
        std::process::Command::new("cp").arg("-rL").arg(toolkit_folder_with("cuda_runtime.h")).arg(&headers),
    );
    let runtime = project.beside("runtime/libraries/libcudart_static.a");
    std::os::unix::fs::symlink(toolkit_folder_with("libcudart_static.a").join("libcudart_static.a"), &runtime).unwrap();
    let hide = "toolkit=${REAL%/bin/nvcc}; exec /usr/bin/g++ \"${@/$toolkit//nowhere}\"";
    let tools = format!("{}:{}", Path::new(NVCC).parent().unwrap().display(), *PROGRAMS);
    let project = project.before_nvcc("").with("NVCC_CCBIN", project.script("bin/g++", hide)).with("PATH", tools);
    project.fails(&["cannot find a header", "CPATH", "cuda_runtime.h"]);

    let by_flag = project.with("NVCC_APPEND_FLAGS", format!("-I{}", headers.display()));
    by_flag.fails(&["has no libcudart_static.a", "LIBRARY_PATH"]);
    for project in [by_flag, project.with("CPATH", "../runtime/headers")] {
        let outcome = project.with("LIBRARY_PATH", runtime.parent().unwrap()).build();
        assert_has(&outcome.directives("rustc-link-search").join(" "), &["runtime/libraries"]);
    }
}

#[test]
fn a_compiler_keeps_the_arguments_that_it_came_with() {
    let source = format!("static_assert(SDK == (1, 2) && FIRST, \"\");\n{K}");
    let project = Project::new("", &[("k.cu", &source), ("first.h", "#define FIRST 1")]);
    let cross = project.with("TARGET", "aarch64-unknown-linux-gnu");
    for (project, variable) in [(&project, "CXX"), (&project, "NVCC_CCBIN"), (&cross, "CXX_aarch64_unknown_linux_gnu")]
    {
        project.with(variable, "g++ -DSDK=(1,2) -include first.h").build();
    }
}

#[test]
fn plain_gcc_stands_in_for_a_compiler_that_nvcc_refuses() {
    let project = Project::new("", &[("k.cu", K)]);
    let too_new = project.script("too-new/c++", "exec /usr/bin/g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    let programs = project.beside("programs");
    let copy = "cp -r \"$0\" \"$1\" && rm -f \"$1\"/g++-*";
    crate::tools::run(std::process::Command::new("sh").args(["-c", copy, &PROGRAMS]).arg(&programs));
    let project = project.with("CXX", &too_new).with("PATH", programs);
    for project in [&project, &project.cleaned()] {
        assert_has(&project.build().warnings(), &["programs/g++ is the host compiler", "too-new/c++ (from CXX)"]);
    }
}

#[test]
fn a_compiler_that_cannot_map_file_names() {
    let project = Project::new("", &[("k.cu", K)]);
    let old = "[[ $* == *-fmacro-prefix-map* ]] && echo 'g++: error: unrecognized command line option' >&2 && exit 1
        exec /usr/bin/g++ \"$@\"";
    project.with("NVCC_CCBIN", project.script("bin/g++", old)).build();
    assert_eq!(project.handles(), ["k(*mut i32)"]);
}

#[test]
fn the_setting_for_nvcc_may_be_a_command() {
    let project = Project::new("", &[("k.cu", crate::K_OF_N)]);
    project.with("NVCC", format!("ccache {NVCC} -DN=1")).build();
    let wrapper = project.script("wrapper", "touch \"$CRATE/../$1\"; shift; exec \"$@\"");
    project.with("NVCC", format!("{} wrapped {NVCC} -DN=2", wrapper.display())).build();
    assert!(project.beside("wrapped").exists());
    assert_has(&project.ptx(), &[", 2;"]);
}

#[test]
fn a_folder_that_is_meant_for_another_tool_may_lack_nvcc() {
    let project = Project::new("", &[("k.cu", K)]).without_nvcc_in_sight();
    let project = project.with("PATH", format!("{}:{}", Path::new(NVCC).parent().unwrap().display(), *PROGRAMS));
    for (variable, folder) in [("CUDA_TOOLKIT_PATH", Path::new("/nowhere")), ("CUDA_HOME", &project.root)] {
        assert_has(&project.with(variable, folder).build().warnings(), &[variable, "looked for elsewhere"]);
    }
}
