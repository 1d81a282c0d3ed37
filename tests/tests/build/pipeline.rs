//! The code, the files and the messages of an ordinary build.

use crate::K;
use crate::project::Project;
use crate::tools::{RELEASE, images, instructions};
use cuda_image::{Compression, Fatbin, Version};
use cuda_tests::assert_has;

const MATH: &str = include_str!("../../kernels/launch.cu");

#[test]
fn the_machine_code_is_stock_nvccs() {
    has_stock_machine_code(&[]);
}

#[test]
#[ignore = "slow"]
fn flags_give_the_instructions_that_they_give_with_nvcc() {
    has_stock_machine_code(&["--use_fast_math", "-maxrregcount=32", "-Xptxas", "-O1"]);
    has_stock_machine_code(&["-G"]);
}

fn has_stock_machine_code(flags: &[&str]) {
    let source = format!("{MATH}extern \"C\" __global__ void divide(float *p) {{ *p = sinf(p[1]) / p[2]; }}");
    let project = Project::new(&format!("archs = '80;86;90a'\nflags = {flags:?}"), &[("k.cu", &source)]);
    let outcome = project.build();
    let targets = ["80", "86", "90a"].map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")).join(" ");
    project.nvcc(&[&["-fatbin k.cu -o stock.fatbin", &targets], flags].concat().join(" "));
    assert!(instructions(&project.fatbin_path()) == instructions(&project.path("stock.fatbin")), "{flags:?}");
    assert_eq!(outcome.ran("compile"), ["k.cu for sm_80", "k.cu for sm_90a"]);
}

#[test]
fn each_architecture_gets_a_standard_fatbin_too() {
    let project = Project::new("archs = '80;90'", &[("k.cu", K)]);
    project.build();
    assert_eq!(images(&project.fatbin_path()), ["sm_80.cubin", "sm_90.cubin", "sm_90.ptx"]);
    assert_eq!(images(&project.out.join("k.sm_80.fatbin")), ["sm_80.cubin"]);
    project.declare("archs = '90'");
    project.build();
    assert!(!project.out.join("k.sm_80.fatbin").exists());
}

#[test]
#[ignore = "slow"]
fn compression_modes() {
    let (project, mut sizes) = (Project::new("", &[("k.cu", MATH)]), Vec::new());
    let usual = if *RELEASE >= Version::new(12, 8) { Compression::Zstandard } else { Compression::Lz4 };
    for (mode, method) in
        [("none", Compression::None), ("SPEED", Compression::Lz4), ("balance", usual), ("size", Compression::Zstandard)]
    {
        project.declare(&format!("compression = '{mode}'"));
        if mode == "size" && *RELEASE < Version::new(12, 8) {
            project.fails(&["`size` needs CUDA 12.8", &RELEASE.to_string()]);
            continue;
        }
        assert_eq!(project.build().ran("compile").is_empty(), mode != "none");
        let bytes = project.fatbin();
        assert!(
            Fatbin::parse(&bytes).unwrap().entries().iter().all(|entry| entry.flags().compression() == method),
            "{mode}"
        );
        // An older cuobjdump refuses uncompressed PTX, also from plain nvcc.
        assert_eq!(crate::tools::images_by(crate::tools::cuobjdump(), &project.fatbin_path()).len(), 2);
        sizes.push(bytes.len());
    }
    assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes[1] < sizes[0] / 2, "{sizes:?}");
}

#[test]
#[ignore = "slow"]
fn the_modes_for_the_edit_loop_are_opt_in() {
    let project = Project::new("", &[("k.cu", MATH)]);
    project.build();
    let (plain, handles) = (instructions(&project.fatbin_path()), project.handles());
    project.declare("split-compile = true");
    if *RELEASE < Version::new(12, 1) {
        project.fails(&["split-compile needs CUDA 12.1"]);
    } else {
        assert_eq!(project.build().ran("compile").len(), 1);
        assert_eq!(project.handles(), handles);
    }
    project.declare("fast-compile = 'max'");
    if *RELEASE < Version::new(12, 9) {
        project.fails(&["fast-compile level `max` needs CUDA 12.9"]);
    } else {
        project.build();
        assert!(instructions(&project.fatbin_path()) != plain);
    }
}

#[test]
#[ignore = "slow"]
fn a_message_comes_once_with_the_real_file_and_line() {
    let files = [("my kernels/k.cu", "#include \"k.cuh\"\n"), ("inc/k.cuh", "\n__global__ void k() { int unused; }\n")];
    let project = Project::new("file = 'my kernels/k.cu'\ninclude = 'inc'\narchs = '75;80;90'", &files);
    let cold = project.build().warnings();
    assert_eq!(cold.matches("inc/k.cuh(2): warning").count(), 1, "{cold}");
    let warm = project.cleaned().build();
    assert_eq!((warm.warnings(), warm.work().len()), (cold, 0));

    project.write("my kernels/k.cu", "\n\n__global__ void k() { missing(); }\n");
    assert_eq!(project.fails(&["my kernels/k.cu(3): error", "missing"]).matches("undefined").count(), 1);
    project.write("my kernels/k.cu", "#include \"nowhere.h\"\n");
    let error = project.fails(&["my kernels/k.cu:1", "nowhere.h"]);
    assert!(!error.contains("dir0") && !error.contains("unit.cu"), "{error}");
}

#[test]
fn shipped_ptx_is_checked_with_ptxas() {
    let source = "__global__ void k(int *p) { __shared__ int s[65536]; s[*p] = 1; __syncthreads(); *p = s[p[1]]; }";
    Project::new("archs = '80-virtual'", &[("k.cu", source)]).fails(&["k.cu for sm_80", "k(int*)", "too much shared"]);
}

#[test]
#[ignore = "slow"]
fn compilers_stay_within_the_jobs() {
    let files: Vec<_> = (0..8).map(|index| (format!("k{index}.cu"), K.replace('1', &index.to_string()))).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let project = Project::new("files = '*.cu'\neach = true", &files);
    let count = "mkdir -p \"$CRATE/../running/$$\"; ls \"$CRATE/../running\" | wc -l >>\"$CRATE/../counts\"
        \"$REAL\" \"$@\"; status=$?; rmdir \"$CRATE/../running/$$\"; exit $status";
    let project = project.before_nvcc(count).with("CUDA_BUILD_CACHE", "off").with("CUDA_BUILD_MEMORY", "1T");
    let most = || {
        let counts = std::fs::read_to_string(project.beside("counts")).unwrap();
        std::fs::remove_file(project.beside("counts")).unwrap();
        counts.lines().map(|count| count.trim().parse::<u32>().unwrap()).max().unwrap()
    };
    project.with("NUM_JOBS", "1").build();
    assert_eq!(most(), 1);

    // A jobserver with two tokens, beside the one that every build script has.
    let fifo = project.beside("fifo");
    crate::tools::run(std::process::Command::new("mkfifo").arg(&fifo));
    let mut tokens = std::fs::File::options().read(true).write(true).open(&fifo).unwrap();
    std::io::Write::write_all(&mut tokens, b"++").unwrap();
    project
        .cleaned()
        .with("NUM_JOBS", "8")
        .with("CARGO_MAKEFLAGS", format!("--jobserver-auth=fifo:{}", fifo.display()))
        .build();
    assert_eq!(most(), 3);
}

#[test]
fn a_killed_compiler_is_explained_and_finished_steps_are_kept() {
    let project = Project::new("", &[("k.cu", K), ("kill", "")]);
    let project = project.before_nvcc("[[ $* == *-cubin* && -e $CRATE/kill ]] && kill -9 $$");
    project.fails(&["cannot assemble k.cu for sm_80", "lack of memory", "no other step ran beside it"]);
    std::fs::remove_file(project.path("kill")).unwrap();
    let resumed = project.build();
    assert_eq!((resumed.ran("compile").len(), resumed.ran("assemble").len()), (0, 1));
}

#[test]
#[ignore = "slow"]
fn a_long_build_shows_its_progress_on_the_terminal() {
    let project = Project::new("", &[("k.cu", K)]).before_nvcc("[[ $* == *-cubin* ]] && sleep 6");
    let on_a_terminal = |progress: &str| {
        let project = project.cleaned().with("CUDA_BUILD_CACHE", "off").with("CUDA_BUILD_PROGRESS", progress);
        let script = "import pty, sys; pty.spawn(['sh', '-c', '\"$0\" >/dev/null', sys.argv[1]])";
        let mut python = project.command("python3");
        python.env("OUT_DIR", &project.out).env("TERM", "xterm").args([
            "-c",
            script,
            env!("CARGO_BIN_EXE_compile-manifest"),
        ]);
        crate::tools::run(&mut python)
    };
    let (on, off) = std::thread::scope(|scope| {
        let off = scope.spawn(|| on_a_terminal("OFF"));
        (on_a_terminal("on"), off.join().unwrap())
    });
    // It inserts a row above Cargo's bar.
    assert_has(&on, &["\x1b[L", "CUDA", "assemble k.cu for sm_80"]);
    assert_eq!(off, "");
}

#[test]
fn equal_stems_get_their_folders_and_a_name_is_used_once() {
    let project = Project::new("files = ['a/k.cu', 'b\\k.cu']\neach = true", &[("a/k.cu", K), ("b/k.cu", K)]);
    project.build();
    assert!(["a_k", "b_k"].iter().all(|name| project.out.join(format!("{name}.fatbin")).exists()));
    project.declare("file = 'a/k.cu'\n[package.metadata.cuda.other]\nfile = 'b/k.cu'\neach = true");
    project.fails(&["name `k` is used twice", "a/k.cu", "b/k.cu"]);
}

#[test]
fn two_bundles_of_one_source_compile_it_once() {
    let keys = "file = 'k.cu'\narchs = '80'";
    let project = Project::new(&format!("{keys}\n[package.metadata.cuda.twin]\n{keys}"), &[("k.cu", K)]);
    assert_eq!(project.build().ran("compile").len(), 1);
    assert_eq!(std::fs::read(project.out.join("twin.fatbin")).unwrap(), project.fatbin());
}

#[test]
fn wrong_settings_are_named() {
    let project = Project::new("", &[("k.cu", K)]);
    for (keys, parts) in [
        ("inclde = 'x'", &["`[package.metadata.cuda.k]`", "unknown key `inclde`", "did you mean `include`"][..]),
        ("sources = [{ file = 'k.cu', flag = '-G' }]", &["did you mean `flags`"]),
        ("lto = 'yes'", &["expected a boolean", "in `lto`"]),
        ("compression = 'tiny'", &["one of", "`size`", "in `compression`"]),
        ("split-compile = true\nSplit_Compile = false", &["duplicate", "`split-compile`"]),
        ("sources = [{ flags = '-G' }]", &["needs the key `file`"]),
        ("each = true\nstatic = true", &["not both"]),
        ("files = 'none/*.cu'", &["`none/*.cu`", "matches no file"]),
        ("file = 'missing.cu'", &["cannot read", "missing.cu"]),
        ("flags = ['-arch=sm_90']", &["`-arch=sm_90`", "use `archs`"]),
        ("flags = ['--no-such-flag']", &["no-such-flag"]),
        ("define = { 'A B' = 1 }", &["cannot name a macro"]),
    ] {
        project.declare(keys);
        project.fails(parts);
    }
}
