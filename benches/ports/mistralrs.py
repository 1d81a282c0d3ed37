#!/usr/bin/env python3
"""Usage: mistralrs.py DIR

Makes DIR a workspace of mistralrs-paged-attn 0.8.1, whose build script is on our API where it builds CUDA. There:

    CUDA_COMPUTE_CAP=80 cargo check --features cuda

It depends on an unmodified candle, whose own build script needs that variable or a GPU, and nvcc on PATH.
"""

from port import Port, workspace_argument, write_workspace

if __name__ == "__main__":
    folder = workspace_argument(__doc__)
    port = Port(folder, "mistralrs-paged-attn", "0.8.1")
    port.use_cuda_build()
    port.replace("Cargo.toml", "dep:cudaforge", "dep:cuda-build")
    for_cuda = r'^#\[cfg\(all\(feature = "cuda".*?(?=^#\[cfg\(feature = "metal"\)\]\nfn main)'
    port.replace("build.rs", for_cuda, port.ours("cuda_main.rs"))
    port.report()
    write_workspace(folder, [port.name])
