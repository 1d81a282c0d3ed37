#!/usr/bin/env bash
# Puts the benchmarks, the tests of candle and CUTLASS, and candle's sources in a folder, to run on a GPU host that needs no cargo.
set -euo pipefail
folder=$(realpath -m "$1")
mkdir -p "$folder"
cd "$(dirname "$0")"

package_test() {
    built=$(cargo test -p "$1" --test "$2" --no-run 2>&1 | tee -a /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
    strip -o "$folder/$2" "$built"
}
package_test candle-launchers launchers
package_test cutlass-gemms gemms

export CUDA_BUILD_ARCHS="80-real;86-real;89-real;90-real;120-real;90-virtual;120-virtual"
cargo build --bin bench-build --bin bench-edit --bin bench-library --bin bench-narrow --bin bench-run
cargo build --bin bench-order --bin bench-run --release
package_test candle-bundles candle
package_test candle-bundles families
strip -o "$folder/bench-build" target/debug/bench-build
strip -o "$folder/bench-edit" target/debug/bench-edit
strip -o "$folder/bench-library" target/debug/bench-library
strip -o "$folder/bench-narrow" target/debug/bench-narrow
strip -o "$folder/bench-order" target/release/bench-order
strip -o "$folder/bench-run" target/release/bench-run
strip -o "$folder/bench-run-debug" target/debug/bench-run
sources=$(sed -n 's/^cargo::rustc-env=CANDLE_SOURCES=//p' target/release/build/candle-bundles-*/output | head -1)
cp -rT "$sources" "$folder/candle-sources"
