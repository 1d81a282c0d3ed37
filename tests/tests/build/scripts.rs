//! How a build script chooses its files, macros and architectures.

use crate::project::Project;
use crate::tools::{RELEASE, instructions};
use crate::{K, K_OF_N, driver};
use cuda_tests::assert_has;
use serde_json::Value;
use std::path::Path;

fn kernel(name: &str) -> String {
    K.replace(" k(", &format!(" {name}("))
}

fn resolve(project: &Project, default_archs: &[&str]) -> Value {
    let mut command = project.command(env!("CARGO_BIN_EXE_resolve"));
    let outcome = project.outcome(command.env("OUT_DIR", &project.out).args(default_archs)).success();
    serde_json::from_str(outcome.text.lines().find(|line| line.starts_with('{')).unwrap()).unwrap()
}

#[test]
fn patterns_choose_the_files() {
    let files = ["src/a", "src/deep/b", "src/deep/no_c", "src/old/d", "src/no_e"];
    let keys = "glob = 'src/**/*.cu'\nexclude = ['no_*.cu', 'src\\old']\nsources = [{ file = 'src/no_e.cu' }]";
    let project = Project::new(&format!("{keys}\narchs = '80-real'"), &[("src/target/CACHEDIR.TAG", "")]);
    for file in files {
        project.write(format!("{file}.cu"), kernel(file.rsplit('/').next().unwrap()));
    }
    project.write("src/target/unit.cu", "#error scratch");
    project.write("src/folder.cu/empty", "");
    std::fs::create_dir(&project.out).unwrap();
    let outcome = project.build();
    assert_eq!(project.handles(), ["a(*mut i32)", "b(*mut i32)", "no_e(*mut i32)"]);
    // `src` holds a target folder, so Cargo cannot be told to watch it.
    assert!(outcome.directives("rerun-if-changed").iter().any(|path| path.ends_with("cuda-always-rerun")));

    for (keys, parts) in [
        ("glob = 'src/*.cuh'", &["`src/*.cuh` matches no file"][..]),
        ("glob = 'src/a**.cu'", &["`src/a**.cu` is not a pattern"]),
        ("glob = 'src/*.cu'\nexclude = 'src'", &["nothing to compile", "`exclude`"]),
    ] {
        project.declare(&format!("files = []\n{keys}"));
        project.fails(parts);
    }
}

#[test]
#[ignore = "slow"]
fn a_macro_for_some_architectures() {
    let keys =
        "archs = '75-real;80-real;90a'\ndefine = { N = 1 }\ndefine-for = { '..80' = { N = 2 }, 90a = { N = '1 + 2' } }";
    let project = Project::new(keys, &[("k.cu", K_OF_N)]);
    project.build();
    for (arch, n) in [("75", 2), ("80", 1), ("90a", 3)] {
        project.nvcc(&format!("-fatbin -gencode=arch=compute_{arch},code=sm_{arch} -DN={n} k.cu -o stock.fatbin"));
        let ours = project.out.join(format!("k.sm_{arch}.fatbin"));
        assert_eq!(instructions(&ours), instructions(&project.path("stock.fatbin")), "{arch}");
    }

    project.prepare();
    project.declare(&keys.replace("..80", "..=80"));
    project.without_toolkit().fails(&["-DN=2 for ..80", "-DN=2 for ..=80"]);
    project.declare("define-for = { '<80' = { N = 2 } }");
    project.fails(&["the archs of the macro `N`", "a range like"]);

    project.declare("define-for = { 80 = { N = 2 } }\nsources = [{ file = 'k.cu', define = { N = 77 } }]");
    project.build();
    assert_has(&project.ptx(), &[" 77;"]);
}

#[test]
fn one_file_twice_with_disjoint_architectures() {
    let twice = |first: &str| {
        format!(
            "archs = '80-real;90-real'\neach = true\nsources = [{{ file = 'k.cu', archs = '{first}', define = {{ N = 1 }} }}, \
             {{ file = './k.cu', archs = '90..', flags = '-DN=2' }}]"
        )
    };
    let project = Project::new(&twice("..90"), &[("k.cu", K_OF_N)]);
    assert_eq!(project.build().warnings(), "");
    for (arch, n) in [("80", 1), ("90", 2)] {
        project.nvcc(&format!("-fatbin -gencode=arch=compute_{arch},code=sm_{arch} -DN={n} k.cu -o stock.fatbin"));
        let ours = project.out.join(format!("k.sm_{arch}.fatbin"));
        assert_eq!(instructions(&ours), instructions(&project.path("stock.fatbin")), "{arch}");
    }
    assert_eq!(format!("{:?}", project.manifest().kernels[0].info.archs()), "[sm_80, sm_90]");

    project.prepare();
    project.declare(&twice("..90").replace("N = 1", "N = 3"));
    project.without_toolkit().fails(&["the options of k.cu for ..90"]);
    project.declare(&twice("..90").replace("'-DN=2'", "'-rdc=true'"));
    project.fails(&["k.cu is given both with and without -rdc=true"]);
    project.declare(&twice("..=90"));
    project.fails(&["is given for `..=90` and for `90..`, which overlap"]);
}

#[test]
#[ignore = "slow"]
fn a_source_outlasts_a_later_file_and_no_name_is_built_twice() {
    let script = r#"use cuda_build::{Build, Product, Source, try_compile_all};
        fn main() {
            let mut build = Build::new();
            build.archs("80").source(Source::new("k.cu").define("N", "77")).files(["k.cu"]);
            build.compile("k");
            let products = [Product::bundle(&build, "twice"), Product::bundle(&build, "twice")];
            println!("cargo::warning={}", try_compile_all(products).unwrap_err());
            build.compile_static("l");
            println!("cargo::warning={}", build.try_compile_static("l").unwrap_err());
        }"#;
    let files = [("build.rs", script), ("k.cu", K_OF_N), ("src/lib.rs", "")];
    let project = Project::package("names-once", &crate::cargo::on_this_checkout(), &files);
    assert_has(&project.expect("check", true), &["name `twice` is used twice", "name `l` is used twice"]);
}

#[test]
fn the_crates_default_holds_where_nothing_else_chooses() {
    let project = driver::fake(&Project::new("# no archs\ndefault-archs = 'Native'", &[("k.cu", K)]));
    let archs = |project: &Project| resolve(project, &["Native"])["archs"].clone();
    assert_eq!(archs(&project.with("FAKE_GPUS", "89 86")), "sm_86 sm_89");
    assert_eq!(archs(&project.with("FAKE_GPUS", "89").with("CUDA_COMPUTE_CAP", "90")), "sm_90 sm_90a");
    assert_eq!(archs(&project.with("FAKE_GPUS", "89").with("CUDA_BUILD_ARCHS", "80")), "sm_80");
    let default = resolve(&project, &[])["archs"].clone();
    assert!(default.as_str().unwrap().starts_with("sm_75 sm_80 sm_90"), "{default}");
    assert_eq!(archs(&driver::missing(&project)), default);
    assert_eq!(archs(&project.with("FAKE_GPUS", "89").with("TARGET", "aarch64-unknown-linux-gnu")), default);

    // The API is that of a machine with no GPU.
    project.write("k.cu", format!("{K}#if __CUDA_ARCH__ >= 900\n{}#endif", kernel("newer")));
    project.with("FAKE_GPUS", "86").build();
    assert_eq!((project.images().as_str(), project.handles().len()), ("sm_86 cubin, compute_86 PTX", 2));
    project.declare("default-archs = '90'");
    project.build();
    assert_eq!(project.images(), "sm_80 cubin, compute_80 PTX");
}

#[test]
fn resolve_tells_of_the_toolkit_or_else_of_what_is_prepared() {
    let keys = "# no archs\ndefault-archs = 'native;80'\nsources = [{ file = 'k.cu', archs = '80' }]";
    let project = driver::fake(&Project::new(keys, &[("k.cu", K)])).with("FAKE_GPUS", "89");
    let toolkit = resolve(&project, &[])["toolkit"].clone();
    let path = |value: &Value| Path::new(value.as_str().unwrap()).to_owned();
    assert_eq!(toolkit["version"], RELEASE.to_string());
    assert!(path(&toolkit["nvcc"]).is_file() && path(&toolkit["include_folders"][0]).join("cuda_runtime.h").is_file());
    assert!(path(&toolkit["library_folder"]).join("libcudart_static.a").is_file());

    let user = project.without_toolkit();
    let refused = user.outcome(user.command(env!("CARGO_BIN_EXE_resolve")).env("OUT_DIR", &user.out));
    assert!(!refused.succeeded && refused.text.contains("cannot find nvcc"), "{}", refused.text);
    assert_eq!(resolve(&user.with("DOCS_RS", "1"), &["80;90"])["archs"], "sm_80 sm_90");

    // What is prepared is for every GPU, and not for the author's.
    project.prepare();
    let without_gpu = resolve(&driver::missing(&project), &["native;80"])["archs"].clone();
    assert_eq!(resolve(&user, &["native;80"]), serde_json::json!({ "archs": without_gpu, "toolkit": null }));
    assert_eq!(user.build().steps, [].into());
    assert_eq!(resolve(&project, &["native;80"])["archs"], "sm_80 sm_89");
    assert_eq!(project.build().steps, [].into());
}

#[test]
fn bundles_and_libraries_share_one_pool_of_jobs() {
    let keys = "file = 'k.cu'\narchs = '80'\n[package.metadata.cuda.ops]\nfile = 'ops.cu'\narchs = '80'\nstatic = true";
    let project = Project::new(keys, &[("k.cu", K), ("ops.cu", "extern \"C\" int one() { return 1; }")]);
    // The bundle's ptxas ends only once the library's host code has been started on.
    let project = project.with("NUM_JOBS", "4").before_nvcc(
        "[[ $* == *'-cuda '* ]] && touch \"$CRATE/../host\"
        if [[ $* == *-cubin* ]]; then
            for _ in {1..300}; do [[ -e $CRATE/../host ]] && break; sleep 0.1; done
            [[ -e $CRATE/../host ]] || exit 1
        fi",
    );
    project.build();
    assert_eq!((project.handles().len(), project.library("ops").functions.len()), (1, 1));
}
