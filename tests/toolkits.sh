#!/usr/bin/env bash
# Runs what `.ci/run` leaves out for its size: the suite with nvcc 12.0, 12.4, 13.0 and 13.5, libraries with clang, the oldest Rust,
# the MSVC target, and a comparison of the API with the last release.
# It needs micromamba, pip and the repository's history, and installs everything under target/toolkits.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$PWD/target/toolkits
release=3772935
packages=(-p cuda-image -p cuda-build -p cuda-macros -p cuda-bundle-rt)

conda() { [[ -d $home/$1 ]] || micromamba create -qy -p "$home/$1" -c conda-forge "${@:2}"; }
wheels() { [[ -d $home/$1 ]] || python3 -m pip install -q --target "$home/$1" "cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==$1"; }
sccache=$(tests/sccache.sh)
conda clang clangxx=19 clang-tools=19
conda rust rust=1.89 rust-std-x86_64-pc-windows-msvc=1.89
conda 12.0 cuda-nvcc=12.0 cuda-version=12.0 cuda-cudart-dev cuda-cudart-static cuda-cccl
conda cuobjdump cuda-cuobjdump=12.1 cuda-nvdisasm=12.1
conda 12.4 cuda-nvcc=12.4 cuda-cudart-dev cuda-cccl
wheels 13.0.2
wheels 13.5.0
[[ -d $home/semver ]] || cargo install --quiet --debug --locked --root "$home/semver" cargo-semver-checks

status=0
for bin in 12.0/bin 12.4/bin 13.5.0/nvidia/cu13/bin 13.0.2/nvidia/cu13/bin; do
    export NVCC=$home/$bin/nvcc
    if [[ $bin == 12.0/* ]]; then export TEST_CUOBJDUMP=$home/cuobjdump/bin; else unset TEST_CUOBJDUMP; fi
    "$NVCC" --version | grep release
    cargo test --workspace --no-fail-fast || status=1
    PATH=$sccache:$PATH:$home/clang/bin cargo test --workspace --test build -- --ignored || status=1
done
TEST_CCBIN=$home/clang/bin/clang++ cargo test --workspace --test build -- --include-ignored library:: || status=1
# As users get them, with no optional feature.
cargo clippy -p cuda-build -p cuda-bundle-rt -- -D warnings || status=1

oldest() { PATH=$home/rust/bin:$PATH cargo check --target-dir "$home/rust-target" --all-features "$@"; }
oldest --workspace --all-targets || status=1
# blake3's assembly needs MSVC's assembler, so its Rust version stands in.
CARGO_FEATURE_PURE=1 oldest "${packages[@]}" --target x86_64-pc-windows-msvc || status=1
# A new version number would excuse any break, so the comparison is told to allow only additions.
PATH=$home/semver/bin:$PATH cargo semver-checks "${packages[@]}" --baseline-rev $release --release-type minor || status=1
exit $status
