//! Each fault ends in the bytes of a build with no cache, or in a clear error.

use crate::project::Project;
use crate::tools::run;
use crate::{K, K_OF_N};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

fn entries(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.beside("cache/entries")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
#[ignore = "slow"]
fn a_header_that_is_edited_during_the_build() {
    // Right after the preprocessor has read it, and then while the compiler runs.
    for moment in ["unit.cu ", "unit.cup "] {
        let project =
            Project::new("", &[("k.cu", &format!("#include \"n.h\"\n{K_OF_N}")), ("n.h", "#define N 1"), ("edit", "")]);
        let project = project.before_nvcc(&format!(
            "if [[ $* == *'{moment}'* ]] && rm \"$CRATE/edit\" 2>/dev/null; then
                \"$REAL\" \"$@\"; printf '#define N 2' >\"$CRATE/n.h\"; exit; fi"
        ));
        project.build();
        assert!(!project.path("edit").exists());
        project.build_correctly();
        project.write("n.h", "#define N 1");
        project.build_correctly();
    }
}

#[test]
#[ignore = "slow"]
fn eight_builds_at_once() {
    let project = Project::new("archs = '80;90'", &[("k.cu", K)]);
    let (builds, expected) = ([(); 8].map(|()| project.cleaned()), project.uncached());
    std::thread::scope(|scope| builds.iter().for_each(|build| drop(scope.spawn(|| build.build()))));
    assert!(builds.iter().all(|build| build.fatbin() == expected));
    assert_eq!(project.build().work(), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_build_that_is_killed_at_any_point() {
    let project = Project::new("archs = '80;90'", &[("k.cu", K)]);
    let start = Instant::now();
    let (expected, whole) = (project.uncached(), start.elapsed());
    let mut seed = 7u32;
    for _ in 0..6 {
        let _ = fs::remove_dir_all(project.beside("cache"));
        for _ in 0..2 {
            seed = seed.wrapping_mul(1664525).wrapping_add(1013904223);
            let mut build = project.build_command().stdout(Stdio::null()).process_group(0).spawn().unwrap();
            std::thread::sleep(whole.mul_f64(f64::from(seed >> 16) / 65536.0).min(Duration::from_secs(5)));
            Command::new("bash").arg("-c").arg(format!("kill -9 -- -{}", build.id())).output().unwrap();
            build.wait().unwrap();
        }
        project.build();
        assert!(project.fatbin() == expected);
    }
    let left = fs::read_dir(&project.out).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(Vec::from_iter(left.filter(|name| name.contains("scratch"))), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn truncated_altered_and_swapped_entries() {
    let project = Project::new("", &[("k.cu", K)]);
    project.build();
    let expected = project.fatbin();
    type Damage = fn(&mut Vec<u8>, Vec<u8>);
    let damages: [Damage; 4] = [
        |bytes, _| bytes.truncate(bytes.len() / 2),
        |bytes, _| bytes.clear(),
        |bytes, _| bytes.iter_mut().nth_back(20).into_iter().for_each(|byte| *byte ^= 1),
        |bytes, other| *bytes = other,
    ];
    for damage in damages {
        let paths = entries(&project);
        let contents: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
        for (index, path) in paths.iter().enumerate() {
            let mut bytes = contents[index].clone();
            damage(&mut bytes, contents[(index + 1) % paths.len()].clone());
            fs::write(path, bytes).unwrap();
        }
        let again = project.cleaned();
        assert_eq!(again.build().ran("compile").len(), 1);
        assert!(again.fatbin() == expected);
    }
}

#[test]
fn a_full_disk() {
    let project = Project::new("", &[("k.cu", K)]);
    let expected = project.uncached();
    for blocks in [0, 1, 64, 4096] {
        // Writes past the limit fail, as they do on a full disk.
        let (project, script) = (project.cleaned(), format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\""));
        let mut limited = project.command("bash");
        limited.env("OUT_DIR", &project.out).args(["-c", &script, env!("CARGO_BIN_EXE_compile-manifest")]);
        let outcome = project.outcome(&mut limited);
        assert_eq!(outcome.succeeded, blocks == 4096, "{blocks}");
        assert!(if outcome.succeeded { project.fatbin() == expected } else { outcome.text.contains("error: ") });
    }
    project.build();
    assert!(project.fatbin() == expected);
}

#[test]
fn a_read_only_crate_and_a_cache_that_cannot_be_written() {
    let project = Project::new("", &[("k.cu", K)]);
    let listing = || run(Command::new("ls").args(["-lAR", "--full-time"]).arg(&project.root));
    run(Command::new("chmod").args(["-R", "a-w"]).arg(&project.root));
    let before = listing();
    // Below a file no folder can be made, even by root.
    let blocked = project.with("CUDA_BUILD_CACHE", project.path("k.cu/cache"));
    blocked.build_correctly();
    assert_eq!((blocked.build().work().len(), listing()), (0, before));
    run(Command::new("chmod").args(["-R", "u+w"]).arg(&project.root));
}

#[test]
#[ignore = "slow"]
fn the_cache_stays_within_its_limit() {
    let project = Project::new("", &[("k.cu", K)]).with("CUDA_BUILD_CACHE_SIZE", "100 KiB");
    project.build_correctly();
    let size: u64 = entries(&project).iter().map(|path| fs::metadata(path).unwrap().len()).sum();
    assert!((1..=100 << 10).contains(&size), "{size}");
    project.cleaned().build_correctly();
}
