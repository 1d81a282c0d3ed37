//! What using the crates costs in Cargo's time. Usage: `bench-cargo ROUNDS [build] [handles] [block]`. It needs cargo and nvcc, and no GPU.

use cuda_benches::{Samples, Usage, again, alternate, print_usage, read_usage, report, run, timed};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn main() {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [flag, folder] if flag == "--check" => print_usage(&mut cargo(Path::new(folder), "check")),
        [rounds, rows @ ..] => {
            let (rounds, scratch) = (rounds.parse().expect("a number of rounds"), tempfile::tempdir().unwrap());
            let has = |row: &str| rows.iter().any(|wanted| wanted == row);
            has("build").then(|| build_dependency(scratch.path(), rounds));
            has("handles").then(|| many_handles(scratch.path(), rounds));
            has("block").then(|| checked_block(scratch.path(), rounds));
        }
        _ => eprintln!("usage: bench-cargo ROUNDS [build] [handles] [block]"),
    }
}

fn cargo(folder: &Path, action: &str) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(folder).arg(action).env_remove("CARGO_TARGET_DIR").env("CUDA_BUILD_ARCHS", "90");
    command
}

fn package(folder: PathBuf, dependencies: &str, files: &[(&str, &str)]) -> PathBuf {
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!("[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]\n{dependencies}");
    for (name, text) in [("Cargo.toml", manifest.as_str()), ("src/lib.rs", "")].iter().chain(files) {
        fs::write(folder.join(name), text).unwrap();
    }
    run(&mut cargo(&folder, "fetch"));
    folder
}

fn cold(folder: &Path, action: &str) -> f64 {
    run(&mut cargo(folder, "clean"));
    // Cargo compiles only path dependencies incrementally, and users get ours from git or a registry.
    timed(|| drop(run(cargo(folder, action).env("CARGO_INCREMENTAL", "0")))).wall
}

/// A crate with `copies` of each of candle's bundles, under different names.
fn handles(folder: PathBuf, copies: usize) -> PathBuf {
    let (mut script, mut library) = (String::new(), String::new());
    for (name, copy) in candle_bundles::all().iter().flat_map(|bundle| (0..copies).map(|copy| (bundle.name(), copy))) {
        let file = format!("{}/{name}.cu", candle_bundles::SOURCES);
        script += &format!("base.clone().file({file:?}).compile(\"{name}{copy}\");\n");
        library += &format!("cuda_rt::include_fatbin!(pub mod {name}{copy});\n");
    }
    let base = r#"let mut base = cuda_build::Build::new(); base.archs("90").flag("--expt-relaxed-constexpr").flag("-std=c++17").flag("-O3");"#;
    let dependencies = format!(
        "[dependencies]\ncuda-rt = {{ package = \"cuda-bundle-rt\", path = '{ROOT}/cuda-rt' }}\n\
         [build-dependencies]\ncuda-build = {{ path = '{ROOT}/cuda-build' }}"
    );
    let folder = package(
        folder,
        &dependencies,
        &[("build.rs", &format!("fn main() {{ {base} {script} }}")), ("src/lib.rs", &library)],
    );
    (0..2).for_each(|_| drop(run(&mut cargo(&folder, "check"))));
    folder
}

/// What `cargo check` uses after touching the crate.
fn recheck(folder: &Path) -> Usage {
    fs::write(folder.join("src/lib.rs"), fs::read(folder.join("src/lib.rs")).unwrap()).unwrap();
    read_usage(&mut again(&["--check", folder.to_str().unwrap()]))
}

/// A crate that only checks an `extern` block, with and without cudarc.
fn checked_block(scratch: &Path, rounds: usize) {
    let script = format!(
        r#"fn main() {{ cuda_build::Build::new().file("{ROOT}/benches/kernels/add.cu").compile_static("add"); }}"#
    );
    let block = r#"#[cuda_rt::cuda_library("add")]
        unsafe extern "C" { pub fn launch_add(a: *const f32, b: *const f32, sum: *mut f32, n: i32, stream: usize); }"#;
    let crates = [false, true].map(|has_cudarc| {
        let dependencies = format!(
            "[dependencies]\ncuda-rt = {{ package = 'cuda-bundle-rt', path = '{ROOT}/cuda-rt', default-features = {has_cudarc} }}\n\
             [build-dependencies]\ncuda-build = {{ path = '{ROOT}/cuda-build' }}"
        );
        let folder = package(scratch.join(has_cudarc.to_string()), &dependencies, &[("build.rs", &script), ("src/lib.rs", block)]);
        // This fills the cache of compiled CUDA.
        run(&mut cargo(&folder, "check"));
        folder
    });
    let [without, with] = alternate(rounds, |side| cold(&crates[side], "build"));
    report("cold compile of a checked block, with no cudarc", "s", &without, ("the same with it", &with));
}

fn build_dependency(scratch: &Path, rounds: usize) {
    let at = |name: &str| scratch.join(name);

    let tools = [format!("cuda-build = {{ path = '{ROOT}/cuda-build' }}"), "cudaforge = \"0.1.6\"".to_owned()];
    let tools = tools
        .map(|tool| package(at(&tool[..9]), &format!("[build-dependencies]\n{tool}"), &[("build.rs", "fn main() {}")]));
    let [ours, cudaforge] = alternate(rounds, |side| cold(&tools[side], "build"));
    report("cold compile of cuda-build", "s", &ours, ("cudaforge", &cudaforge));
}

fn many_handles(scratch: &Path, rounds: usize) {
    let at = |name: &str| scratch.join(name);

    let features = r#"["std", "driver", "fallback-dynamic-loading", "cuda-12000"]"#;
    let cudarc = package(
        at("cudarc"),
        &format!("[dependencies]\ncudarc = {{ version = \"0.19\", default-features = false, features = {features} }}"),
        &[],
    );
    let (crates, mut memory) =
        ([handles(at("once"), 1), handles(at("tenfold"), 10)], [Samples::default(), Samples::default()]);
    let [once, tenfold, cudarc] = alternate(rounds, |side| match crates.get(side).map(|folder| recheck(folder)) {
        Some(usage) => {
            memory[side].0.push(usage.peak_mib);
            usage.wall
        }
        None => cold(&cudarc, "check"),
    });
    report("check of 755 handles", "s", &once, ("a cold check of cudarc", &cudarc));
    report("check of 7,550 handles", "s", &tenfold, ("755", &once));
    report("check of 7,550 handles", "MiB", &memory[1], ("755", &memory[0]));
}
