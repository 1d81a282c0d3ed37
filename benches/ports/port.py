"""Takes a published crate from Cargo's registry, and swaps in the few files of its port.

The scripts beside this one import it. None of the crates' own code is kept here, so an edit finds its place by a pattern.
"""

import difflib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PORTS = Path(__file__).resolve().parent
REPOSITORY = PORTS.parent.parent
CUDA_BUILD = f"path = {json.dumps(str(REPOSITORY / 'cuda-build'))}"
# A library leaves the choice of cudarc's bindings to its users.
CUDA_RT = f'package = "cuda-bundle-rt"\npath = {json.dumps(str(REPOSITORY / "cuda-rt"))}\ndefault-features = false'


def published(name, version):
    """The folder of the unmodified crate."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "Cargo.toml")
        manifest.write_text(
            f'[package]\nname = "fetch"\nedition = "2021"\n[lib]\npath = "none.rs"\n[dependencies]\n{name} = "={version}"\n'
        )
        metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version=1"], cwd=folder))
    package = next(package for package in metadata["packages"] if package["name"] == name)
    return Path(package["manifest_path"]).parent


class Port:
    """A copy of a published crate in `workspace`, to be edited."""

    def __init__(self, workspace, name, version):
        self.name = name
        self.original = published(name, version)
        self.root = Path(workspace, name)
        self.changed = []
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self.original, self.root)

    def write(self, file, text):
        (self.root / file).write_text(text)
        if file not in self.changed:
            self.changed.append(file)

    def ours(self, file):
        return (PORTS / self.name / file).read_text()

    def replace(self, file, pattern, replacement):
        """Replaces every match of a regular expression, of which there must be one. `replacement` may be a function."""
        by_match = replacement if callable(replacement) else lambda _: replacement
        text, count = re.subn(pattern, by_match, (self.root / file).read_text(), flags=re.DOTALL | re.MULTILINE)
        if count == 0:
            sys.exit(f"{file} of {self.name} has nothing like {pattern}")
        self.write(file, text)

    def use_cuda_build(self):
        table = f"[build-dependencies.cuda-build]\n{CUDA_BUILD}"
        self.replace("Cargo.toml", r'^\[build-dependencies\.cudaforge\]\nversion = "[^"]*"', table)

    def add_to_manifest(self, text):
        self.write("Cargo.toml", f"{(self.root / 'Cargo.toml').read_text()}\n{text}\n")

    def report(self):
        """Prints the size of the patch."""
        for file in self.changed:
            before, after = [(folder / file).read_text().splitlines() for folder in (self.original, self.root)]
            marks = [line[0] for line in list(difflib.unified_diff(before, after, n=0))[2:]]
            print(f"{self.name}/{file}: +{marks.count('+')} -{marks.count('-')}")


def write_workspace(workspace, members, patched=()):
    patches = "".join(f'{name} = {{ path = "{name}" }}\n' for name in patched)
    Path(workspace, "Cargo.toml").write_text(
        f'[workspace]\nresolver = "3"\nmembers = {json.dumps(members)}\n\n[patch.crates-io]\n{patches}\n'
        "[profile.dev]\ndebug = false\n"
    )


def workspace_argument(usage):
    if len(sys.argv) != 2:
        sys.exit(usage)
    workspace = Path(sys.argv[1]).resolve()
    workspace.mkdir(parents=True, exist_ok=True)
    return workspace
