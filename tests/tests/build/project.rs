//! A scratch crate, whose build script is run without Cargo.

use crate::tools::{NVCC, PROGRAMS, hiding_standard_toolkits, run};
use cuda_build::__private::{Destination, Shelf};
use cuda_image::__private::manifest::{Library, Manifest};
use cuda_tests::assert_has;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use tempfile::TempDir;

#[derive(Clone)]
pub struct Project {
    /// It holds the crate, the output folder and the cache.
    home: Arc<TempDir>,
    pub root: PathBuf,
    pub out: PathBuf,
    env: BTreeMap<String, Option<PathBuf>>,
    hides_standard_toolkits: bool,
}

/// What a run of the build script did.
pub struct Outcome {
    pub succeeded: bool,
    /// Standard output, then standard error.
    pub text: String,
    /// The steps that ran, like `compile k.cu for sm_80`.
    pub steps: BTreeSet<String>,
}

impl Project {
    /// A crate with the bundle `k`, which has these keys. It is built for sm_80 from `k.cu` unless they say otherwise.
    pub fn new(keys: &str, files: &[(&str, &str)]) -> Self {
        Self::in_folder("crate", keys, files)
    }

    pub fn in_folder(name: &str, keys: &str, files: &[(&str, &str)]) -> Self {
        /// It has the description of the toolkit and nothing else. To make that is much of a small build's time.
        static FIRST_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
            let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("first-cache");
            let _ = fs::remove_dir_all(&cache);
            let project = Project::with_empty_cache("crate", "", &[]).with("CUDA_BUILD_CACHE", &cache);
            run(project.command(env!("CARGO_BIN_EXE_resolve")).env("OUT_DIR", &project.out));
            cache
        });
        let project = Self::with_empty_cache(name, keys, files);
        run(Command::new("cp").arg("-rT").arg(&*FIRST_CACHE).arg(project.beside("cache")));
        project
    }

    fn with_empty_cache(name: &str, keys: &str, files: &[(&str, &str)]) -> Self {
        let home = Arc::new(tempfile::tempdir().unwrap());
        let (root, out) = (home.path().join(name), home.path().join(format!("{name}-out")));
        let project = Self { root, out, home, env: BTreeMap::new(), hides_standard_toolkits: false };
        project.declare(keys);
        files.iter().for_each(|(name, text)| project.write(name, text));
        let project = project.with("NVCC", NVCC).with("CUDA_BUILD_CACHE", project.beside("cache"));
        // `toolkits.sh` runs the tests of libraries with clang too.
        std::env::var_os("TEST_CCBIN").map_or(project.clone(), |compiler| project.with("NVCC_CCBIN", compiler))
    }

    pub fn declare(&self, keys: &str) {
        let has = |key: &str| keys.lines().any(|line| line.trim_start().starts_with(key));
        let file = if has("file") || has("sources") { "" } else { "file = 'k.cu'" };
        let archs = if has("archs") || has("# no archs") { "" } else { "archs = '80'" };
        self.write("Cargo.toml", format!("[package.metadata.cuda.k]\n{file}\n{archs}\n{keys}\n"));
    }

    /// The same crate, with a variable set.
    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut project = self.clone();
        project.env.insert(name.to_owned(), Some(value.as_ref().into()));
        project
    }

    /// The value that [`with`](Self::with) gave a variable.
    pub fn variable(&self, name: &str) -> PathBuf {
        self.env[name].clone().unwrap()
    }

    pub fn without(&self, name: &str) -> Self {
        let mut project = self.clone();
        project.env.insert(name.to_owned(), None);
        project
    }

    /// The same crate on a machine that has a C++ compiler but no CUDA.
    pub fn without_toolkit(&self) -> Self {
        Self { hides_standard_toolkits: true, ..self.without_nvcc_in_sight() }
    }

    /// The same crate with no nvcc in a variable or on `PATH`. One may still be in a standard folder.
    pub fn without_nvcc_in_sight(&self) -> Self {
        self.without("NVCC").with("PATH", &*PROGRAMS)
    }

    /// The same crate and cache, with an empty output folder.
    pub fn cleaned(&self) -> Self {
        Self { out: tempfile::tempdir_in(self.home.path()).unwrap().keep(), ..self.clone() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// A path outside the crate.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Copies what a folder of `tests/fixtures` holds to a folder of the crate.
    pub fn copy_fixture(&self, fixture: &str, folder: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture);
        run(Command::new("cp").arg("-rT").arg(source).arg(self.path(folder)));
    }

    /// A crate of `tests/fixtures`.
    pub fn of_fixture(fixture: &str) -> Self {
        let project = Self::new("", &[]);
        project.copy_fixture(fixture, "");
        project.copy_fixture("format-1-cases/outside", "../outside");
        let manifest = fs::read_to_string(project.path("Cargo.toml.txt")).unwrap();
        project.write("Cargo.toml", manifest.replace("@OUTSIDE@", project.beside("outside").to_str().unwrap()));
        project
    }

    /// Waits until the files are old enough for a build to trust their times, and so to take its quickest way.
    pub fn settle(&self) {
        std::thread::sleep(std::time::Duration::from_millis(2100));
    }

    /// Does what `cargo fatbin prepare` does.
    #[track_caller]
    pub fn prepare(&self) {
        self.prepare_for(&Destination::Crate);
    }

    /// The same, with the pieces going to `destination`. It gives the names of the configurations' files.
    #[track_caller]
    pub fn prepare_for(&self, destination: &Destination) -> Vec<String> {
        let results = self.cleaned().out;
        self.cleaned().with("CUDA_BUILD_PREPARE", format!("write::{}", results.display())).build();
        // In this process, the shelf would print lines for Cargo.
        cuda_build::__private::silence();
        Shelf { folder: self.path("cuda-prepared") }.stock(&results, destination).unwrap()
    }

    /// The paths of the prepared configurations, in order.
    pub fn configurations(&self) -> Vec<PathBuf> {
        glob::glob(self.path("cuda-prepared/*.json").to_str().unwrap()).unwrap().flatten().collect()
    }

    /// Does what `cargo fatbin prepare --check` does, with no toolkit.
    pub fn check_prepared(&self) -> Outcome {
        let task = format!("check::{}", self.beside("checked").display());
        let project = self.cleaned().without_toolkit().with("CUDA_BUILD_PREPARE", task);
        project.outcome(&mut project.build_command())
    }

    /// Writes a shell script outside the crate, in which `$REAL` is nvcc and `$CRATE` the crate's folder.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.beside(name);
        let text = format!("#!/bin/bash\nREAL=${{MOVED_NVCC:-'{NVCC}'}} CRATE='{}'\n{body}\n", self.root.display());
        // Written by another process, since a file that any of our threads has open for writing cannot be run.
        self.write(path.with_extension("text"), text);
        run(Command::new("cp").arg(path.with_extension("text")).arg(&path));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The same crate, with an nvcc that first runs this shell code.
    pub fn before_nvcc(&self, code: &str) -> Self {
        self.with("NVCC", self.script("shim/nvcc", &format!("{code}\nexec \"$REAL\" \"$@\"")))
    }

    /// Runs the real nvcc in the crate's folder.
    pub fn nvcc(&self, args: &str) {
        run(Command::new(NVCC).args(args.split(' ')).current_dir(&self.root));
    }

    /// A command with the crate's environment, and none of the caller's CUDA or Cargo settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = if self.hides_standard_toolkits {
            hiding_standard_toolkits(program, self.home.path())
        } else {
            Command::new(program)
        };
        let prefixes = [
            "CUDA",
            "NVCC",
            "CARGO_PKG",
            "CARGO_MANIFEST",
            "CARGO_MAKEFLAGS",
            "CONDA",
            "CXX",
            "CFLAGS",
            "OPT_LEVEL",
            "DEBUG",
            "VIRTUAL_ENV",
            "TORCH",
            "DOCS_RS",
            "OUT_DIR",
            "RUSTC_WRAPPER",
            "SCCACHE",
        ];
        for (name, _) in std::env::vars().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix))) {
            command.env_remove(name);
        }
        command.current_dir(&self.root).env("CUDA_BUILD_PROGRESS", "off");
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub fn build_command(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_compile-manifest"));
        command.env("OUT_DIR", &self.out);
        command
    }

    pub fn outcome(&self, command: &mut Command) -> Outcome {
        let trace = self.out.join("cuda-build-trace.json");
        let _ = fs::remove_file(&trace);
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!text.contains("panicked at"), "{text}");
        let trace: serde_json::Value = serde_json::from_slice(&fs::read(trace).unwrap_or_default()).unwrap_or_default();
        let events = trace["traceEvents"].as_array().into_iter().flatten();
        Outcome {
            succeeded: output.status.success(),
            text,
            steps: events.map(|e| e["name"].as_str().unwrap().into()).collect(),
        }
    }

    #[track_caller]
    pub fn build(&self) -> Outcome {
        self.outcome(&mut self.build_command()).success()
    }

    /// Asserts that the build fails with one error that has all these parts, and returns it.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) -> String {
        let outcome = self.outcome(&mut self.build_command());
        let error = outcome.text.lines().filter(|line| !line.starts_with("cargo::")).collect::<Vec<_>>().join("\n");
        assert!(!outcome.succeeded && error.starts_with("error: "), "it did not fail: {error}");
        assert_has(&error, parts);
        error
    }

    pub fn fatbin_path(&self) -> PathBuf {
        self.out.join("k.fatbin")
    }

    pub fn fatbin(&self) -> Vec<u8> {
        fs::read(self.fatbin_path()).unwrap()
    }

    /// The bytes that a build of the current files gives with no cache.
    #[track_caller]
    pub fn uncached(&self) -> Vec<u8> {
        let fresh = self.cleaned().with("CUDA_BUILD_CACHE", "off");
        fresh.build();
        fresh.fatbin()
    }

    /// Builds, and asserts that the result is that of a build with no cache.
    #[track_caller]
    pub fn build_correctly(&self) -> Outcome {
        let outcome = self.build();
        assert!(self.fatbin() == self.uncached(), "the bundle is stale; the steps were {:?}", outcome.steps);
        outcome
    }

    pub fn manifest(&self) -> Manifest {
        Manifest::parse(&fs::read(self.out.join("k.manifest.json")).unwrap()).unwrap()
    }

    pub fn library(&self, name: &str) -> Library {
        Library::parse(&fs::read(self.out.join(format!("{name}.library.json"))).unwrap()).unwrap()
    }

    /// Each handle's path and parameter types, like `ops::k(*mut i32)`.
    pub fn handles(&self) -> Vec<String> {
        let types = |params: &[cuda_image::Param]| cuda_image::__private::list(params.iter().map(|param| param.ty()));
        self.manifest()
            .kernels
            .iter()
            .map(|kernel| format!("{}({})", kernel.path.join("::"), types(kernel.info.params())))
            .collect()
    }

    /// The bundle's images, like `sm_80 cubin, compute_80 PTX`.
    pub fn images(&self) -> String {
        let bytes = self.fatbin();
        cuda_image::__private::list(
            cuda_image::Fatbin::parse(&bytes).unwrap().entries().iter().map(|entry| entry.image()),
        )
    }

    /// The text of the bundle's first PTX.
    pub fn ptx(&self) -> String {
        let bytes = self.fatbin();
        let fatbin = cuda_image::Fatbin::parse(&bytes).unwrap();
        let entry = fatbin.entries().iter().find(|entry| entry.kind() == cuda_image::EntryKind::Ptx).unwrap();
        String::from_utf8(entry.data().unwrap().into()).unwrap()
    }
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        let lines = self.text.lines().filter(|line| !line.starts_with("cargo::rerun"));
        assert!(self.succeeded, "{}", lines.collect::<Vec<_>>().join("\n"));
        self
    }

    /// The values of one kind of line for Cargo.
    pub fn directives(&self, key: &str) -> Vec<&str> {
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix("cargo::")?.strip_prefix(key)?.strip_prefix('='))
            .collect()
    }

    pub fn warnings(&self) -> String {
        self.directives("warning").join("\n")
    }

    /// The steps beyond asking the preprocessor, which every build does.
    pub fn work(&self) -> Vec<&str> {
        self.steps
            .iter()
            .map(String::as_str)
            .filter(|step| !step.starts_with("preprocess ") && !step.starts_with("scan "))
            .collect()
    }

    /// What the steps of one kind worked on.
    pub fn ran(&self, action: &str) -> Vec<&str> {
        self.steps.iter().filter_map(|step| step.strip_prefix(action)?.strip_prefix(' ')).collect()
    }
}
