//! A build script that builds the bundles declared in the current folder's `Cargo.toml`, without Cargo.

fn main() {
    cuda_build::compile_manifest();
}
