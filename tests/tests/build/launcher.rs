//! Compiling through sccache, with Redis as the store that machines share.

use crate::K;
use crate::project::{Outcome, Project};
use crate::tools::{NVCC, run};
use cuda_tests::assert_has;
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

const GIVEN_UP: &str = "failed where nvcc alone works";

/// A server on loopback, which ends when this is dropped.
pub struct Redis {
    server: Child,
    url: String,
}

/// One machine's server of sccache, which ends when this is dropped.
pub struct Sccache {
    /// A crate on that machine.
    pub project: Project,
}

impl Redis {
    pub fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let mut log = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("Ready to accept")));
        std::thread::spawn(|| log.count());
        Self { server, url: format!("redis://127.0.0.1:{port}") }
    }

    /// The crate on a machine whose sccache has this store.
    pub fn machine(&self, project: &Project) -> Sccache {
        Sccache { project: self.settings_on(project) }
    }

    pub fn settings_on(&self, project: &Project) -> Project {
        let project =
            project.with("SCCACHE_REDIS_ENDPOINT", &self.url).with("SCCACHE_SERVER_UDS", project.beside("socket"));
        project.with("SCCACHE_IDLE_TIMEOUT", "300").with("CUDA_BUILD_LAUNCHER", "sccache")
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

impl Sccache {
    /// The number of `cache_hits` or `cache_misses` in each language, such as `PTX`.
    pub fn counts(&self, what: &str) -> Value {
        let report = run(self.project.command("sccache").args(["--show-stats", "--stats-format=json"]));
        serde_json::from_str::<Value>(&report).unwrap()["stats"][what]["counts"].take()
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        let _ = self.project.command("sccache").arg("--stop-server").output();
    }
}

/// What the trace says of a step.
fn traced(project: &Project, step: &str) -> Value {
    let trace: Value = serde_json::from_slice(&fs::read(project.out.join("cuda-build-trace.json")).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == step).unwrap()["args"].clone()
}

/// The nvcc of a copy of the toolkit in `folder`.
fn moved_toolkit(folder: &Path) -> PathBuf {
    let root = Path::new(NVCC).ancestors().nth(2).unwrap();
    // A hard link would count as a change of the headers that other tests are compiling with.
    run(Command::new("cp").arg("-aT").arg(root).arg(folder));
    folder.join("bin/nvcc")
}

fn own_steps(outcome: &Outcome) -> Vec<&str> {
    outcome.work().into_iter().filter(|step| !step.starts_with("count ")).collect()
}

#[test]
#[ignore = "needs sccache and redis-server"]
fn a_second_machine_compiles_nothing_and_gets_what_it_would_get_alone() {
    let keys = "file = 'k.cu'\narchs = '80;86'\n[package.metadata.cuda.host]\nfile = 'k.cu'\narchs = '80'\nstatic = true\n\
        [package.metadata.cuda.optimised]\nfile = 'k.cu'\narchs = '80-real'\nlto = true";
    let source = format!(
        "#include <cub/util_debug.cuh>\n{}\n__global__ void warns(float *p) {{ int unused; *p = sinf(*p); }}
        extern \"C\" const char *file() {{ return CubDebug(cudaSuccess) ? 0 : \"in \" __FILE__; }}",
        include_str!("../../kernels/names.cu")
    );
    let files = [("k.cu", &source[..]), ("shared.cuh", "struct Point { float x, y; };")];
    let toolkit = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let elsewhere = Project::in_folder("other checkout", keys, &files).with("NVCC", moved_toolkit(toolkit.path()));
    let store = Redis::start();
    let [first, second] = [Project::new(keys, &files), elsewhere]
        .map(|project| store.machine(&project.with("HOME", project.beside("")).with("DEBUG", "true")));

    let cold = first.project.build();
    assert!(traced(&first.project, "compile k.cu for sm_80")["peak_bytes"].as_u64().unwrap() > 40 << 20);
    let by_rust = second.project.without("CUDA_BUILD_LAUNCHER").with("RUSTC_WRAPPER", "sccache");
    let warm = by_rust.build();
    assert_eq!(second.counts("cache_misses"), serde_json::json!({}));
    assert_eq!(second.counts("cache_hits"), first.counts("cache_misses"));
    for step in ["compile k.cu for sm_80", "compile the host code of k.cu", "describe the functions of k.cu"] {
        assert_eq!(traced(&by_rust, step)["ran"], "cache", "{step}");
    }
    let trace = fs::read_to_string(by_rust.out.join("cuda-build-trace.json")).unwrap();
    assert_eq!(trace.matches("compile the host code of k.cu").count(), 1);
    assert_has(warm.ran("count")[0], &["hits, 0 misses"]);

    let alone = by_rust.cleaned().with("CUDA_BUILD_CACHE", "off").with("CUDA_BUILD_LAUNCHER", "off");
    let plain = alone.build();
    assert_eq!([own_steps(&cold), own_steps(&warm)], [plain.work(), plain.work()]);
    assert!(
        plain.ran("count").is_empty() && plain.warnings().contains("unused") && warm.warnings() == plain.warnings()
    );
    for file in ["k.fatbin", "k.manifest.json", "optimised.fatbin", "host.library.json"] {
        assert!(fs::read(by_rust.out.join(file)).unwrap() == fs::read(alone.out.join(file)).unwrap(), "{file}");
    }
    assert!(String::from_utf8_lossy(&fs::read(by_rust.out.join("libhost.a")).unwrap()).contains("in k.cu\0"));

    // Our own cache is asked first.
    assert_eq!(by_rust.cleaned().build().work(), [""; 0]);
}

#[test]
#[ignore = "needs sccache and redis-server"]
fn errors_spill_checks_and_incremental_builds_work_through_it() {
    let heavy = "__global__ void __launch_bounds__(1024, 2) heavy(volatile float *p) { float v[64];
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) v[i] = p[i];
        _Pragma(\"unroll\") for (int i = 0; i < 64; i++) p[i] = v[63 - i]; }\n";
    let store = Redis::start();
    let machine = store.machine(&Project::new("deny-spills = true", &[("k.cu", heavy)]));
    let project = &machine.project;
    for project in [project.clone(), project.cleaned().with("CUDA_BUILD_CACHE", "off")] {
        project.fails(&["`heavy` spills"]);
    }
    assert_eq!(machine.counts("cache_hits")["CUBIN"], 1);
    project.write("k.cu", "mistake");
    assert!(!project.fails(&["k.cu(1): error"]).contains("sccache"));

    project.declare("incremental = true");
    let edits = ["1", "2"].map(|value| {
        project.write("k.cu", format!("{heavy}{}", K.replace('1', value)));
        project.build()
    });
    assert!(edits[1].ran("compile").iter().all(|step| !step.starts_with("k.cu")), "{:?}", edits[1].steps);
}

#[test]
#[ignore = "needs sccache and redis-server"]
fn a_file_that_the_assembler_reads_is_never_stale() {
    // The directive is put together, so that only the assembler's own list shows it.
    let source = "asm(\".section .rodata\\n.inc\" \"bin \\\"table.bin\\\"\\n.text\");";
    let store = Redis::start();
    let machine =
        store.machine(&Project::with_library("sources = [{ file = 'k.cpp', kind = 'cpp' }]", &[("k.cpp", source)]));
    for content in ["the first table", "the other table"] {
        machine.project.write("table.bin", content);
        machine.project.build();
        assert!(String::from_utf8_lossy(&fs::read(machine.project.archive()).unwrap()).contains(content));
    }
}

#[test]
#[ignore = "needs sccache and redis-server"]
fn a_store_that_is_down_costs_one_line_and_the_doctor_says_so() {
    let plain = Project::new("", &[("k.cu", K)]);
    let store = Redis::start();
    let machine = store.machine(&plain);
    let doctor = |project: &Project| project.fatbin_command(&["doctor"]).success().text;
    assert_has(&doctor(&plain), &["no: there is no launcher"]);
    assert_has(&doctor(&machine.project), &["yes: sccache 0.", "redis", "no: sccache has no scheduler"]);

    drop(store);
    let builds_with = |line: &str| {
        let project = machine.project.cleaned().with("CUDA_BUILD_CACHE", "off");
        let warnings = project.build().warnings();
        assert!(warnings.contains(line) && warnings.lines().count() == 1, "{warnings}");
        assert!(project.fatbin() == plain.uncached());
    };
    builds_with("sccache could not use its store");
    run(machine.project.command("sccache").arg("--stop-server"));
    builds_with("its store may be down");
    assert_has(&doctor(&machine.project), &["no: sccache's server does not start"]);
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

#[test]
#[ignore = "slow"]
fn a_farm_gets_more_steps_than_this_machine_may_run_and_those_that_come_back_take_turns() {
    let files = ["a.cu", "b.cu", "c.cu"].map(|name| (name, K));
    let plain = Project::new("files = '*.cu'\neach = true", &files).with("NUM_JOBS", "1");
    // It stands for a farm that holds each front end until it has all three, and then has this machine compile it.
    let farm = r#"[[ $1 == --dist-status ]] && exec echo '{"SchedulerStatus": [null, {"num_servers": 1, "num_cpus": 8}]}'
        [[ $1 == --* ]] && exit
        [[ $1 == *cicc ]] || exec "$@"
        touch "$CRATE/../held-$$"
        for _ in {1..600}; do (( $(ls "$CRATE"/../held-* | wc -l) == 3 )) && break; sleep 0.1; done
        /bin/bash -c 'for _ in {1..30}; do sleep 0.1; echo $$ >> "$0/../ticks"; done; exec "$@"' "$CRATE" "$@" & wait $!"#;
    let project = plain.with("CUDA_BUILD_LAUNCHER", plain.script("farm", farm));
    let warnings = project.build().warnings();
    assert!(warnings.contains("a server of the farm has failed") && warnings.lines().count() == 1, "{warnings}");

    // All three had begun before the first ended, and each made its last ticks alone.
    let ticks = fs::read_to_string(project.beside("ticks")).unwrap();
    let ticks = Vec::from_iter(ticks.lines());
    let turns = Vec::from_iter(ticks.chunk_by(PartialEq::eq).map(<[_]>::len).filter(|&length| length >= 10));
    assert_eq!(turns.len(), 3, "{ticks:?}");
    project.with("CUDA_BUILD_REMOTE_JOBS", "none").fails(&["CUDA_BUILD_REMOTE_JOBS is `none`"]);
}
