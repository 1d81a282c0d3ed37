#!/usr/bin/env bash
# Fuzzes each parser for SECONDS (600), under a memory cap, on one core each.
# Usage: fuzz/run.sh [SECONDS [TARGET...]]. It needs cargo-fuzz, and nvcc on PATH to make seeds.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600} targets=${*:2}
samples=../cuda-image/tests/corpus

mkdir -p corpus/{fatbin,cubin,ptx,lowered_c,line_markers,arch_list,flags,host_object,stubs,changed_kernels,configuration} target/seeds
cp ../tests/fixtures/format-3-pieces/cuda-prepared/*.json corpus/configuration
cp $samples/*.{fatbin,o,a} corpus/fatbin
cp $samples/*.cubin corpus/cubin
for name in types names; do
    nvcc -cubin -arch=sm_90 --keep --keep-dir target/seeds -o target/seeds/$name.cubin ../tests/kernels/$name.cu
    cp target/seeds/$name.ptx corpus/ptx
    grep -v '^#' target/seeds/$name.cudafe1.gpu | tail -c 16000 >corpus/lowered_c/$name
    tail -c 4000 target/seeds/$name.cudafe1.stub.c >corpus/stubs/$name
    grep -hv '^#' target/seeds/$name.{cudafe1.gpu,ptx} >corpus/changed_kernels/$name
    grep -m50 '^#' target/seeds/$name.cpp1.ii >corpus/line_markers/$name
done
describe() { nvcc -c -Xcompiler=-gdwarf-4,-ffunction-sections,-fdata-sections "$@"; }
describe ../tests/kernels/host/values.cpp -o corpus/host_object/values.o
describe ../tests/kernels/host/plain.c -o corpus/host_object/plain.o
echo 'template <class T> static T f(T x) { return x; } auto instance = &f<int>; int g(); static int added = g();' >target/seeds/instance.cpp
describe target/seeds/instance.cpp -o corpus/host_object/instance.o
cp corpus/host_object/instance.o corpus/stubs
cc -shared -fPIC -Wl,-soname,libplain.so.1 ../tests/kernels/host/plain.c -o corpus/stubs/libplain.so
echo '#if __has_include(<a.h>)' >corpus/line_markers/probe
printf '%s\n' '# 1 "a" 1' '#define A' 'template <class T> static __attribute__((device)) T v; namespace n {' \
    'extern "C" __attribute__((global)) void k(int) { R"x()x"; } }' >corpus/line_markers/marks
echo ' double rsqrt(double x); double rsqrt (double) noexcept;' >corpus/line_markers/clash
printf '%s' 'A=1,T=pair<int,X>,F(x,y)="a\,b" -Iinc' >corpus/flags/list
printf '80;8.6+PTX, sm_90a compute_100f-virtual all-major Ada' >corpus/arch_list/list

# The parsers have no unsafe code, so a sanitizer would only slow them down, and stable Rust will do.
cargo fuzz build --sanitizer none --debug-assertions
printf '%s\n' ${targets:-$(cargo fuzz list)} | xargs -P "$(nproc)" -I{} sh -c \
    "cargo fuzz run --sanitizer none --debug-assertions {} -- -max_total_time=$seconds -timeout=5 -rss_limit_mb=512 \
     -malloc_limit_mb=64 -max_len=65536 >target/{}.log 2>&1; status=\$?; echo {}: \$(tail -1 target/{}.log); exit \$status"
