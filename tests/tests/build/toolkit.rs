//! Finding the toolkit and the host compiler.

use crate::K;
use crate::project::Project;
use crate::tools::{NVCC, PROGRAMS, run};
use cuda_tests::assert_has;
use serde_json::Value;

fn doctor(project: &Project) -> Value {
    let mut command = project.with("CUDA_BUILD_ARCHS", "80").command(env!("CARGO_BIN_EXE_fatbin"));
    serde_json::from_str(&run(command.args(["doctor", "--json"]))).unwrap()
}

fn with_path(project: &Project, folder: &str) -> Project {
    project.with("PATH", format!("{}:{}", project.beside(folder).display(), *PROGRAMS))
}

#[test]
#[ignore = "slow"]
fn each_variable_is_tried_in_order() {
    let mut project = Project::new("", &[("k.cu", K)]).without_toolkit();
    project.fails(&["cannot find nvcc", "CUDA_HOME", "CONDA_PREFIX", "/usr/local/cuda", "CUDA_BUILD_INSTALL_TOOLKIT"]);
    for (variable, nvcc) in [
        ("CONDA_PREFIX", "bin/nvcc"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/bin/nvcc"),
        ("PATH", "nvcc"),
        ("CUDA_TOOLKIT_ROOT_DIR", "bin/nvcc"),
        ("CUDAToolkit_ROOT", "bin/nvcc"),
        ("CUDA_TOOLKIT_PATH", "bin/nvcc"),
        ("CUDA_ROOT", "bin/nvcc"),
        ("CUDA_PATH", "bin/nvcc"),
        ("CUDA_HOME", "bin/nvcc"),
        ("CUDACXX", "nvcc"),
        ("NVCC", "nvcc"),
    ] {
        // A script that calls the real one, as Debian's is. It lives under any prefix, with no lib64.
        let path = project.script(&format!("{variable}/{nvcc}"), "exec \"$REAL\" \"$@\"");
        project = match variable {
            "PATH" => with_path(&project, variable),
            "CUDACXX" | "NVCC" => project.with(variable, &path),
            _ => project.with(variable, project.beside(variable)),
        };
        let report = doctor(&project);
        assert_eq!((&report["nvcc"]["origin"], &report["nvcc"]["path"]), (&variable.into(), &path.to_str().into()));
        assert_eq!(report["trial_kernel"], true);
    }
}

#[test]
fn a_link_to_nvcc_works_and_what_was_used_is_watched() {
    let project = Project::new("", &[("k.cu", K)]).without_nvcc_in_sight();
    std::fs::create_dir(project.beside("bin")).unwrap();
    std::os::unix::fs::symlink(NVCC, project.beside("bin/nvcc")).unwrap();
    let outcome = with_path(&project, "bin").build();
    assert!(outcome.directives("rerun-if-changed").contains(&NVCC));
    let variables = outcome.directives("rerun-if-env-changed");
    assert!(
        ["CUDA_HOME", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CUDA_BUILD_ARCHS"]
            .iter()
            .all(|name| variables.contains(name))
    );
    assert!(!variables.contains(&"PATH"));
}

#[test]
fn a_bad_setting_is_an_error_and_not_skipped() {
    let project = Project::new("", &[("k.cu", K)]);
    project.with("NVCC", "/nowhere/nvcc").fails(&["NVCC is `/nowhere/nvcc`"]);
    project.without("NVCC").with("CUDA_HOME", "/nowhere").fails(&["CUDA_HOME is `/nowhere`", "no bin/nvcc"]);
    project.with("NVCC", "/bin/true").fails(&["does not say which CUDA release"]);
    project.with("NVCC_CCBIN", "nowhere++").fails(&["NVCC_CCBIN is `nowhere++`"]);
    project.with("CUDA_BUILD_LAUNCHER", "nowhere").fails(&["CUDA_BUILD_LAUNCHER is `nowhere`"]);
    project.with("CUDA_BUILD_CACHE_SIZE", "big").fails(&["CUDA_BUILD_CACHE_SIZE is `big`"]);
    project.without_toolkit().with("CUDA_BUILD_INSTALL_TOOLKIT", "13.0 --index-url x").fails(&["like 13.0.2"]);
    project
        .before_nvcc("[[ $1 == --version ]] && echo 'release 11.8, V11.8' && exit")
        .fails(&["CUDA 11.8", "12.0 or later"]);
}

#[test]
fn the_install_is_announced_locked_and_done_once() {
    let project = with_path(&Project::new("", &[("k.cu", K)]).without_toolkit(), "bin")
        .with("CUDA_BUILD_INSTALL_TOOLKIT", "13.0.2");
    project.script("bin/python3", "echo 'No matching distribution' >&2; exit 1");
    project.fails(&["pip cannot install CUDA 13.0.2", "No matching distribution"]);

    let wheel = project.script("wheel/nvcc", "exec \"$REAL\" \"$@\"");
    let install = "echo \"$*\" >>\"$CRATE/../calls\"; sleep 1; bin=${*: -2:1}/nvidia/cu13/bin; mkdir -p \"$bin\"; cp";
    project.script("bin/python3", &format!("{install} {} \"$bin\"", wheel.display()));
    let warnings = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| project.cleaned().build().warnings())).map(|t| t.join().unwrap())
    });
    assert_eq!(warnings.concat().matches("NVIDIA CUDA Toolkit End User License Agreement").count(), 1);
    let calls = std::fs::read_to_string(project.beside("calls")).unwrap();
    assert_eq!(calls.lines().count(), 1);
    assert_has(&calls, &["-m pip install", "cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==13.0.2"]);
}

#[test]
#[ignore = "slow"]
fn a_host_compiler_that_is_too_new() {
    let project = with_path(&Project::new("", &[("k.cu", K)]), "bin");
    let too_new = project.script("bin/c++", "exec /usr/bin/g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    for variable in ["NVCC_CCBIN", "CUDAHOSTCXX"] {
        project.with(variable, &too_new).fails(&["cannot use the host compiler", variable, "gcc versions later than"]);
    }
    project.script("bin/g++-19", "exec /usr/bin/g++ \"$@\"");
    let host = doctor(&project)["host_compiler"].to_string();
    assert_has(&host, &["bin/g++-19", "the newest g++ that nvcc accepts"]);
    assert_has(&doctor(&project.with("NVCC_CCBIN", "g++"))["host_compiler"].to_string(), &["/g++\"", "NVCC_CCBIN"]);
}
