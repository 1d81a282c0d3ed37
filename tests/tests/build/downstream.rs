//! Crates outside this checkout, built by Cargo.

use crate::cargo::{ROOT, dependencies, on_this_checkout, target};
use crate::project::Project;
use crate::tools::{images, run};
use crate::{K, K_OF_N, driver};
use cuda_tests::assert_has;
use std::process::Command;

const SAXPY: [(&str, &str); 3] = [
    ("build.rs", include_str!("../../../examples/saxpy/build.rs")),
    ("kernels/math.cu", include_str!("../../../examples/saxpy/kernels/math.cu")),
    ("src/main.rs", include_str!("../../../examples/saxpy/src/main.rs")),
];
const PACKAGES: [&str; 4] = ["cuda-image", "cuda-build", "cuda-macros", "cuda-bundle-rt"];
const BUNDLE: &str = "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'\n";

fn runs_saxpy(project: &Project) {
    let output = driver::missing(project).with("CUDA_BUILD_ARCHS", "90").expect("run", true);
    assert_has(&output, &["void saxpy(size_t n, float a, const float *x, float *y)", "There is no GPU to launch on"]);
}

#[test]
#[ignore = "slow"]
fn from_a_git_url() {
    let repository = tempfile::tempdir().unwrap();
    let script =
        "git init -q && cd \"$0\" && git ls-files -zco --exclude-standard | xargs -0 cp --parents -t \"$OLDPWD\" &&
        cd \"$OLDPWD\" && git add . && git -c user.name=test -c user.email=test@localhost commit -qm snapshot";
    run(Command::new("sh").args(["-c", script, ROOT]).current_dir(&repository));
    let version = include_str!("../../../README.md").split_once("version = \"").unwrap().1.split_once('"').unwrap().0;
    let source = format!("version = '{version}', git = 'file://{}'", repository.path().display());
    let project = Project::package("from-git", &dependencies(&source, &source), &SAXPY);
    runs_saxpy(&project);
    let manifest = std::fs::read_to_string(project.path("Cargo.toml")).unwrap();
    project.write("Cargo.toml", manifest.replace("[package]", "[package]\nversion = '1.0.0'"));
    project.expect("package --no-verify --exclude-lockfile", true);
}

#[test]
#[ignore = "slow"]
fn from_the_packages() {
    let folder = tempfile::tempdir().unwrap();
    let mut package = Command::new(env!("CARGO"));
    package.current_dir(ROOT).args(["package", "--allow-dirty", "--no-verify", "--target-dir"]).arg(folder.path());
    run(package.args(PACKAGES.map(|name| format!("--package={name}"))));
    run(Command::new("sh").args(["-c", "for file in package/*.crate; do tar xf $file; done"]).current_dir(&folder));

    let unpacked = |name: &str| {
        std::fs::read_dir(&folder)
            .unwrap()
            .flatten()
            .find(|e| e.file_name().to_string_lossy().starts_with(name))
            .unwrap()
            .path()
    };
    let patches: String =
        PACKAGES.map(|name| format!("{name} = {{ path = '{}' }}\n", unpacked(name).display())).concat();
    assert!(PACKAGES.iter().all(|name| {
        ["README.md", "LICENSE-MIT", "LICENSE-APACHE"].iter().all(|file| unpacked(name).join(file).exists())
    }));
    let manifest = format!("{}[patch.crates-io]\n{patches}", dependencies("version = '0'", "version = '0'"));
    runs_saxpy(&Project::package("from-packages", &manifest, &SAXPY));
}

#[test]
fn cargo_rebuilds_exactly_when_it_must() {
    let main = "fn main() { println!(\"{:?}\", cuda_rt::include_fatbin!(\"k\").kernels().iter().map(|k| k.name()).collect::<Vec<_>>()); }";
    let files = [
        ("src/main.rs", main),
        ("k.cu", "#include <n.h>\n__global__ void NAME() {}"),
        ("b/n.h", "#define NAME one"),
        ("a/other.h", ""),
    ];
    let project = Project::package("rebuilt", &format!("{}{BUNDLE}include = ['a', 'b']", on_this_checkout()), &files);

    // No silent stub: the error is Cargo's kind, and the next build with a toolkit works.
    let error = project.with_only_rust().expect("run", false);
    assert_has(&error, &["error: rebuilt@0.0.0: cannot find nvcc"]);
    assert!(!error.contains("rerun-if"), "{error}");
    assert_has(&project.expect("run", true), &["[\"one\"]"]);
    assert_has(&project.expect("build -v", true), &["Fresh rebuilt"]);
    for (header, name) in [("b/n.h", "two"), ("a/n.h", "three")] {
        project.write(header, format!("#define NAME {name}"));
        assert_has(&project.expect("run", true), &[&format!("[\"{name}\"]")]);
    }
    assert_has(&project.with("NVCC_APPEND_FLAGS", "-Dthree=four").expect("run", true), &["[\"four\"]"]);
}

#[test]
#[ignore = "slow"]
fn the_bytes_are_in_the_executable_once() {
    let library = "//! Library.\n#![deny(warnings, missing_docs)]\n#![forbid(unsafe_code)]
        gpu::include_fatbin!(pub mod k);
        gpu::include_fatbin!(pub(crate) mod again = \"k\");
        /// Declared.
        ///
        /// ```
        /// assert_eq!(once::k::BUNDLE.kernels().len(), 2);
        /// ```
        #[gpu::cuda_kernel(bundle = \"k\", name = \"k\", crate = gpu)]
        pub fn declared(p: &mut [i32]);";
    let main = "fn main() {
        let bytes = |bundle: &gpu::Bundle| bundle.fatbin().unwrap().as_bytes().as_ptr();
        assert_eq!(bytes(once::k::BUNDLE), bytes(gpu::include_fatbin!(\"k\")));
        println!(\"{:?}\", once::declared::get(0).unwrap_err());
    }";
    let manifest = format!("{}{BUNDLE}", on_this_checkout().replace("cuda-rt =", "gpu ="));
    let source = format!("{K}__global__ void alike(int *p) {{}}");
    let project =
        Project::package("once", &manifest, &[("src/lib.rs", library), ("src/main.rs", main), ("k.cu", &source)]);
    // cudarc must not ask the toolkit for its release, since it panics on one that it does not know.
    project.script("bin/nvcc", "echo 'Cuda compilation tools, release 13.99, V13.99.0'");
    let project =
        driver::missing(&project).with("PATH", format!("{}:{}", project.beside("bin").display(), env!("PATH")));
    project.expect("test", true);
    project.expect("clippy -- -Dwarnings -Wclippy::pedantic -Aclippy::missing_panics_doc", true);
    let aborting = "run --config=profile.dev.panic='abort' --config=profile.dev.lto='fat'";
    assert_has(&project.expect(aborting, true), &["there is no NVIDIA driver"]);

    let executable = target().join("debug/once");
    assert_eq!(images(&executable), ["sm_80.cubin", "sm_80.ptx"]);
    assert_has(&run(project.command(env!("CARGO_BIN_EXE_fatbin")).arg("inspect").arg(executable)), &["void k(int *p)"]);
}

#[test]
#[ignore = "slow"]
fn the_docs_say_where_a_kernel_exists_and_what_it_uses() {
    let source = format!(
        "{K}#if __CUDA_ARCH__ >= 900\n__global__ void hopper(int *p) {{ __shared__ int s[9]; s[*p] = 1; *p = s[p[1]]; }}\n#endif
        __global__ void alone(float x) {{}}"
    );
    let files = [("src/lib.rs", "cuda_rt::include_fatbin!(pub mod k);"), ("k.cu", &source)];
    let project =
        Project::package("documented", &format!("{}{}", on_this_checkout(), BUNDLE.replace("80", "80;90")), &files);
    project.with("RUSTDOCFLAGS", "-Dwarnings").expect("doc --no-deps", true);
    let page = std::fs::read_to_string(target().join("doc/documented/k/struct.hopper.html")).unwrap();
    assert_has(
        &page,
        &[
            "__global__ void hopper(int *p)",
            "It exists only for <code>sm_90</code>",
            "Registers",
            ">36</td>",
            "p: impl Arg&lt;MutPtr&lt;",
        ],
    );
    assert!(target().join("doc/documented/k/struct.alone.html").exists());
}

#[test]
#[ignore = "slow"]
fn docs_rs_needs_no_toolkit_and_embeds_nothing_silently() {
    let library =
        "cuda_rt::include_fatbin!(pub mod k);\n#[cuda_rt::cuda_kernel(bundle = \"k\")]\npub fn k2(p: &mut [i32]);";
    let main = "fn main() { println!(\"{}\", absent::k2::get(0).unwrap_err()); }";
    let project = Project::package(
        "absent",
        &format!("{}{BUNDLE}", on_this_checkout()),
        &[("src/lib.rs", library), ("src/main.rs", main), ("k.cu", K)],
    );
    let project = driver::fake(&project).with("FAKE_GPUS", "80").with_only_rust().with("DOCS_RS", "1");
    assert_has(&project.expect("doc --no-deps", true), &["the bundle `k` is empty", "cargo fatbin prepare"]);
    assert!(target().join("doc/absent/struct.k2.html").exists());
    assert_has(&project.expect("run", true), &["the bundle `k` has no code", "DOCS_RS"]);
    project.without("DOCS_RS").expect("check", false);
}

#[test]
#[ignore = "slow"]
fn a_prepared_crate_builds_without_a_toolkit() {
    let main = "cuda_rt::include_fatbin!(mod k);\nfn main() { let _ = k::k::get(0); println!(\"{:?}\", k::BUNDLE.fatbin().unwrap()); }";
    let files = [("src/main.rs", main), ("k.cu", &format!("#include \"n.h\"\n{K_OF_N}")[..]), ("n.h", "#define N 1\n")];
    let author = Project::package("shipped", &format!("{}{BUNDLE}", on_this_checkout()), &files);
    let fatbin = |project: &Project, args: &[&str]| project.fatbin_command(&[&["prepare"], args].concat());
    let user = author.with_only_rust();
    assert_has(&fatbin(&user, &["--check"]).text, &["the bundle `k` is not prepared"]);
    author.write("cuda-prepared/old.manifest.json", "");
    author.write("cuda-prepared/notes.txt", "");
    const LFS_RULE: &str = "pieces/* filter=lfs diff=lfs merge=lfs -text\n";
    author.write("cuda-prepared/.gitattributes", LFS_RULE);
    assert_has(&fatbin(&author.with("CUDA_BUILD_ARCHS", "90"), &[]).success().text, &["Prepared in", ": k"]);
    // That bundle may belong to a feature that is off.
    assert!(author.path("cuda-prepared/old.manifest.json").exists());
    let attributes = std::fs::read_to_string(author.path("cuda-prepared/.gitattributes")).unwrap();
    assert_has(&attributes, &[LFS_RULE]);
    fatbin(&author, &["--prune"]).success();
    assert!(
        !author.path("cuda-prepared/old.manifest.json").exists() && author.path("cuda-prepared/notes.txt").exists()
    );
    assert_has(&fatbin(&user, &["--check", "--json"]).success().text, &["\"bundles\""]);
    assert_has(&user.expect("run", true), &["sm_80 cubin"]);

    author.write("n.h", "#define N 2\n");
    assert_has(&user.expect("run", false), &["n.h has changed", "cargo fatbin prepare", "cannot find nvcc"]);
    let check = fatbin(&author, &["--check"]);
    assert!(!check.succeeded);
    assert_has(&check.text, &["n.h has changed"]);
    author.expect("run", true);
}

#[test]
fn the_manual_quotes_the_adapters_that_are_tested() {
    let adapters =
        [include_str!("../../adapters/src/old_cudarc.rs"), include_str!("../../adapters/src/nvidia_core.rs")];
    assert_has(include_str!("../../../docs/runtimes.md"), &adapters);
}

/// A library on these dependencies, for which the patches stand in for a registry that does not have our packages.
fn library(name: &str, manifest: &str, files: &[(&str, &str)]) -> Project {
    let packages = [("cuda-bundle-rt", "cuda-rt"), ("cuda-build", "cuda-build")];
    let patches = packages.map(|(name, folder)| format!("{name} = {{ path = '{ROOT}/{folder}' }}\n")).concat();
    let project = Project::package(name, manifest, files);
    project.write("../.cargo/config.toml", format!("[patch.crates-io]\n{patches}"));
    project
}

#[test]
#[ignore = "slow"]
fn a_library_on_cudarc_that_follows_the_manual_works_by_itself() {
    let manual = include_str!("../../../docs/configuration.md");
    let recipe = manual.split_once("# A library on cudarc\n").unwrap().1.split("```").next().unwrap();
    let manifest = format!("{}[build-dependencies]\ncuda-build = '0'\n{BUNDLE}", recipe.replace(", git = \"URL\"", ""));
    let source = "cuda_rt::include_fatbin!(pub mod k);\npub use cuda_rt::context;";
    let project = library("on-cudarc", &manifest, &[("src/lib.rs", source), ("k.cu", K)]);
    // This is what docs.rs makes of the recipe's metadata.
    assert_has(recipe, &["[package.metadata.docs.rs]\nfeatures = [\"cuda-12000\"]"]);
    for command in ["check", "doc --no-deps", "package --allow-dirty"] {
        project.expect(&format!("{command} --features cuda-12000"), true);
    }
    project.expect("test", true);
}

#[test]
#[ignore = "slow"]
fn a_library_with_no_cudarc_needs_no_settings_and_is_told_what_it_lacks() {
    let source = r#"
        cuda_rt::include_fatbin!(pub mod k);
        cuda_rt::include_library!(pub mod ops);
        #[cuda_rt::cuda_kernel(bundle = "k", name = "fill_{T}", each(T = [i32]), unsafe(elements = 1, requires(p.len() > 0)))]
        pub fn fill<T>(p: &mut [T], at: k::At);
        #[cuda_rt::cuda_library("ops")]
        unsafe extern "C" { pub fn launch(stream: *mut std::ffi::c_void); }

        pub unsafe fn both(stream: cuda_rt::RawStream) -> cuda_rt::Result<()> {
            let config = cuda_rt::LaunchConfig::elements(1);
            unsafe { fill::<i32>::get(0)?.launch(&stream, config, cuda_rt::MutPtr::null(), Default::default())? };
            unsafe { ops::raw::launch(stream.handle().cast()); ops::launch(&stream) }
        }"#;
    let files = [
        ("src/lib.rs", source),
        ("k.cu", "struct At { int index; };\nextern \"C\" __global__ void fill_i32(int *p, At at) {}"),
        ("ops.cu", "extern \"C\" void launch(cudaStream_t stream) {}"),
    ];
    let ops = "[package.metadata.cuda.ops]\nfile = 'ops.cu'\narchs = '80'\nstatic = true";
    let manifest = format!("{}{BUNDLE}{ops}", dependencies("version = '0', default-features = false", "version = '0'"));
    let project = library("alone", &manifest, &files);
    for command in ["check", "doc --no-deps", "package --allow-dirty", "check --features cuda-rt/cuda-12000"] {
        project.expect(command, true);
    }
    assert!(!project.expect("tree", true).contains("cudarc"));

    let mistakes =
        "pub fn start() { cuda_rt::context(0); }\npub fn call(stream: &String) { unsafe { ops::launch(stream) }; }";
    project.write("src/lib.rs", format!("{source}\n{mistakes}"));
    assert_has(&project.expect("check", false), &["gated behind the `cudarc` feature", "need the feature `cudarc`"]);
}
