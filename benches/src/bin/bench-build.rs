//! Build times and sizes. Usage: `bench-build CANDLE_SOURCES ROUNDS [cold] [narrowing] [start]`, with nvcc and cuobjdump on PATH.
//!
//! Build it without optimisation, as Cargo builds build scripts. `start` needs a Hopper GPU.

use cuda_benches::checkout::{Checkout, FLAGS, compare_instructions, in_parallel};
use cuda_benches::{Samples, Usage, alternate, report, run};
use cuda_build::{Build, Compression};
use cuda_rt::cudarc::driver::sys;
use std::path::Path;
use std::{env, fs};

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
        // It names no architecture, so `CUDA_COMPUTE_CAP` narrows the default ones.
        ["--narrowed"] => FLAGS.iter().fold(Build::new().files(files()), Build::flag).compile_each(),
        ["--cudaforge"] => drop(cudaforge::KernelBuilder::new().source_files(files()).args(FLAGS).build_ptx().unwrap()),
        ["--bindgen_cuda"] => {
            let builder = bindgen_cuda::Builder::default().kernel_paths(files());
            FLAGS.into_iter().fold(builder, |builder, flag| builder.arg(flag)).build_ptx().unwrap();
        }
        ["--load", extension] => load(extension),
        [sources, rounds, rows @ ..] => {
            let (sources, rounds) = (Path::new(sources), rounds.parse().expect("a number of rounds"));
            rows.contains(&"cold").then(|| cold(sources, rounds));
            rows.contains(&"narrowing").then(|| narrowing(sources));
            rows.contains(&"start").then(|| first_start(sources, rounds));
        }
        _ => eprintln!("usage: bench-build CANDLE_SOURCES ROUNDS [cold] [narrowing] [start]"),
    }
}

fn stock(checkout: &Checkout) -> Usage {
    in_parallel(&KERNELS, |(file, _)| {
        let mut nvcc = checkout.stock_nvcc(ARCHS.trim_end_matches("+PTX"));
        run(nvcc.args(["-fatbin", &format!("src/{file}.cu"), "-o", &format!("out/{file}.fatbin")]));
    })
}

fn megabytes(checkout: &Checkout) -> Samples {
    let bytes = KERNELS.map(|(file, _)| fs::metadata(checkout.path(&format!("out/{file}.fatbin"))).unwrap().len());
    Samples(vec![bytes.iter().sum::<u64>() as f64 / 1e6])
}

fn cold(sources: &Path, rounds: usize) {
    let build = ["--ours", ARCHS, "Balance"];
    let (mut last, mut cpu, mut warm) = ([None, None], [Samples::default(), Samples::default()], Samples::default());
    let [ours, stock] = alternate(rounds, |side| {
        let checkout = last[side].insert(Checkout::new(sources));
        let usage = if side == 0 { checkout.script(&build, checkout) } else { stock(checkout) };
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
    in_parallel(&KERNELS, |(file, _)| {
        let fatbin = format!("out/{file}.fatbin");
        compare_instructions(file, &ours.path(&fatbin), &stock.path(&fatbin));
    });
    for mode in ["None", "Speed", "Size", "Balance"] {
        ours.script(&["--ours", ARCHS, mode], &ours);
        report(&format!("embedded bytes, {mode}"), "MB", &megabytes(&ours), ("stock", &megabytes(&stock)));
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

fn narrowing(sources: &Path) {
    let checkout = Checkout::new(sources);
    checkout.script(&["--narrowed"], &checkout);
    let (mut narrowing, mut all) = (0.0, 0.0);
    for event in checkout.events() {
        let seconds = event["dur"].as_f64().unwrap() / 1e6;
        let target = event["name"].as_str().unwrap().split_once(" for ").map(|(_, target)| target);
        let is_for_another = target.is_some_and(|target| !target.contains("90"));
        // Even the built architecture's own code is read only to compare the others with.
        let action = event["cat"].as_str().unwrap();
        narrowing += if is_for_another || action == "expand" || action.contains("own code") { seconds } else { 0.0 };
        all += seconds;
    }
    report("keeping the other architectures' API", "s", &Samples(vec![narrowing]), ("all steps", &Samples(vec![all])));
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
