//! Features, targets and toolkits are prepared side by side, and a build takes the one that fits.

use super::{edit_json, files_in};
use crate::project::Project;
use crate::tools::{RELEASE, run};
use crate::{K, K_OF_N, driver};
use cuda_tests::assert_has;
use std::fs;
use std::process::Command;

#[test]
fn what_two_machines_prepare_merges_in_git() {
    let project = Project::new("", &[("k.cu", K_OF_N)]);
    let git = |args: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=true"];
        run(Command::new("git").args(identity).args(args.split(' ')).current_dir(&project.root))
    };
    git("init -q -b base");
    git("add k.cu");
    git("commit -qm base");
    for n in ["1", "2"] {
        git(&format!("checkout -qb n{n} base"));
        project.declare(&format!("define = {{ N = {n} }}"));
        project.prepare();
        git("add cuda-prepared");
        git("commit -qm prepared");
    }
    git("merge -q --no-edit n1");

    let user = project.without_toolkit();
    for n in ["1", "2"] {
        project.declare(&format!("define = {{ N = {n} }}"));
        user.build();
        assert_has(&user.ptx(), &[&format!(", {n};")]);
        project.check_prepared().success();
    }
    project.declare("define = { N = 3 }");
    user.fails(&["the options of k.cu", "-DN=3"]);
    assert_has(&project.check_prepared().text, &["-DN=3"]);
}

#[test]
fn equal_pieces_are_stored_once_and_a_new_preparation_replaces_only_its_own() {
    let project = Project::new("", &[("k.cu", K)]);
    let counts = || (project.configurations().len(), files_in(&project.path("cuda-prepared/pieces")).len());
    project.prepare();
    project.declare("define = { UNUSED = 1 }");
    project.prepare();
    assert_eq!(counts(), (2, 1));
    for value in ["2", "3"] {
        project.write("k.cu", K.replace('1', value));
        project.prepare();
        assert_eq!(counts(), (2, 2));
    }
    project.declare("");
    project.without_toolkit().fails(&["k.cu has changed"]);
}

#[test]
fn a_bundle_of_an_earlier_format_is_replaced_only_by_the_same_configuration() {
    let project = Project::of_fixture("format-2-cases/linked");
    project.with("NVCC_APPEND_FLAGS", "-DOTHER").prepare();
    assert!(project.path("cuda-prepared/k.fatbin").exists());
    project.prepare();
    assert!(!project.path("cuda-prepared/k.fatbin").exists() && project.configurations().len() == 2);
}

/// A crate whose bundle `k` claims to be prepared with each of these releases.
fn with_releases(releases: &[&str]) -> Project {
    let project = Project::new("archs = '80-real'", &[("k.cu", K)]);
    project.prepare();
    let real = project.configurations().remove(0);
    for release in releases {
        let copy = project.path(&format!("cuda-prepared/k.cuda-{release}.00000000.json"));
        fs::copy(&real, &copy).unwrap();
        edit_json(&copy, |json| {
            json["toolkit"] = (*release).into();
            json["product"]["bundle"]["manifest"]["toolkit"] = (*release).into();
        });
    }
    fs::remove_file(real).unwrap();
    driver::fake(&project).with("FAKE_GPUS", "80")
}

#[test]
fn the_newest_toolkit_that_the_driver_runs_is_taken_and_a_check_covers_them_all() {
    let project = with_releases(&["12.4", "13.1"]);
    let taken = |user: Project| {
        assert_eq!(user.without_toolkit().build().warnings(), "");
        user.manifest().toolkit.unwrap().to_string()
    };
    assert_eq!(taken(project.clone()), "13.1");
    assert_eq!(taken(project.with("FAKE_DRIVER", "12020")), "12.4");
    assert_eq!(taken(driver::missing(&project)), "12.4");

    edit_json(&project.configurations()[0], |json| json["origin"]["files"]["k.cu"] = "earlier".into());
    assert_has(&project.check_prepared().text, &["k.cu has changed since it was prepared with CUDA 12.4"]);
}

#[test]
fn code_that_the_driver_cannot_run_is_compiled_only_by_a_toolkit_that_helps() {
    let project = with_releases(&["14.0"]);
    assert!(!project.build().steps.is_empty());
    assert_eq!(project.manifest().toolkit, Some(*RELEASE));
    let doubt = "needs a driver for CUDA 14.0, and this machine's is for";
    for unable in
        [project.without_toolkit(), project.with("FAKE_DRIVER", "11080"), project.with("CUDA_BUILD_PREPARED", "only")]
    {
        assert_has(&unable.build().warnings(), &[doubt, "it is used"]);
        assert_eq!(project.manifest().toolkit.unwrap().major, 14);
    }
}

#[test]
#[ignore = "slow"]
fn a_script_that_has_chosen_for_this_gpu_gets_code_for_it() {
    let script = "fn main() {
        let mut build = cuda_build::Build::new();
        build.file(\"k.cu\").default_archs(\"native\").flag(\"-w\").resolve();
        build.compile(\"k\");
    }";
    let main = "fn main() { print!(\"{:?}\", cuda_rt::include_fatbin!(\"k\").fatbin().unwrap()); }";
    let files = [("build.rs", script), ("k.cu", K), ("src/main.rs", main)];
    let project = Project::package("resolving", &crate::cargo::on_this_checkout(), &files);
    let project = driver::fake(&project).with("FAKE_GPUS", "89");
    project.fatbin_command(&["prepare"]).success();
    assert_has(&project.expect("run", true), &["[sm_89 cubin"]);
    assert_has(&project.with_only_rust().expect("run", true), &["sm_80 cubin"]);
}
