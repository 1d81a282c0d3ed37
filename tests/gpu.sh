#!/usr/bin/env bash
# `build DIR` puts the GPU tests and the examples in DIR. `run DIR` runs them, on a host that needs no cargo.
set -euo pipefail
action=$1 folder=$2
examples=(saxpy reduce hopper linking plugin launcher sort raw decode)

if [[ $action == build ]]; then
    mkdir -p "$folder"
    build_tests() {
        tests=$(cargo test --workspace "${@:2}" --no-run 2>&1 | tee -a /dev/stderr | sed -n 's/.*Executable.*(\(.*\))/\1/p')
        strip -o "$folder/$1" "$tests"
    }
    cargo build --workspace

    # The same tests, and the sort, as their users would get them.
    trap 'rm -rf tests/cuda-prepared examples/sort/cuda-prepared' EXIT
    for package in cuda-tests sort; do target/debug/fatbin prepare -p $package; done
    build_tests gpu-prepared --test gpu
    CUDA_BUILD_PREPARED=only cargo build -p sort
    strip -o "$folder/sort-prepared" target/debug/sort
    rm -r tests/cuda-prepared examples/sort/cuda-prepared

    build_tests gpu --test gpu
    build_tests overrun-tests --bin overrun
    cargo build --workspace
    # By itself, so that no other crate turns the feature `cudarc` on.
    cargo build -p raw
    for example in "${examples[@]}" overrun fatbin; do strip -o "$folder/$example" "target/debug/$example"; done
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
for example in launcher sort raw decode hopper; do
    compute-sanitizer --tool memcheck --report-api-errors no --error-exitcode 1 "$folder/$example" || status=1
done
CUDA_KERNEL_DEBUG=1 "$folder/decode" || status=1

# Fails unless what a command prints has each of the patterns, which come before `--`. The command itself must fail.
reports() {
    local patterns=() report
    while [[ $1 != -- ]]; do patterns+=("$1") && shift; done
    report=$("${@:2}" 2>&1) && { echo "$* has passed"; status=1; }
    for pattern in "${patterns[@]}"; do grep -m1 -e "$pattern" <<<"$report" || { echo "$report"; status=1; }; done
}
reports '1 passed; 1 failed' 'with CUDA_KERNEL_DEBUG=1' -- "$folder/overrun-tests" --ignored --test-threads=1
reports '`overrun` (a grid of \[1, 1, 1\].* at tests/src/bin/overrun.rs:' -- env CUDA_KERNEL_DEBUG=1 "$folder/overrun" bundle
reports '`launch_overrun` has faulted.* at tests/src/bin/overrun.rs:' -- env CUDA_KERNEL_DEBUG=1 "$folder/overrun" library

# This host may have no Cargo. Its stand-in starts a program with the runner that it is told of, as Cargo does.
cat >"$folder/cargo" <<'EOT'
#!/usr/bin/env bash
IFS=, read -ra runner < <(tr -d '[]"' <<<"${2#*.runner=}")
exec "${runner[@]}" "${@:4}"
EOT
chmod +x "$folder/cargo"
sanitize=(env CARGO="$folder/cargo" "$folder/fatbin" sanitize -- run)
line=overrun.cu:$(grep -n 'the line at fault' "$(dirname "$0")/kernels/overrun.cu" | cut -d: -f1)
for product in bundle library; do reports "$line" -- "${sanitize[@]}" "$folder/overrun" $product; done
reports "$line" '1 passed; 1 failed' -- "${sanitize[@]}" "$folder/overrun-tests" --ignored
"${sanitize[@]}" "$folder/overrun-tests" --ignored the_test_after_it || status=1
exit $status
