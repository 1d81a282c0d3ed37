//! `cargo fatbin inspect`, `extract`, `doctor` and `cache`.

use crate::project::Project;
use crate::tools::{cuobjdump, images, pip, run};
use crate::{K, driver};
use cuda_tests::assert_has;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

fn fatbin(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fatbin"));
    command.arg("fatbin").args(args);
    command
}

fn corpus(name: &str) -> PathBuf {
    Path::new(crate::cargo::ROOT).join("cuda-image/tests/corpus").join(name)
}

/// Asserts that both tools find the same images, and the same registers for each kernel in each.
fn agrees_with_cuobjdump(file: &Path) {
    let report: Value = serde_json::from_str(&run(fatbin(&["inspect", "--json"]).arg(file))).unwrap();
    let all = |key: &str| {
        Vec::from_iter(
            report["fatbins"].as_array().unwrap().iter().flat_map(|fatbin| fatbin[key].as_array().unwrap().clone()),
        )
    };
    let name = |entry: &Value| {
        format!(
            "{}.{}",
            entry["arch"].as_str().unwrap().replace('f', ""),
            entry["kind"].as_str().unwrap().to_lowercase()
        )
    };
    let mut ours: Vec<_> = all("entries").iter().map(name).filter(|name| !name.ends_with("lto-ir")).collect();
    let mut theirs = Vec::from_iter(images(file).iter().map(|image| image.replace("f.", ".")));
    [&mut ours, &mut theirs].into_iter().for_each(|list| list.sort());
    assert_eq!(ours, theirs, "{}", file.display());

    let mut ours = BTreeSet::new();
    for kernel in all("kernels") {
        let cubins = kernel["images"].as_array().unwrap().iter().filter(|image| image["kind"] == "cubin");
        ours.extend(
            cubins
                .map(|image| (image["arch"].to_string(), kernel["symbol"].to_string(), image["registers"].to_string())),
        );
    }
    let (usage, mut theirs) = (run(cuobjdump().args(["-all", "-res-usage"]).arg(file)), BTreeSet::new());
    for (arch, cubin) in usage.split("arch = ").skip(1).filter_map(|cubin| cubin.split_once('\n')) {
        // Only kernels have a bank of parameters.
        for (symbol, used) in cubin.split(" Function ").skip(1).filter_map(|function| function.split_once(":\n  REG:"))
        {
            let used =
                used.lines().next().filter(|line| line.contains("CONSTANT[0]")).and_then(|line| line.split(' ').next());
            theirs.extend(used.map(|registers| (format!("{arch:?}"), format!("{symbol:?}"), registers.to_owned())));
        }
    }
    assert!(ours == theirs, "{}: {:?}", file.display(), ours.symmetric_difference(&theirs).next());
}

#[test]
fn inspect_agrees_with_cuobjdump() {
    for name in [
        "cu12.4-lz4.fatbin",
        "cu13.0-suffix.fatbin",
        "cu13.5-concat-zstd.fatbin",
        "cu13.0-rdc.a",
        "cu12.4-whole.o",
        "cu13.0-whole.so",
    ] {
        agrees_with_cuobjdump(&corpus(name));
    }
}

#[test]
#[ignore = "downloads a library of 130 MB"]
fn inspect_agrees_with_cuobjdump_on_libcurand() {
    agrees_with_cuobjdump(&pip(&["nvidia-curand==10.4.0.35"]).join("nvidia/cu13/lib/libcurand.so.10"));
}

#[test]
fn inspect_explains_a_choice_and_the_coverage() {
    let project = Project::new("archs = '80;86;90a'", &[("k.cu", K)]);
    project.build();
    let inspect = |args: &[&str]| {
        let text = run(fatbin(&["inspect"]).arg(project.fatbin_path()).args(args));
        text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    };
    assert_has(
        &inspect(&[]),
        &["void k(int *p)", "(T4, RTX 20) 7.5 nothing", "(L4, RTX 40) 8.9 cubin", "later generations JIT"],
    );
    let parts = [
        "sm_86 cubin would load",
        "sm_80 cubin fits, but the sm_86 cubin comes first",
        "sm_90a cubin refused: it is for a newer GPU",
    ];
    assert_has(&inspect(&["--device", "SM_89"]), &parts);
    assert_has(
        &inspect(&["--device", "12.0", "--driver", "11.8"]),
        &["nothing would load", "needs a driver for CUDA", "later generations nothing"],
    );

    project.nvcc("-ptx k.cu");
    project.nvcc("-cubin k.cu");
    for file in ["k.ptx", "k.cubin"] {
        assert_has(&run(fatbin(&["inspect"]).arg(project.path(file))), &["void k(/* 8 bytes */)"]);
    }
}

#[test]
fn extract_writes_what_cuobjdump_does_and_stays_in_its_folder() {
    let project = Project::new("", &[("k.cu", K), ("theirs/.keep", "")]);
    project.nvcc("-cubin -arch=sm_80 k.cu");
    let fatbinary = Path::new(crate::tools::NVCC).with_file_name("fatbinary");
    run(project.command(fatbinary).args([
        "--create=named.fatbin",
        "-64",
        "--ident=../../escaped",
        "--image3=kind=elf,sm=80,file=k.cubin",
    ]));
    run(fatbin(&["extract", "named.fatbin", "--out", "a/b"]).current_dir(&project.root));
    assert_eq!(
        std::fs::read(project.path("a/b/named.1.sm_80.cubin")).unwrap(),
        std::fs::read(project.path("k.cubin")).unwrap()
    );
    assert_eq!(run(project.command("find").args(["..", "-name", "*escaped*"])), "");

    let file = corpus("cu13.0-default.fatbin");
    run(fatbin(&["extract", "--out"]).arg(project.path("ours")).arg(&file));
    run(cuobjdump().args(["-xelf", "all", "-xptx", "all"]).arg(&file).current_dir(project.path("theirs")));
    let contents = |folder: &str| {
        BTreeSet::from_iter(
            std::fs::read_dir(project.path(folder)).unwrap().map(|e| std::fs::read(e.unwrap().path()).unwrap()),
        )
    };
    let (ours, theirs) = (contents("ours"), contents("theirs"));
    assert!(ours.len() == 2 && theirs.len() == 3);
    // cuobjdump keeps padding.
    assert!(ours.iter().all(|own| {
        theirs.iter().any(|other| other.strip_prefix(&own[..]).is_some_and(|rest| rest.iter().all(|b| *b == 0)))
    }));
}

#[test]
fn exit_codes() {
    let project = Project::new("", &[("k.cu", K)]);
    project.write("cut.fatbin", &std::fs::read(corpus("cu13.0-zstd.fatbin")).unwrap()[..500]);
    for (args, code, part) in [
        (&["--help"][..], 0, "prepare"),
        (&["inspect"], 2, "<FILE>"),
        (&["inspect", "k.cu", "--device", "86a"], 2, "`86a` does not exist"),
        (&["inspect", "k.cu"], 1, "cannot read k.cu: not a fatbin"),
        (&["inspect", "cut.fatbin"], 1, "cannot read cut.fatbin"),
        (&["inspect", "."], 1, "not a regular file"),
        (&["inspect", "/bin/sh"], 1, "has no CUDA device code"),
        (&["extract", "missing", "--out", "x"], 1, "cannot read missing"),
    ] {
        let output = fatbin(args).current_dir(&project.root).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{args:?}");
        assert_has(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), &[part]);
    }
}

#[test]
fn doctor_says_where_each_thing_came_from() {
    let project = driver::fake(&Project::new("", &[])).with("FAKE_GPUS", "86").with("CUDAARCHS", "native");
    let doctor = |project: &Project| project.outcome(project.command(env!("CARGO_BIN_EXE_fatbin")).arg("doctor"));
    let parts = [
        "for CUDA 13.9",
        "Fake (8.6)",
        "(from NVCC)",
        "(from the cc crate)",
        "sm_86, compute_86 (from CUDAARCHS",
        "compiles",
    ];
    assert_has(&doctor(&project).success().text, &parts);
    let broken = doctor(&project.without_toolkit());
    assert!(!broken.succeeded);
    assert_has(&broken.text, &["Fake (8.6)", "error: cannot find nvcc"]);
}

#[test]
fn the_cache_is_shown_and_cleaned() {
    let project = Project::new("", &[("k.cu", K), ("../cache/entries/mine.txt", "")]);
    project.build();
    let cache = |action: &str| -> Value {
        serde_json::from_str(&run(project.command(env!("CARGO_BIN_EXE_fatbin")).args(["cache", action, "--json"])))
            .unwrap()
    };
    let (before, after) = (cache("show"), cache("clean"));
    assert!(before["bytes"].as_u64() > Some(0) && before["limit_bytes"] == 5u64 << 30);
    assert!(
        after["entries"] == 0
            && after["removed"] == before["entries"]
            && project.beside("cache/entries/mine.txt").exists()
    );
    assert_eq!(project.build().ran("compile").len(), 1);
}
