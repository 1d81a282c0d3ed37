//! cuda-build and `cargo fatbin` against the real nvcc, with cuobjdump as the judge.

#![cfg(target_os = "linux")]

mod api;
mod archs;
mod cache;
mod cache_faults;
mod cargo;
mod command;
mod compile_fail;
mod debugging;
mod downstream;
mod driver;
mod editors;
mod exported;
mod families;
mod flags;
mod git;
mod imports;
mod incremental;
mod independent;
mod launcher;
mod library;
mod like_nvcc;
mod link;
mod macros;
mod memory;
mod messages;
mod narrowing;
mod nearer;
mod noticed;
mod pipeline;
mod prepared;
mod prepared_formats;
mod project;
mod random_edits;
mod random_kernel_edits;
mod random_types;
mod scripts;
mod set_ups;
mod shipping;
mod stale;
mod text;
mod toolkit;
mod tools;
mod types;
mod windows;

/// The smallest kernel.
const K: &str = "extern \"C\" __global__ void k(int *p) { *p = 1; }\n";
/// The same, storing the macro `N`.
const K_OF_N: &str = "extern \"C\" __global__ void k(int *p) { *p = N; }\n";

/// The generators of a differential test: `usual` of them, or as many as the variable `TEST_SEEDS` says.
fn seeded(usual: u64) -> impl Iterator<Item = cuda_tests::random::Random> {
    let count = std::env::var("TEST_SEEDS").map_or(usual, |count| count.parse().expect("TEST_SEEDS is a number"));
    (1..=count).map(|seed| {
        println!("seed {seed}");
        cuda_tests::random::Random::new(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    })
}
