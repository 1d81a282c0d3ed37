#!/usr/bin/env bash
# `build DIR` puts the GPU tests and the examples in DIR. `run DIR` runs them, on a host that needs no cargo.
set -euo pipefail
action=$1 folder=$2
examples=(saxpy reduce hopper linking plugin launcher sort raw)

if [[ $action == build ]]; then
    mkdir -p "$folder"
    build_tests() {
        tests=$(cargo test --workspace --test gpu --no-run 2>&1 | tee -a /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
        strip -o "$folder/$1" "$tests"
    }
    cargo build --workspace

    # The same tests, and the sort, as their users would get them.
    trap 'rm -rf tests/cuda-prepared examples/sort/cuda-prepared' EXIT
    for package in cuda-tests sort; do target/debug/fatbin prepare -p $package; done
    build_tests gpu-prepared
    CUDA_BUILD_PREPARED=only cargo build -p sort
    strip -o "$folder/sort-prepared" target/debug/sort
    rm -r tests/cuda-prepared examples/sort/cuda-prepared

    build_tests gpu
    cargo build --workspace
    # By itself, so that no other crate turns the feature `cudarc` on.
    cargo build -p raw
    for example in "${examples[@]}" overrun; do strip -o "$folder/$example" "target/debug/$example"; done
    tests/adapters/cargo.sh build
    strip -o "$folder/adapters" tests/adapters/target/debug/adapters
    exit
fi

status=0
for tests in gpu gpu-prepared; do "$folder/$tests" --ignored || status=1; done
for example in "${examples[@]}" adapters sort-prepared; do "$folder/$example" || status=1; done
# It loads no library of CUDA's but the driver.
LD_DEBUG=files "$folder/sort-prepared" 2>&1 | grep -E 'file=lib(cu[^d]|cudart|nvrtc|nvJit)' && status=1
# The tests provoke driver errors on purpose, so only memory errors count.
compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 "$folder/gpu" --ignored --quiet || status=1
for example in launcher sort raw; do
    compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 "$folder/$example" || status=1
done
# With `-lineinfo`, a fault is reported at its file and line.
line=$(grep -n 'the line at fault' "$(dirname "$0")/kernels/overrun.cu" | cut -d: -f1)
for product in bundle library; do
    report=$(compute-sanitizer --tool memcheck --strip-paths no "$folder/overrun" $product 2>&1 || true)
    grep -m1 "tests/kernels/overrun.cu:$line" <<<"$report" || { echo "$report"; status=1; }
done
exit $status
