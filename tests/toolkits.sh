#!/usr/bin/env bash
# Runs the suite with nvcc 12.4, 13.0 and 13.5, and the tests that need sccache or a large download, and checks the oldest Rust.
# It needs micromamba and pip, and installs everything under target/toolkits.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$PWD/target/toolkits

conda() { [[ -d $home/$1 ]] || micromamba create -qy -p "$home/$1" -c conda-forge "${@:2}"; }
wheels() { [[ -d $home/$1 ]] || python3 -m pip install -q --target "$home/$1" "cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==$1"; }
conda sccache sccache
conda rust rust=1.89
conda 12.4 cuda-nvcc=12.4 cuda-cudart-dev cuda-cccl
wheels 13.0.2
wheels 13.5.0

for bin in 12.4/bin 13.5.0/nvidia/cu13/bin 13.0.2/nvidia/cu13/bin; do
    export NVCC=$home/$bin/nvcc
    "$NVCC" --version | grep release
    cargo test --workspace --no-fail-fast
    PATH=$home/sccache/bin:$PATH cargo test --workspace --test build -- --ignored
done
PATH=$home/rust/bin:$PATH cargo check --workspace --all-features --all-targets --target-dir "$home/rust-target"
