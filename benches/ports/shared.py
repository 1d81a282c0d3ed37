#!/usr/bin/env python3
"""Usage: shared.py PROGRAMS CRATE ARCH WHAT...

Times cold builds of candle-kernels' 26 files for one architecture, such as 90. PROGRAMS has the build scripts that candle.py makes
programs of, and CRATE is a copy of the port. It needs nvcc, cuobjdump and sccache on PATH. WHAT is any of:

    cache        alone, through an empty Redis, and on a second machine that has the same Redis
    two-cores    alone on the first two processors
    farm         on those two, with the servers of farm.sh on all the others
"""

import collections
import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from serve import ScriptRun

REDIS_PORT = "16379"
FARM = Path(__file__).resolve().parent.parent / "farm.sh"

if len(sys.argv) < 5:
    sys.exit(__doc__)
program, crate, arch = Path(sys.argv[1], "ported").resolve(), Path(sys.argv[2]).resolve(), sys.argv[3]
processors = sorted(os.sched_getaffinity(0))


def instructions(cubin):
    """The name and the bytes of each section of code."""
    (table,), (size, count, names) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HHH", cubin, 0x3A)
    sections = [struct.unpack_from("<I20xQQ", cubin, table + number * size) for number in range(count)]
    for name, offset, length in sections:
        name = cubin[sections[names][1] + name : cubin.index(0, sections[names][1] + name)]
        if name.startswith(b".text."):
            yield name + cubin[offset : offset + length]


def build(name, checkout=crate, **variables):
    """Prints the time, the seconds of each kind of step, and a hash of the device code."""
    run = ScriptRun(program, checkout, CUDA_BUILD_ARCHS=f"{arch}-real", CUDA_BUILD_PREPARED="off", **variables)
    with tempfile.TemporaryDirectory() as cubins:
        for number, file in enumerate(sorted([*run.out_dir.glob("*.fatbin"), run.out_dir / "libmoe.a"])):
            Path(cubins, str(number)).mkdir()
            subprocess.run(["cuobjdump", "-xelf", "all", file], cwd=Path(cubins, str(number)), check=True, capture_output=True)
        cubins = sorted(cubin.read_bytes() for cubin in Path(cubins).glob("*/*"))
    code = sorted(section for cubin in cubins for section in instructions(cubin))
    of_cubins, of_code = (hashlib.sha256(b"".join(parts)).hexdigest()[:12] for parts in (cubins, code))
    print(f"{name}: {run.seconds:.1f} s, cubins {of_cubins}, the instructions of {len(code)} functions {of_code}", flush=True)
    seconds = collections.Counter()
    for event in json.loads((run.out_dir / "cuda-build-trace.json").read_text())["traceEvents"]:
        seconds[event["name"] if event["cat"] == "count" else f"{event['cat']} ({event['args']['ran']})"] += event["dur"] / 1e6
    print("   ", ", ".join(f"{kind}: {total:.0f}" for kind, total in seconds.most_common()), flush=True)
    return run.seconds


def build_with_redis(name, home):
    checkout = shutil.copytree(crate, Path(home, name, "checkout"))
    # A file that has only just been written is preprocessed twice, which would not be so after Cargo's other work.
    time.sleep(3)
    variables = {"SCCACHE_REDIS_ENDPOINT": f"redis://127.0.0.1:{REDIS_PORT}", "SCCACHE_SERVER_UDS": f"{home}/{name}/socket"}
    try:
        return build(name, checkout, HOME=checkout.parent, RUSTC_WRAPPER="sccache", **variables)
    finally:
        subprocess.run(["sccache", "--stop-server"], env=os.environ | variables, capture_output=True)


def compare_caches(home):
    alone = build("alone")
    redis = subprocess.Popen(["redis-server", "--bind", "127.0.0.1", "--port", REDIS_PORT, "--save", ""], stdout=subprocess.DEVNULL)
    try:
        first, second = build_with_redis("first", home), build_with_redis("second", home)
    finally:
        redis.terminate()
    print(f"with nothing cached: {first / alone:.3f} of alone; a second machine: {second / alone:.3f}")


def on_two_cores(name, **variables):
    os.sched_setaffinity(0, processors[:2])
    try:
        return build(name, **variables)
    finally:
        os.sched_setaffinity(0, processors)


def on_farm(home):
    others = processors[2:] or processors
    halves = [",".join(map(str, half)) for half in (others[: len(others) // 2], others[len(others) // 2 :])]
    subprocess.run([FARM, "up", home, *halves], check=True)
    try:
        settings = Path(home, "client.env").read_text().replace("\\", "").split()
        return on_two_cores("farm", **dict(word.split("=", 1) for word in settings if word != "export"))
    finally:
        subprocess.run([FARM, "down", home])


times = {}
for what in sys.argv[4:]:
    with tempfile.TemporaryDirectory() as home:
        times[what] = {"cache": compare_caches, "two-cores": lambda _: on_two_cores("two cores"), "farm": on_farm}[what](home)
if {"two-cores", "farm"} <= times.keys():
    print(f"the farm: {times['farm'] / times['two-cores']:.3f} of two cores alone")
