#!/usr/bin/env python3
"""Usage: fetched.py PROGRAMS CRATE DIST ARCH [published]

Times the build script of the prepared candle-kernels for one architecture, such as 90, with an empty cache and a server on
loopback. PROGRAMS, CRATE and DIST come from prepared.py. With `published`, it also runs cudaforge, which needs nvcc on PATH.
"""

import statistics
import sys
from pathlib import Path

from serve import ScriptRun, serve

ROUNDS = 7

if len(sys.argv) not in (5, 6):
    sys.exit(__doc__)
programs, crate, dist = (Path(path).resolve() for path in sys.argv[1:4])
arch, url = sys.argv[4], serve(dist)

runs = [ScriptRun(programs / "ported", crate, CUDA_COMPUTE_CAP=arch, CUDA_BUILD_MIRROR=url, CUDA_BUILD_PREPARED="only") for _ in range(ROUNDS)]
times = [run.seconds for run in runs]
fetched = sum(piece.stat().st_size for piece in (runs[0].cache / "entries").iterdir())
print(f"prepared: {statistics.median(times):.2f} s [{min(times):.2f}, {max(times):.2f}], {runs[0].peak_megabytes:.0f} MB of memory, {fetched / 1e6:.2f} MB fetched")

if "published" in sys.argv[5:]:
    stock = ScriptRun(programs / "published", crate, CUDA_COMPUTE_CAP=arch)
    library = (stock.out_dir / "libmoe.a").stat().st_size
    print(f"published: {stock.seconds:.1f} s, and a library of {library / 1e6:.2f} MB")
    print(f"time: {statistics.median(times) / stock.seconds:.4f} of published; bytes: {fetched / library:.3f} of its library")
