//! What it costs to keep the API of the architectures that are not built. Usage:
//! `bench-narrow ROUNDS [cub] [nvshmem=INCLUDE_FOLDER] [edit] [many]`, with nvcc on PATH. It needs no GPU.
//!
//! Build it without optimisation, as Cargo builds build scripts.

use cuda_benches::checkout::Checkout;
use cuda_benches::{Samples, alternate, report};
use cuda_build::Build;
use std::{env, fs};

const CUB: &str = "#include <cub/cub.cuh>
__global__ void total(const int *in, int *out) {
    using Reduce = cub::BlockReduce<int, 128>;
    __shared__ Reduce::TempStorage storage;
    int sum = Reduce(storage).Sum(in[threadIdx.x]);
    if (threadIdx.x == 0) *out = sum;
}";
const NVSHMEM: &str = "#include <nvshmem.h>\n__global__ void put(int *p) { nvshmem_int_p(p, nvshmem_my_pe(), 0); }";

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [list @ ("--narrowed" | "--alone"), include @ ..] => {
            let mut build = Build::new();
            build.glob("src/*.cu");
            if *list == "--alone" {
                build.archs("90");
            }
            if let [include] = include {
                build.include(include).flag("-rdc=true").relocatable(true);
            }
            build.compile_each();
        }
        [rounds, rows @ ..] => {
            // SAFETY: there is no other thread.
            unsafe { env::set_var("CUDA_BUILD_ARCHS", "90") };
            let rounds = rounds.parse().expect("a number of rounds");
            for row in rows {
                match (*row, row.strip_prefix("nvshmem=")) {
                    (_, Some(include)) => heavy_headers("NVSHMEM", NVSHMEM, &[include], rounds),
                    ("cub", _) => heavy_headers("CUB", CUB, &[], rounds),
                    ("edit", _) => edit_one_of(24, rounds),
                    ("many", _) => edit_one_of(300, rounds),
                    _ => eprintln!("there is no row `{row}`"),
                }
            }
        }
        [] => eprintln!("usage: bench-narrow ROUNDS [cub] [nvshmem=INCLUDE_FOLDER] [edit] [many]"),
    }
}

fn with_files(sources: impl Iterator<Item = String>) -> Checkout {
    let folder = tempfile::tempdir().unwrap();
    for (index, source) in sources.enumerate() {
        fs::write(folder.path().join(format!("k{index}.cu")), source).unwrap();
    }
    Checkout::new(folder.path())
}

fn heavy_headers(what: &str, source: &str, include: &[&str], rounds: usize) {
    let [narrowed, alone] = alternate(rounds, |side| {
        let checkout = with_files([source.to_owned()].into_iter());
        checkout.script(&[&[["--narrowed", "--alone"][side]], include].concat(), &checkout).cpu
    });
    report(&format!("a small kernel with {what}, narrowed, CPU"), "s", &narrowed, ("that architecture alone", &alone));
}

fn edit_one_of(count: usize, rounds: usize) {
    let kernel = |index: usize, value: usize| format!("__global__ void k{index}(float *p) {{ *p += {value}; }}\n");
    let checkouts = [count, 2].map(|count| with_files((0..count).map(|index| kernel(index, 0))));
    checkouts.iter().for_each(|checkout| drop(checkout.script(&["--narrowed"], checkout)));
    let mut edits = 1..;
    let [many, two] = alternate(rounds, |side| {
        let checkout = &checkouts[side];
        fs::write(checkout.path("src/k0.cu"), kernel(0, edits.next().unwrap())).unwrap();
        checkout.script(&["--narrowed"], checkout).cpu
    });
    report(&format!("edit one of {count} files, narrowed, CPU"), "s", &many, ("one of 2", &two));
    let each = many.0.iter().zip(&two.0).map(|(many, two)| (many - two) * 1e3 / (count - 2) as f64);
    println!("each file that was not edited: {} ms", Samples(each.collect()).show(0));
}
