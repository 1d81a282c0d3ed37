//! Build times and sizes. Usage: `bench-build CANDLE_SOURCES ROUNDS [cold] [start]`, with nvcc and cuobjdump on PATH.
//!
//! Build it without optimisation, as Cargo builds build scripts. `start` needs a Hopper GPU.

use cuda_benches::{Samples, Usage, again, alternate, report, run, timed};
use cuda_build::{Build, Compression};
use cuda_rt::cudarc::driver::sys;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use tempfile::TempDir;

const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];
const ARCHS: &str = "80;86;89;90;120+PTX";

/// One kernel of each file.
const KERNELS: [(&str, &str); 11] = [
    ("affine", "affine_f32"),
    ("binary", "badd_f32"),
    ("cast", "cast_f32_f16"),
    ("conv", "conv1d_f32"),
    ("fill", "fill_f32"),
    ("indexing", "gather_u32_f32"),
    ("quantized", "quantize_q8_1"),
    ("reduce", "softmax_f32"),
    ("sort", "asort_asc_f32"),
    ("ternary", "where_u8_f32"),
    ("unary", "uexp_f32"),
];

fn files() -> Vec<String> {
    KERNELS.map(|(file, _)| format!("src/{file}.cu")).into()
}

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--ours", archs, mode] => {
            let modes = [Compression::Balance, Compression::None, Compression::Speed, Compression::Size];
            let mut build = Build::new();
            build
                .files(files())
                .archs(archs)
                .compression(modes.into_iter().find(|m| format!("{m:?}") == *mode).unwrap());
            FLAGS.iter().fold(&mut build, Build::flag).compile_each();
        }
        ["--cudaforge"] => drop(cudaforge::KernelBuilder::new().source_files(files()).args(FLAGS).build_ptx().unwrap()),
        ["--bindgen_cuda"] => {
            let builder = bindgen_cuda::Builder::default().kernel_paths(files());
            FLAGS.into_iter().fold(builder, |builder, flag| builder.arg(flag)).build_ptx().unwrap();
        }
        ["--load", extension] => load(extension),
        [sources, rounds, rows @ ..] => {
            let (sources, rounds) = (Path::new(sources), rounds.parse().expect("a number of rounds"));
            rows.contains(&"cold").then(|| cold(sources, rounds));
            rows.contains(&"start").then(|| first_start(sources, rounds));
        }
        _ => eprintln!("usage: bench-build CANDLE_SOURCES ROUNDS [cold] [start]"),
    }
}

/// A crate's folder, with the sources in `src` and an empty `out`.
struct Checkout(TempDir);

impl Checkout {
    fn new(sources: &Path) -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        ["src", "out"].iter().for_each(|folder| fs::create_dir(this.path(folder)).unwrap());
        for entry in fs::read_dir(sources).unwrap().flatten().filter(|entry| entry.path().is_file()) {
            fs::copy(entry.path(), this.path("src").join(entry.file_name())).unwrap();
        }
        // A build does not record its scan of a file that was saved a moment ago, and a checkout is older than that.
        std::thread::sleep(std::time::Duration::from_millis(2100));
        this
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a build script, or a program, with the compiler caches that are in `caches`.
    fn script(&self, args: &[&str], caches: &Self) -> Usage {
        let mut command = again(args);
        command.current_dir(&self.0).env("CARGO_MANIFEST_DIR", self.0.path()).env("OUT_DIR", self.path("out"));
        command.env("CUDA_BUILD_CACHE", caches.path("cache")).env("CUDA_CACHE_PATH", caches.path("jit"));
        timed(|| drop(run(command.env("CUDA_COMPUTE_CAP", "90").env("CUDA_BUILD_PROGRESS", "off"))))
    }

    fn stock(&self) -> Usage {
        let targets = ARCHS
            .trim_end_matches("+PTX")
            .split(';')
            .map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
        let targets: Vec<_> = targets.chain(["-gencode=arch=compute_120,code=compute_120".to_owned()]).collect();
        in_parallel(|file| {
            let mut nvcc = Command::new("nvcc");
            nvcc.current_dir(&self.0).args(["-t0", "-fatbin"]).args(FLAGS).args(&targets);
            run(nvcc.args([format!("src/{file}.cu"), "-o".to_owned(), format!("out/{file}.fatbin")]));
        })
    }

    fn megabytes(&self) -> Samples {
        let bytes = KERNELS.map(|(file, _)| fs::metadata(self.path(&format!("out/{file}.fatbin"))).unwrap().len());
        Samples(vec![bytes.iter().sum::<u64>() as f64 / 1e6])
    }

    /// The steps of the last build: for each kind, how many ran, for which files and for which architectures.
    fn steps(&self) -> String {
        let trace: serde_json::Value =
            serde_json::from_slice(&fs::read(self.path("out/cuda-build-trace.json")).unwrap()).unwrap();
        let mut kinds: BTreeMap<&str, (usize, BTreeSet<&str>, BTreeSet<&str>)> = BTreeMap::new();
        for event in trace["traceEvents"].as_array().unwrap() {
            let (file, arch) =
                event["name"].as_str().unwrap().split_once("src/").unwrap().1.split_once(" for ").unwrap();
            let (count, files, archs) = kinds.entry(event["cat"].as_str().unwrap()).or_default();
            (*count, _, _) = (*count + 1, files.insert(file), archs.insert(arch));
        }
        let line = |(kind, (count, files, archs)): (_, (_, BTreeSet<_>, _))| {
            format!("\n  {count} x {kind}: {} files, {archs:?}", files.len())
        };
        if kinds.is_empty() { " none".to_owned() } else { kinds.into_iter().map(line).collect() }
    }

    /// The instructions of each kernel, by architecture and name.
    fn instructions(&self, file: &str) -> BTreeMap<(String, String), String> {
        let listing = run(Command::new("cuobjdump").arg("-sass").arg(self.path(&format!("out/{file}.fatbin"))));
        let mut kernels = BTreeMap::new();
        for (arch, cubin) in listing.split("code for ").skip(1).filter_map(|cubin| cubin.split_once('\n')) {
            for (name, body) in cubin.split("Function : ").skip(1).filter_map(|function| function.split_once('\n')) {
                let code = body.lines().map(str::trim).filter(|line| line.starts_with("/*")).collect();
                kernels.insert((arch.to_owned(), name.to_owned()), code);
            }
        }
        kernels
    }
}

fn in_parallel(work: impl Fn(&str) + Sync) -> Usage {
    timed(|| std::thread::scope(|scope| KERNELS.iter().for_each(|(file, _)| drop(scope.spawn(|| work(file))))))
}

fn cold(sources: &Path, rounds: usize) {
    let build = ["--ours", ARCHS, "Balance"];
    let (mut last, mut cpu, mut warm) = ([None, None], [Samples::default(), Samples::default()], Samples::default());
    let [ours, stock] = alternate(rounds, |side| {
        let checkout = last[side].insert(Checkout::new(sources));
        let usage = if side == 0 { checkout.script(&build, checkout) } else { checkout.stock() };
        if side == 0 {
            // Kept for a trace viewer.
            fs::copy(checkout.path("out/cuda-build-trace.json"), "cold-trace.json").unwrap();
            let second = Checkout::new(sources);
            warm.0.push(second.script(&build, checkout).wall);
            println!("steps in a second checkout:{}", second.steps());
        }
        cpu[side].0.push(usage.cpu);
        usage.wall
    });
    report("cold build, wall", "s", &ours, ("stock", &stock));
    report("cold build, CPU", "s", &cpu[0], ("stock", &cpu[1]));
    report("second checkout", "s", &warm, ("cold", &ours));

    let [ours, stock] = last.map(Option::unwrap);
    in_parallel(|file| {
        let [ours, stock] = std::thread::scope(|s| {
            [&ours, &stock].map(|side| s.spawn(|| side.instructions(file))).map(|t| t.join().unwrap())
        });
        let differing = stock.iter().filter(|(kernel, code)| ours.get(kernel) != Some(code)).count();
        println!("instructions of {file}: {differing} of {} kernels differ; we have {}", stock.len(), ours.len());
    });
    for mode in ["None", "Speed", "Size", "Balance"] {
        ours.script(&["--ours", ARCHS, mode], &ours);
        report(&format!("embedded bytes, {mode}"), "MB", &ours.megabytes(), ("stock", &stock.megabytes()));
    }

    let edit = |what: &str, file: &str, line: &str, archs: &str| {
        let path = ours.path(file);
        fs::write(&path, format!("{line}{}", fs::read_to_string(&path).unwrap())).unwrap();
        let wall = ours.script(&["--ours", archs, "Balance"], &ours).wall;
        println!("{what}: {wall:.1} s, steps:{}", ours.steps());
    };
    edit("edit one file", "src/affine.cu", "__global__ void added(int *p) { *p = 1; }\n", ARCHS);
    edit(
        "edit a shared header",
        "src/compatibility.cuh",
        "// A comment.\n#pragma once\ninline __device__ int unused() { return 1; }\n",
        ARCHS,
    );
    edit("add one architecture", "src/affine.cu", "", &format!("{ARCHS};87"));
}

fn first_start(sources: &Path, rounds: usize) {
    let sides = [(&["--ours", "90", "Balance"][..], "fatbin"), (&["--cudaforge"], "ptx"), (&["--bindgen_cuda"], "ptx")];
    let [ours, cudaforge, bindgen_cuda] = alternate(rounds, |side| {
        let (checkout, (build, extension)) = (Checkout::new(sources), sides[side]);
        let [build, load] = [build, &["--load", extension]].map(|args| checkout.script(args, &checkout).wall);
        println!("{}: build {build:.1} s, load {load:.1} s", sides[side].0[0]);
        build + load
    });
    report("cold build and first load", "s", &ours, ("cudaforge", &cudaforge));
    report("cold build and first load", "s", &ours, ("bindgen_cuda", &bindgen_cuda));
}

/// Hands the driver each file that a build wrote, and gets one kernel from it.
fn load(extension: &str) {
    let _ctx = cuda_rt::context(0).unwrap();
    for (file, kernel) in KERNELS {
        let image = [fs::read(format!("out/{file}.{extension}")).unwrap(), vec![0]].concat();
        let (mut module, mut function) = (std::ptr::null_mut(), std::ptr::null_mut());
        // SAFETY: the image is whole, both strings end with a NUL, and the context is current.
        unsafe {
            sys::cuModuleLoadData(&mut module, image.as_ptr().cast()).result().unwrap();
            sys::cuModuleGetFunction(&mut function, module, format!("{kernel}\0").as_ptr().cast()).result().unwrap();
        }
    }
}
