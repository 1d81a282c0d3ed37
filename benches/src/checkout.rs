//! A copy of candle's sources to build in, and the ways to look at what a build has done.

use crate::{Usage, again, run, timed};
use cuda_rt::cuda_image::__private::demangle;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The flags of candle's own build script.
pub const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];

/// A crate's folder, with the sources in `src` and an empty `out`.
pub struct Checkout(TempDir);

/// The steps of one kind.
#[derive(Default)]
struct Steps<'a> {
    count: usize,
    seconds: f64,
    files: BTreeSet<&'a str>,
    archs: BTreeSet<&'a str>,
}

impl Checkout {
    pub fn new(sources: &Path) -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        fs::create_dir(this.path("out")).unwrap();
        run(Command::new("cp").arg("-rT").arg(sources).arg(this.path("src")));
        // A build does not record its scan of a file that was saved a moment ago, and a checkout is older than that.
        std::thread::sleep(std::time::Duration::from_millis(2100));
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a build script, or a program, with the compiler caches that are in `caches`.
    pub fn script(&self, args: &[&str], caches: &Self) -> Usage {
        let mut command = again(args);
        command.current_dir(&self.0).env("CARGO_MANIFEST_DIR", self.0.path()).env("OUT_DIR", self.path("out"));
        command.env("CUDA_BUILD_CACHE", caches.path("cache")).env("CUDA_CACHE_PATH", caches.path("jit"));
        timed(|| drop(run(command.env("CUDA_COMPUTE_CAP", "90").env("CUDA_BUILD_PROGRESS", "off"))))
    }

    /// Plain nvcc for a list like `80;90`, with PTX for the last.
    pub fn stock_nvcc(&self, archs: &str) -> Command {
        let cubins = archs.split(';').map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
        let ptx = archs.rsplit(';').take(1).map(|arch| format!("-gencode=arch=compute_{arch},code=compute_{arch}"));
        let mut nvcc = Command::new("nvcc");
        nvcc.current_dir(&self.0).arg("-t0").args(FLAGS).args(cubins.chain(ptx));
        nvcc
    }

    /// The events of the last build's trace.
    pub fn events(&self) -> Vec<serde_json::Value> {
        let trace = fs::read(self.path("out/cuda-build-trace.json")).unwrap();
        let mut trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
        serde_json::from_value(trace["traceEvents"].take()).unwrap()
    }

    /// The steps of the last build: for each kind, how many ran, for how long, for which files and for which architectures.
    pub fn steps(&self) -> String {
        let events = self.events();
        let mut kinds: BTreeMap<&str, Steps<'_>> = BTreeMap::new();
        for event in &events {
            let action = event["cat"].as_str().unwrap();
            let mut subject = event["name"].as_str().unwrap()[action.len()..].split(" for ");
            let steps = kinds.entry(action).or_default();
            steps.count += 1;
            steps.seconds += event["dur"].as_f64().unwrap() / 1e6;
            steps.files.extend(subject.next());
            steps.archs.extend(subject.next());
        }
        let line = |(kind, Steps { count, seconds, files, archs })| {
            format!("\n  {count} x {kind}: {seconds:.1} s, {} files, {archs:?}", files.len())
        };
        if kinds.is_empty() { " none".to_owned() } else { kinds.into_iter().map(line).collect() }
    }
}

/// Times `work` on all the items at once.
pub fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) -> Usage {
    timed(|| std::thread::scope(|scope| items.iter().for_each(|item| drop(scope.spawn(|| work(item))))))
}

/// Prints how many kernels of one of stock's files have other instructions in ours.
pub fn compare_instructions(what: &str, ours: &Path, stock: &Path) {
    let [ours, stock] = std::thread::scope(|scope| {
        [ours, stock].map(|file| scope.spawn(move || instructions(file))).map(|thread| thread.join().unwrap())
    });
    let differing = stock.iter().filter(|(kernel, code)| ours.get(*kernel) != Some(code)).count();
    println!("instructions of {what}: {differing} of {} kernels differ; we have {}", stock.len(), ours.len());
}

/// The instructions of each kernel, by architecture and name.
fn instructions(file: &Path) -> BTreeMap<String, String> {
    let listing = run(Command::new("cuobjdump").arg("-sass").arg(file));
    let mut kernels = BTreeMap::new();
    for (arch, cubin) in listing.split("code for ").skip(1).filter_map(|cubin| cubin.split_once('\n')) {
        for (symbol, body) in cubin.split("Function : ").skip(1).filter_map(|function| function.split_once('\n')) {
            let code = body.lines().map(str::trim).filter(|line| line.starts_with("/*")).collect();
            kernels.insert(format!("{arch} {}", without_module_id(symbol)), code);
        }
    }
    kernels
}

/// A kernel's C++ name. nvcc puts what is private to a file in a namespace that has a hash of the file's path.
fn without_module_id(symbol: &str) -> String {
    let name = demangle(symbol).to_string();
    name.split_inclusive("::").map(|segment| segment.split("_INTERNAL_").next().unwrap()).collect()
}
