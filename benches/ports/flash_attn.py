#!/usr/bin/env python3
"""Usage: flash_attn.py DIR

Makes DIR the workspace of candle.py, with candle-flash-attn 0.11.1 beside them. There, this compares a forward pass with
plain attention:

    cargo test -p candle-flash-attn --test flash_attn_tests -- --exact flash_attn_acausal

Each of its 52 kernel files takes minutes to compile, so only the four for heads of up to 32 are kept. The others are deleted
from the copy, and one new file gives their functions a body that aborts.
"""

import re

import candle
from port import CUDA_RT, Port, workspace_argument, write_workspace

KEPT = "flash_fwd_hdim32_"


def leave_out_kernels(kernels):
    stubs = ["#include <cstdlib>", "#include <cutlass/numeric_types.h>", '#include "flash.h"']
    for file in sorted(kernels.glob("flash_fwd_*.cu")):
        if not file.name.startswith(KEPT):
            for declaration in re.findall(r"^void [^{;]*", file.read_text(), flags=re.MULTILINE):
                stubs.append(f"template<> {declaration} {{ std::abort(); }}")
            file.unlink()
    (kernels / "left_out.cu").write_text("\n".join(stubs) + "\n")


def port(workspace):
    flash = Port(workspace, "candle-flash-attn", candle.VERSION)
    flash.use_cuda_build()
    flash.add_to_manifest(f"[dependencies.cuda-rt]\n{CUDA_RT}")
    flash.write("build.rs", flash.ours("build.rs"))
    flash.replace("src/ffi.rs", r'^(?=extern "C")', '#[cuda_rt::cuda_library("flashattention")]\n')
    flash.report()

    # Its tests use this crate, which publishing has dropped from the manifest.
    flash.add_to_manifest(f'[dev-dependencies.candle-nn]\nversion = "={candle.VERSION}"')
    leave_out_kernels(flash.root / "kernels")


if __name__ == "__main__":
    folder = workspace_argument(__doc__)
    candle.port(folder)
    port(folder)
    write_workspace(folder, [*candle.MEMBERS, "candle-flash-attn"], candle.PATCHED)
