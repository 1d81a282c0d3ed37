//! When a prepared bundle is used.

use crate::K_OF_N;
use crate::project::Project;
use crate::tools::run;
use std::process::Command;

/// A crate with a prepared bundle, on a machine with no toolkit.
fn prepared() -> (Project, Project) {
    let source = format!("#include <n.h>\n{K_OF_N}");
    let author = Project::new(
        "include = ['a', 'b']\narchs = '80;90'",
        &[("k.cu", &source), ("a/other.h", ""), ("b/n.h", "#define N 1\n")],
    );
    author.cleaned().with("CUDA_BUILD_PREPARE", format!("write::{}", author.path("cuda-prepared").display())).build();
    (author.without_toolkit(), author)
}

#[test]
fn it_equals_a_compiled_bundle_whatever_the_line_ends() {
    let (user, author) = prepared();
    let compiled = author.cleaned().with("CUDA_BUILD_PREPARE", format!("write::{}", author.beside("again").display()));
    compiled.build();
    for file in ["k.cu", "b/n.h", "Cargo.toml", "cuda-prepared/k.manifest.json"] {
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
}

#[test]
fn any_change_is_named_or_compiled() {
    let (user, author) = prepared();
    user.with("CUDA_BUILD_ARCHS", "75").fails(&[
        "CUDA_BUILD_ARCHS asks for `75`",
        "built for `80;90`",
        "unset CUDA_BUILD_ARCHS",
    ]);
    user.with("NVCC_APPEND_FLAGS", "-G").fails(&["the options of k.cu", "\"-G\""]);
    for (file, text, part) in [
        ("b/n.h", "#define N 2\n", "b/n.h has changed"),
        ("a/n.h", "#define N 3\n", "a/n.h is new"),
        ("Cargo.toml", "[package.metadata.cuda.k]\nfile = 'k.cu'\ninclude = ['a', 'b']\narchs = '80'", "asks for `80`"),
        (
            "Cargo.toml",
            "[package.metadata.cuda.k]\nfile = 'k.cu'\ninclude = 'b'\narchs = '80;90'",
            "the options of k.cu",
        ),
        ("cuda-prepared/k.fatbin", "version https://git-lfs", "not the file that the manifest describes"),
        ("cuda-prepared/k.manifest.json", "{\"format\": 1, <<<<<<<", "the manifest is damaged"),
        ("cuda-prepared/k.manifest.json", "{\"format\": 99}", "format 99"),
    ] {
        let before = std::fs::read(user.path(file));
        user.write(file, text);
        user.fails(&["the prepared bundle `k` cannot be used", part, "cargo fatbin prepare", "cannot find nvcc"]);
        assert!(!author.cleaned().with("CUDA_BUILD_CACHE", "off").build().steps.is_empty(), "{part}");
        before.map_or_else(|_| std::fs::remove_file(user.path(file)).unwrap(), |bytes| user.write(file, bytes));
        user.build();
    }
}

/// The fixture was written by the release that introduced its format. It is never regenerated.
#[test]
fn format_1_still_opens() {
    let project = Project::new("", &[]).without_toolkit();
    run(Command::new("cp")
        .arg("-rT")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1"))
        .arg(&project.root));
    std::fs::rename(project.path("Cargo.toml.txt"), project.path("Cargo.toml")).unwrap();
    project.build();
    let manifest = project.manifest();
    assert!(project.fatbin() == std::fs::read(project.path("cuda-prepared/k.fatbin")).unwrap());
    assert_eq!(project.handles(), ["hopper(*const [F16; 4])", "twice(*mut f32, ops::Params)"]);
    assert_eq!(format!("{:?}", manifest.kernels[0].info.archs()), "[sm_90]");
    assert_eq!((manifest.kernels[1].resources.len(), manifest.variables[0].ty.to_string().as_str()), (2, "[f32; 2]"));
    assert_eq!(
        Vec::from_iter(manifest.types.iter().map(|ty| (ty.path.join("::"), ty.size))),
        [("ops::Mode".into(), 1), ("ops::Params".into(), 16)]
    );
}
