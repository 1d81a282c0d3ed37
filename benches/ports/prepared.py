#!/usr/bin/env python3
"""Usage: prepared.py DIR [ARCHS]

Releases candle-kernels and the port of candle-flash-attn as their author would, and builds their tests as a user with no toolkit.

    DIR/author   the workspace of flash_attn.py, prepared for ARCHS or else for every major architecture
    DIR/dist     the pieces
    DIR/user     the packaged crates, beside a candle-core that loads CUDA's libraries when it runs

Cargo names the tests' executables at the end. Run candle-core's with the filter `gpu`, and flash_attn_tests with
`--exact flash_attn_acausal`. `cargo build -p build-scripts` in DIR/author makes the programs for fetched.py.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import candle
import flash_attn
from port import REPOSITORY, write_workspace
from serve import serve

PREPARED = {"candle-kernels": ["--features", "cuda-rt/cuda-12000"], "candle-flash-attn": []}
CANDLE_TESTS = ["tensor_tests", "matmul_tests", "conv_tests", "pool_tests", "quantized_tests", "grad_tests", "layout_tests"]
OUR_PACKAGES = {"cuda-build": "cuda-build", "cuda-bundle-rt": "cuda-rt"}


def edit(path, old, new):
    text = path.read_text()
    if old not in text:
        sys.exit(f"{path} has no {old}")
    path.write_text(text.replace(old, new))


def make_authors_workspace(author, archs):
    candle.port(author)
    flash_attn.port(author)
    write_workspace(author, [*candle.MEMBERS, "candle-flash-attn"], candle.PATCHED)
    edit(author / "candle-core/Cargo.toml", '"cuda-version-from-build-system",\n    "dynamic-linking"', '"cuda-13000", "dynamic-loading"')
    edit(author / "build-scripts/Cargo.toml", "cuda-build = { ", 'cuda-build = { features = ["download"], ')
    for name in PREPARED:
        manifest = author / name / "Cargo.toml"
        edit(manifest, "[build-dependencies.cuda-build]\n", '[build-dependencies.cuda-build]\nversion = "0.2"\nfeatures = ["download"]\n')
        edit(manifest, "[dependencies.cuda-rt]\n", '[dependencies.cuda-rt]\nversion = "0.2"\n')
        edit(author / name / "build.rs", '"native"', json.dumps(archs))
        for of_last_packaging in ["Cargo.toml.orig", ".cargo_vcs_info.json"]:
            (author / name / of_last_packaging).unlink(missing_ok=True)


def release(author, name, url, dist):
    """Prepares and packages a crate, and gives the package."""
    subprocess.run(["cargo", "fatbin", "prepare", "-p", name, "--url", url, "--out", dist, "--", *PREPARED[name]], cwd=author, check=True)
    packages = author / "packages"
    subprocess.run(["cargo", "package", "-p", name, "--no-verify", "--exclude-lockfile", "--target-dir", packages], cwd=author, check=True)
    package = packages / "package" / f"{name}-{candle.VERSION}.crate"
    print(f"{package.name}: {package.stat().st_size / 1e6:.2f} MB", flush=True)
    if package.stat().st_size > 10e6:
        sys.exit("crates.io would refuse it")
    return package


def build_as_user(user, author, packages):
    shutil.rmtree(user, ignore_errors=True)
    shutil.copytree(author / "candle-core", user / "candle-core")
    for name, package in packages.items():
        with tarfile.open(package) as archive:
            archive.extractall(user)
        (user / package.stem).rename(user / name)
    write_workspace(user, ["candle-core", *packages], candle.PATCHED)
    ours = "".join(f"{name} = {{ path = {json.dumps(str(REPOSITORY / folder))} }}\n" for name, folder in OUR_PACKAGES.items())
    edit(user / "Cargo.toml", "[patch.crates-io]\n", f"[patch.crates-io]\n{ours}")

    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA", "NVCC"))}
    environment["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder, "nvcc").exists())
    environment |= {"CUDA_BUILD_CACHE": str(user / "cache"), "CUDA_BUILD_PREPARED": "only", "no_proxy": "127.0.0.1"}
    tests = [f"--test={name}" for name in [*CANDLE_TESTS, "flash_attn_tests"]]
    subprocess.run(["cargo", "test", "--no-run", "--workspace", "--features=candle-core/cuda", *tests], cwd=user, env=environment, check=True)


if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)
root = Path(sys.argv[1]).resolve()
(root / "author").mkdir(parents=True, exist_ok=True)
make_authors_workspace(root / "author", sys.argv[2] if len(sys.argv) == 3 else "native")
url = serve(root / "dist")
build_as_user(root / "user", root / "author", {name: release(root / "author", name, url, root / "dist") for name in PREPARED})
