#!/usr/bin/env python3
"""Usage: large_piece.py DIR

Prepares a bundle of 256 MiB and one of 1 GiB in DIR, and times the build script that fetches each from a server on loopback.
"""

import json
import subprocess

from port import CUDA_BUILD, workspace_argument
from serve import ScriptRun, serve

MANIFEST = f"""[package]
name = "large"
edition = "2024"
[workspace]
[lib]
path = "lib.rs"
[build-dependencies]
cuda-build = {{ {CUDA_BUILD}, features = ["download"] }}
[package.metadata.cuda.large]
file = "large.ptx"
archs = "90-real"
compression = "none"
"""
# ptxas writes out the zeros that follow a short initialiser.
PTX = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .global .b8 table[{size}] = {{1}};\n.visible .entry k() {{ ret; }}\n"

root = workspace_argument(__doc__)
crate, url = root / "large", serve(root / "dist")
crate.mkdir(exist_ok=True)
for name, text in {"Cargo.toml": MANIFEST, "lib.rs": "", "build.rs": "fn main() { cuda_build::compile_manifest() }"}.items():
    (crate / name).write_text(text)

for mebibytes in [256, 1024]:
    (crate / "large.ptx").write_text(PTX.format(size=mebibytes << 20))
    subprocess.run(["cargo", "fatbin", "prepare", "--url", url, "--out", root / "dist"], cwd=crate, check=True)
    messages = map(json.loads, subprocess.check_output(["cargo", "check", "--message-format=json"], cwd=crate).splitlines())
    script = next(one["filenames"][0] for one in messages if one.get("target", {}).get("src_path") == str(crate / "build.rs"))
    run = ScriptRun(script, crate, CUDA_BUILD_PREPARED="only")
    print(f"{mebibytes} MiB: {run.seconds:.1f} s, {run.peak_megabytes:.0f} MB of memory", flush=True)
