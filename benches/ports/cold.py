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
import tempfile
import time
from pathlib import Path

TARGET = "x86_64-unknown-linux-gnu"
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


def seconds(command, crate, environment):
    start = time.perf_counter()
    run = subprocess.run(command, cwd=crate, env=environment, capture_output=True, text=True)
    errors = [line for line in run.stdout.splitlines() if line.startswith("cargo::error")]
    if run.returncode != 0 or errors:
        sys.exit("\n".join([*errors, run.stderr]))
    return time.perf_counter() - start


def build_and_load(programs, crate, side):
    with tempfile.TemporaryDirectory() as home:
        out_dir = Path(home, "out")
        out_dir.mkdir()
        of_cargo = {"OUT_DIR": out_dir, "CARGO_MANIFEST_DIR": crate, "TARGET": TARGET, "HOST": TARGET, "OPT_LEVEL": "3"}
        empty_caches = {"CUDA_BUILD_CACHE": Path(home, "ours"), "CUDA_CACHE_PATH": Path(home, "driver")}
        environment = os.environ | {name: str(value) for name, value in (of_cargo | empty_caches).items()}
        building = seconds([programs / side], crate, environment)
        loading = seconds([sys.executable, Path(__file__).resolve(), "--load", out_dir, side], crate, environment)
        if side == "ported":
            # Kept for a trace viewer.
            shutil.copy(out_dir / "cuda-build-trace.json", "port-trace.json")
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
