//! Compilers stay within the memory and the jobs that they are given. A stand-in for nvcc's front end allocates.

use crate::K;
use crate::project::Project;
use std::fs;

/// Four bundles, each of whose front ends first runs `code` with `$beside` set to the number of the others that are running.
fn project(code: &str) -> Project {
    let project = Project::new("glob = 'src/*.cu'\nfiles = []\neach = true\narchs = '80-real'", &[]);
    edit(&project, 1);
    project.with("NUM_JOBS", "4").before_nvcc(&format!(
        "if [[ $* == *unit.cup*' -ptx '* && $* != *syntax-only* && $* != *-O0* ]]; then
            mkdir -p \"$CRATE/../running/$$\"; sleep 1
            beside=$(($(ls \"$CRATE/../running\" | wc -l) - 1)); echo $beside >>\"$CRATE/../counts\"
            ({code}); status=$?
            rmdir \"$CRATE/../running/$$\"
            [[ $status == 0 ]] || exit $status
        fi"
    ))
}

fn edit(project: &Project, version: u32) {
    for index in 0..4 {
        project.write(format!("src/k{index}.cu"), K.replace('1', &format!("{version}{index}")));
    }
}

/// For each front end since the last call, how many ran at once.
fn counts(project: &Project) -> Vec<u32> {
    let counts = fs::read_to_string(project.beside("counts")).unwrap();
    fs::remove_file(project.beside("counts")).unwrap();
    counts.lines().map(|beside| beside.parse::<u32>().unwrap() + 1).collect()
}

#[test]
#[ignore = "slow"]
fn steps_start_only_while_they_fit() {
    let project = project("python3 -c 'b\"x\" * (800 << 20)'").with("CUDA_BUILD_MEMORY", "2 GiB");
    project.build();
    // Nothing is known of the first, so it runs alone. The others are expected to take as much as it did.
    let first_build = counts(&project);
    assert!(first_build[0] == 1 && first_build.iter().max() <= Some(&2), "{first_build:?}");

    // What has been learned outlasts `cargo clean`.
    edit(&project, 2);
    project.cleaned().with("CUDA_BUILD_MEMORY", "1900M").build();
    assert_eq!(counts(&project).iter().max(), Some(&2));
    project.with("CUDA_BUILD_MEMORY", "plenty").fails(&["CUDA_BUILD_MEMORY is `plenty`", "`5GiB`"]);
}

#[test]
fn one_step_runs_however_little_is_free_and_none_starts_after_a_failure() {
    let project = project("echo 'error: refused' >&2; exit 1").with("CUDA_BUILD_MEMORY", "1");
    project.fails(&["cannot compile src/k", "refused"]);
    let counts = counts(&project);
    assert!(counts.len() < 4 && counts.iter().all(|&count| count == 1), "{counts:?}");
}

#[test]
fn a_killed_step_runs_again_with_fewer_beside_it() {
    let project = project("[[ $beside == 0 ]] || exit 137").with("CUDA_BUILD_MEMORY", "1T");
    project.build();
    let counts = counts(&project);
    assert!(counts.iter().max() > Some(&1), "{counts:?}");
    assert_eq!(counts.iter().filter(|&&count| count == 1).count(), 4);
}

#[test]
fn jobs_limit_the_compilers() {
    let project = project("true").with("CUDA_BUILD_MEMORY", "1T");
    project.declare("files = ['src/k0.cu', 'src/k1.cu']\neach = true\narchs = '80-real'\njobs = 1");
    project.build();
    assert_eq!(counts(&project), [1, 1]);
    edit(&project, 2);
    project.with("CUDA_BUILD_JOBS", "2").build();
    assert_eq!(counts(&project).iter().max(), Some(&2));
    project.with("CUDA_BUILD_JOBS", "0").fails(&["CUDA_BUILD_JOBS is `0`", "from 1 up"]);
}
