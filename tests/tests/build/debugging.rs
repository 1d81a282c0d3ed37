//! `#[gpu_test]` with no GPU, `CUDA_KERNEL_DEBUG`, and the commands `sanitize` and `sass`.

use crate::K;
use crate::cargo::on_this_checkout;
use crate::project::Project;
use cuda_tests::assert_has;
use std::path::Path;

fn package(name: &str, tables: &str, files: &[(&str, &str)]) -> Project {
    Project::package(name, &format!("{}{tables}", on_this_checkout()), files)
}

#[test]
fn the_variable_gives_lines_to_the_users_own_crates_only() {
    let project = Project::new("", &[("k.cu", K)]).with("CUDA_KERNEL_DEBUG", "1");
    let watches = |project: &Project| project.build().directives("rerun-if-env-changed").contains(&"CUDA_KERNEL_DEBUG");
    assert!(watches(&project) && project.ptx().contains(".loc"));
    assert!(watches(&project.with("CUDA_KERNEL_DEBUG", "Off")) && !project.ptx().contains(".loc"));
    project.write(".cargo-checksum.json", "{}");
    assert!(!watches(&project) && !project.ptx().contains(".loc"));
}

#[test]
#[ignore = "slow"]
fn a_gpu_test_fails_with_no_gpu_unless_it_is_told_and_runs_under_the_sanitizer() {
    let tests = "#[cfg(test)] mod r#in {
        #[cuda_rt::gpu_test] fn crashes(_: cuda_rt::RawStream) { std::process::abort() }
        #[cuda_rt::gpu_test] fn refuses() -> Result<(), String> { Err(\"the reason\".into()) }
        #[cuda_rt::gpu_test] fn passes(stream: &cuda_rt::cudarc::driver::CudaStream) { stream.synchronize().unwrap() }
    }";
    let project = package(
        "gpu_tests",
        "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80'",
        &[("k.cu", K), ("src/lib.rs", tests)],
    );
    let failures = |project: &Project| String::from_utf8(project.cargo("test --lib").output().unwrap().stdout).unwrap();
    let hidden = crate::driver::missing(&project);
    assert_has(&failures(&hidden), &["0 passed; 3 failed", "needs a GPU", "CUDA_TEST_NO_GPU=1"]);
    assert_has(&hidden.with("CUDA_TEST_NO_GPU", "1").expect("test --lib", true), &["test r#in::passes is skipped"]);
    let on_a_gpu = crate::driver::fake(&project);
    assert_has(&failures(&on_a_gpu), &["1 passed; 2 failed", "the reason", "SIGABRT"]);

    let sanitizer =
        project.script("compute-sanitizer", "echo \"$1 with $CUDA_KERNEL_DEBUG\"; \"${@:6}\" && exit $VERDICT");
    let path = format!("{}:{}", sanitizer.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let sanitize = |verdict| {
        on_a_gpu
            .with("PATH", &path)
            .with("VERDICT", verdict)
            .fatbin_command(&["sanitize", "--", "test", "--lib", "passes"])
    };
    assert_has(&sanitize("0").success().text, &["--tool=memcheck with 1", "1 passed"]);
    assert!(!sanitize("1").succeeded);
    project.script("compute-sanitizer", "exit 0");
    let unrun = sanitize("0");
    assert!(!unrun.succeeded && unrun.text.contains("has not run"), "{}", unrun.text);

    project.write("src/lib.rs", "#[cuda_rt::gpu_test] fn wrong(_: u8) {}");
    assert_has(&project.expect("test --lib", false), &["a GPU test cannot take `u8`"]);
}

#[test]
#[ignore = "slow"]
fn sass_finds_a_kernel_by_either_name() {
    let source = "template <int N> __global__ void fill(int *p) { *p = N; }
        __global__ void __launch_bounds__(1024, 2) heavy(volatile float *p) { float v[64];
            _Pragma(\"unroll\") for (int i = 0; i < 64; i++) v[i] = p[i];
            _Pragma(\"unroll\") for (int i = 0; i < 64; i++) p[i] = v[63 - i]; }
extern \"C\" void run(int *p) { fill<0x4321><<<1, 1>>>(p); }";
    let tables = "[package.metadata.cuda.k]\nfile = 'k.cu'\narchs = '80;90'\ninstantiate = { ones = 'fill<ONES>' }\ndefine = { ONES = '0x1111' }
        [package.metadata.cuda.host]\nfile = 'k.cu'\narchs = '80'\nstatic = true";
    let project = package("sass", tables, &[("k.cu", source), ("src/lib.rs", "")]);
    for (args, tool) in
        [(&["sass", "ones"][..], "nvidia-cuda-cuobjdump"), (&["sanitize", "--", "run"], "nvidia-cuda-sanitizer-api")]
    {
        let outcome = project.with_only_rust().fatbin_command(args);
        assert!(!outcome.succeeded && outcome.text.contains(tool), "{}", outcome.text);
    }

    let tools = Path::new(crate::tools::cuobjdump().get_program()).parent().unwrap().display().to_string();
    let project = project.with("PATH", format!("{tools}:{}", std::env::var("PATH").unwrap()));
    let sass = |args: &[&str]| project.fatbin_command(&[&["sass"], args].concat()).text;
    assert_has(
        &sass(&["ones"]),
        &["in `k`", "sm_80: ", "registers, 0 bytes spilled", "The code for sm_90", "STG.E", "EXIT"],
    );
    assert_has(&sass(&["fill<4369>", "--arch", "80"]), &["The code for sm_80", "0x1111"]);
    assert_has(&sass(&["host::fill_17185"]), &["in `host`", "0x4321"]);
    let spills = ["k::heavy", "host::heavy"]
        .map(|name| sass(&[name]).lines().find(|line| line.contains("sm_80: ")).unwrap().to_owned());
    assert!(spills[0] == spills[1] && !spills[0].contains(" 0 bytes spilled"), "{spills:?}");
    assert_has(&sass(&["fill"]), &["several kernels", "k::ones"]);
    assert_has(&sass(&["onse"]), &["did you mean `ones`"]);
    assert_has(&sass(&["ones", "--arch", "86"]), &["has machine code for sm_80, sm_90"]);
}
