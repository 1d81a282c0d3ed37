#!/usr/bin/env bash
# Runs a command of Cargo's on this crate. cuda-core runs bindgen, so this first gets libclang and the headers that it reads.
set -euo pipefail
cd "$(dirname "$0")"
tools=$PWD/target/tools
if [[ ! -e $tools/targets ]]; then
    micromamba create -qy -p "$tools" -c conda-forge libclang=19 clang-19
    micromamba install -qy -p "$tools" -c conda-forge --no-deps cuda-{cudart,crt}-dev_linux-64=13.0 libcurand-dev=10.4.0
fi
export CUDA_TOOLKIT_PATH=$tools LIBCLANG_PATH=$tools/lib BINDGEN_EXTRA_CLANG_ARGS=-resource-dir=$tools/lib/clang/19
exec cargo "$@"
