//! cuda-build and `cargo fatbin` against the real nvcc, with cuobjdump as the judge.

#![cfg(target_os = "linux")]

mod api;
mod archs;
mod cache;
mod cache_faults;
mod cargo;
mod command;
mod downstream;
mod driver;
mod imports;
mod launcher;
mod link;
mod macros;
mod pipeline;
mod prepared;
mod project;
mod released;
mod text;
mod toolkit;
mod tools;

/// The smallest kernel.
const K: &str = "extern \"C\" __global__ void k(int *p) { *p = 1; }\n";
/// The same, storing the macro `N`.
const K_OF_N: &str = "extern \"C\" __global__ void k(int *p) { *p = N; }\n";
