#!/usr/bin/env python3
"""Usage: candle.py DIR

Makes DIR a workspace of candle-kernels and candle-core 0.11.1, with the first step of the switch. There:

    cargo build -p candle-kernels --features cuda-rt/cuda-12000     builds the kernels, with or without a GPU
    cargo test -p candle-core --features cuda                       runs candle's own tests
    cargo build -p build-scripts                                    builds both build scripts as programs, for cold.py
"""

import json

from port import CUDA_BUILD, CUDA_RT, Port, workspace_argument, write_workspace

VERSION = "0.11.1"
MEMBERS = ["candle-kernels", "candle-core", "build-scripts"]
PATCHED = ["candle-kernels", "candle-core"]


def port_kernels(workspace):
    port = Port(workspace, "candle-kernels", VERSION)
    port.use_cuda_build()
    port.add_to_manifest(f'[dependencies.cuda-rt]\n{CUDA_RT}\nfeatures = ["cudarc-module"]')
    port.write("build.rs", port.ours("build.rs"))

    lib = "src/lib.rs"
    port.replace(lib, r"\Amod ptx \{.*?^\}\n\n", "")
    port.replace(lib, r"ptx: &'static str,", "bundle: fn() -> &'static cuda_rt::Bundle,")
    port.replace(
        lib,
        r"self\.ptx\n    \}",
        'self.bundle().ptx().expect("every bundle is built with PTX")\n    }\n\n'
        "    pub fn bundle(&self) -> &'static cuda_rt::Bundle {\n        (self.bundle)()\n    }",
    )
    port.replace(lib, r"\$id:ident", "$id:ident, $bundle:literal")
    port.replace(lib, r"ptx: ptx::\$cst", "bundle: || cuda_rt::include_fatbin!($bundle)")
    port.replace(lib, r"^(mdl!\((\w+), \w+)\)", lambda match: f'{match[1]}, "{match[2].lower()}")')
    port.report()
    return port


def port_core(workspace):
    port = Port(workspace, "candle-core", VERSION)
    function = r"^    pub fn get_or_load_func\(.*?^    \}\n"
    port.replace("src/cuda_backend/device.rs", function, port.ours("get_or_load_func.rs"))
    port.report()


def add_build_scripts(workspace, kernels):
    programs = {"published": kernels.original, "ported": kernels.root}
    tables = [f'[[bin]]\nname = "{name}"\npath = {json.dumps(str(root / "build.rs"))}\n' for name, root in programs.items()]
    (workspace / "build-scripts").mkdir(exist_ok=True)
    (workspace / "build-scripts/Cargo.toml").write_text(
        f'[package]\nname = "build-scripts"\nedition = "2021"\n\n[dependencies]\ncudaforge = "=0.1.6"\n'
        f"cuda-build = {{ {CUDA_BUILD} }}\n\n" + "\n".join(tables)
    )


def port(workspace):
    add_build_scripts(workspace, port_kernels(workspace))
    port_core(workspace)


if __name__ == "__main__":
    folder = workspace_argument(__doc__)
    port(folder)
    write_workspace(folder, MEMBERS, PATCHED)
