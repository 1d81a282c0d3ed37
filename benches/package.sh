#!/usr/bin/env bash
# Puts the benchmarks, candle's tests and candle's sources in a folder, to run on a GPU host that needs no cargo.
set -euo pipefail
folder=$(realpath -m "$1")
mkdir -p "$folder/candle-sources"
cd "$(dirname "$0")"
export CUDA_BUILD_ARCHS="80-real;86-real;89-real;90-real;120-real;90-virtual;120-virtual"

cargo build --bin bench-build --bin bench-run
cargo build --bin bench-run --release
tests=$(cargo test -p candle-bundles --test candle --no-run 2>&1 | tee -a /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
strip -o "$folder/bench-build" target/debug/bench-build
strip -o "$folder/bench-run" target/release/bench-run
strip -o "$folder/bench-run-debug" target/debug/bench-run
strip -o "$folder/candle" "$tests"
sources=$(sed -n 's/^cargo::rustc-env=CANDLE_SOURCES=//p' target/release/build/candle-bundles-*/output | head -1)
cp "$sources"/*.cu "$sources"/*.cuh "$folder/candle-sources"
