//! Build times of a library. Usage: `bench-library CANDLE_SOURCES ROUNDS [changes] [instructions]`, with nvcc and cuobjdump
//! on PATH.
//!
//! Build it without optimisation, as Cargo builds build scripts.

use cuda_benches::checkout::{Checkout, FLAGS, compare_instructions, in_parallel};
use cuda_benches::{Samples, Usage, alternate, report, run};
use cuda_build::Build;
use std::path::Path;
use std::{env, fs};

const ARCHS: &str = "80;86;89;90";
/// In the order in which a library has them.
const FILES: [&str; 5] =
    ["mmq_gguf/mmq_instance_q4_0", "mmq_gguf/mmq_instance_q8_0", "mmvq_gguf", "moe/moe_gguf", "moe/moe_wmma"];
/// Those whose text does not depend on the list of architectures.
const INDEPENDENT: &str = "mmvq_gguf moe/moe_gguf";

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--ours", archs, files] => {
            let mut build = Build::new();
            build.files(files.split(' ').map(|file| format!("src/{file}.cu"))).archs(archs);
            FLAGS.iter().fold(&mut build, Build::flag).compile_static("launchers");
        }
        [sources, rounds, rows @ ..] => {
            let sources = Path::new(sources);
            let [ours, stock] = cold(sources, rounds.parse().expect("a number of rounds"));
            rows.contains(&"instructions").then(|| instructions(&ours, &stock));
            rows.contains(&"changes").then(|| changes(sources, &ours));
        }
        _ => eprintln!("usage: bench-library CANDLE_SOURCES ROUNDS [changes] [instructions]"),
    }
}

fn stem(file: &str) -> &str {
    file.rsplit('/').next().unwrap()
}

fn stock(checkout: &Checkout) -> Usage {
    in_parallel(&FILES, |file| {
        let mut nvcc = checkout.stock_nvcc(ARCHS);
        run(nvcc.args(["-Xcompiler=-fPIC", "-c", &format!("src/{file}.cu"), "-o", &format!("out/{}.o", stem(file))]));
    })
}

/// It gives our last checkout and stock's.
fn cold(sources: &Path, rounds: usize) -> [Checkout; 2] {
    let build = ["--ours", ARCHS, &FILES.join(" ")];
    let mut last = [None, None];
    let mut cpu = [Samples::default(), Samples::default()];
    let mut cleaned = Samples::default();
    let [ours, stock] = alternate(rounds, |side| {
        let checkout = last[side].insert(Checkout::new(sources));
        let usage = if side == 0 { checkout.script(&build, checkout) } else { stock(checkout) };
        if side == 0 {
            // Kept for a trace viewer.
            fs::copy(checkout.path("out/cuda-build-trace.json"), "library-trace.json").unwrap();
            println!("steps of a cold build:{}", checkout.steps());
            cleaned.0.push(Checkout::new(sources).script(&build, checkout).wall);
        }
        println!("{}: {:.1} s, {:.0} s of CPU", ["ours", "stock"][side], usage.wall, usage.cpu);
        cpu[side].0.push(usage.cpu);
        usage.wall
    });
    report("cold build, wall", "s", &ours, ("stock", &stock));
    report("cold build, CPU", "s", &cpu[0], ("stock", &cpu[1]));
    report("rebuild after a clean", "s", &cleaned, ("cold", &ours));
    last.map(Option::unwrap)
}

fn instructions(ours: &Checkout, stock: &Checkout) {
    in_parallel(&Vec::from_iter(FILES.iter().enumerate()), |(index, file)| {
        let fatbin = ours.path(&format!("out/launchers.objects/{index}-{}.cu.fatbin.o", stem(file)));
        compare_instructions(file, &fatbin, &stock.path(&format!("out/{}.o", stem(file))));
    });
}

/// `built` has all the files built.
fn changes(sources: &Path, built: &Checkout) {
    for file in FILES {
        let path = built.path(&format!("src/{file}.cu"));
        let added = format!("extern \"C\" int added_to_{}() {{ return 1; }}\n", stem(file));
        fs::write(&path, added + &fs::read_to_string(&path).unwrap()).unwrap();
    }
    let wall = built.script(&["--ours", ARCHS, &FILES.join(" ")], built).wall;
    println!("edit only host code, in every file: {wall:.1} s, steps:{}", built.steps());

    let checkout = Checkout::new(sources);
    let [cold, added] = [ARCHS.to_owned(), format!("{ARCHS};87")]
        .map(|archs| Samples(vec![checkout.script(&["--ours", &archs, INDEPENDENT], &checkout).wall]));
    report(&format!("add one architecture to {INDEPENDENT}"), "s", &added, ("their cold build", &cold));
    println!("its steps:{}", checkout.steps());
}
