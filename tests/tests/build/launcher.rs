//! Compiling through `CUDA_BUILD_LAUNCHER`.

use crate::K;
use crate::project::Project;
use crate::tools::{RELEASE, run};

const GIVEN_UP: &str = "failed where nvcc alone works";

#[test]
#[ignore = "needs sccache on PATH"]
fn sccache_serves_a_second_build() {
    let keys =
        "file = 'k.cu'\narchs = '80;86'\n[package.metadata.cuda.host]\nfile = 'k.cu'\narchs = '80'\nstatic = true";
    let source = format!("{}\nconst char *file = \"in \" __FILE__;\n", include_str!("../../kernels/names.cu"));
    let projects =
        [(); 2].map(|()| Project::new(keys, &[("k.cu", &source), ("shared.cuh", "struct Point { float x, y; };")]));
    let home = projects[0].beside("");
    let projects = projects.map(|project| {
        let project = project.with("SCCACHE_DIR", home.join("sccache")).with("SCCACHE_SERVER_UDS", home.join("socket"));
        project.with("XDG_CACHE_HOME", &home).with("CUDA_BUILD_CACHE", "off").with("CUDA_BUILD_LAUNCHER", "sccache")
    });
    let sccache = |args: &[&str]| run(projects[0].command("sccache").env("SCCACHE_IDLE_TIMEOUT", "60").args(args));
    sccache(&["--start-server"]);
    projects[0].build();
    sccache(&["--zero-stats"]);
    let warnings = projects[1].build().warnings();
    let stats: serde_json::Value = serde_json::from_str(&sccache(&["--show-stats", "--stats-format=json"])).unwrap();
    sccache(&["--stop-server"]);
    let count = |what: &str, kind: &str| stats["stats"][what]["counts"][kind].as_u64().unwrap_or(0);
    // sccache 0.11 misreads the commands of nvcc 13.5.
    if *RELEASE < "13.5".parse().unwrap() || !warnings.contains(GIVEN_UP) {
        assert!(count("cache_hits", "PTX") >= 2 && count("cache_hits", "CUBIN") >= 2, "{stats}");
        assert_eq!((count("cache_misses", "PTX"), count("cache_misses", "CUBIN")), (0, 0), "{stats}");
    }
    assert_eq!(projects[1].manifest(), projects[0].manifest());
    let library = std::fs::read(projects[1].out.join("libhost.a")).unwrap();
    assert!(String::from_utf8_lossy(&library).contains("in k.cu\0"), "`__FILE__` is not the user's");
    assert!(projects[1].fatbin() == projects[0].without("CUDA_BUILD_LAUNCHER").uncached());
}

#[test]
#[ignore = "slow"]
fn a_launcher_that_fails_or_writes_nothing_is_left_out() {
    for body in ["exit 0", "echo lost the server >&2; exit 2"] {
        let plain = Project::new("archs = '80;90'", &[("k.cu", K)]);
        let project = plain.with("CUDA_BUILD_LAUNCHER", plain.script("launcher", body));
        let warnings = project.build().warnings();
        assert_eq!(warnings.matches(GIVEN_UP).count(), 1, "{warnings}");
        assert!(project.fatbin() == plain.uncached());

        project.write("k.cu", "mistake");
        assert!(!project.fails(&["k.cu(1)"]).contains("lost the server"));
    }
}
