#!/usr/bin/env python3
"""Usage: cold.py PROGRAMS CRATE ROUNDS

Times a cold build of candle-kernels' 26 files and the first load of its 11 modules, as published and as ported. PROGRAMS has
the two build scripts that candle.py makes programs of, and CRATE is a copy of candle-kernels. It needs a GPU, which both
scripts build for, and nvcc on PATH, but no cargo.
"""

import ctypes
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from serve import ScriptRun

EXTENSIONS = {"ported": "fatbin", "published": "ptx"}
# One kernel of each module.
KERNELS = {
    "affine": "affine_f32",
    "binary": "badd_f32",
    "cast": "cast_f32_f16",
    "conv": "conv1d_f32",
    "fill": "fill_f32",
    "indexing": "gather_u32_f32",
    "quantized": "quantize_q8_1",
    "reduce": "softmax_f32",
    "sort": "asort_asc_f32",
    "ternary": "where_u8_f32",
    "unary": "uexp_f32",
}


def load(out_dir, extension):
    driver = ctypes.CDLL("libcuda.so.1")
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    for name, kernel in KERNELS.items():
        image = Path(out_dir, f"{name}.{extension}").read_bytes()
        assert driver.cuModuleLoadData(ctypes.byref(module), image) == 0
        assert driver.cuModuleGetFunction(ctypes.byref(function), module, kernel.encode()) == 0


def build_and_load(programs, crate, side):
    build = ScriptRun(programs / side, crate)
    with_empty_cache = os.environ | {"CUDA_CACHE_PATH": str(build.cache.with_name("driver"))}
    start = time.perf_counter()
    subprocess.run([sys.executable, Path(__file__).resolve(), "--load", build.out_dir, side], env=with_empty_cache, check=True)
    building, loading = build.seconds, time.perf_counter() - start
    if side == "ported":
        # Kept for a trace viewer.
        shutil.copy(build.out_dir / "cuda-build-trace.json", "port-trace.json")
    print(f"{side}: build {building:.1f} s, first load {loading:.1f} s", flush=True)
    return building + loading


def compare(programs, crate, rounds):
    ratios = []
    for number in range(rounds):
        sides = list(EXTENSIONS) if number % 2 == 0 else reversed(EXTENSIONS)
        total = {side: build_and_load(programs, crate, side) for side in sides}
        ratios.append(total["ported"] / total["published"])
    print(f"ported: {statistics.median(ratios):.3f} [{min(ratios):.3f}, {max(ratios):.3f}] of published")


match sys.argv[1:]:
    case ["--load", out_dir, side]:
        load(out_dir, EXTENSIONS[side])
    case [programs, crate, rounds]:
        compare(Path(programs).resolve(), Path(crate).resolve(), int(rounds))
    case _:
        sys.exit(__doc__)
