#!/usr/bin/env python3
"""Usage: openvm.py DIR

Makes DIR a workspace of openvm-cuda-common and openvm-cuda-backend 2.0.1 on our API, with no cudarc. Their `extern` blocks are
checked, and the backend's matrix functions become typed calls on raw streams. There:

    CUDA_BUILD_ARCHS=90 cargo check       needs no GPU
    cargo run --example keccakf           needs one, and proves and verifies
    cargo test --test ntt_roundtrip       needs one

The backend's feature `baby-bear-bn254-poseidon2` is not ported.
"""

from port import CUDA_BUILD, CUDA_RT, Port, workspace_argument, write_workspace

CHECKED_FILES = {
    "backend": ["batch_ntt_small", "device_info", "logup_zerocheck", "merkle_tree", "mle_interpolate", "mod", "poly"]
    + ["sponge", "stacked_reduction", "whir"],
    "supra_ntt": ["ntt"],
}
EXTERN_BLOCK = r'(?=extern "C" \{)'


def on_our_crates(folder, name):
    port = Port(folder, name, "2.0.1")
    builder = r"^\[build-dependencies\.openvm-cuda-builder\]\n[^\[]*"
    port.replace("Cargo.toml", builder, f"[build-dependencies.cuda-build]\n{CUDA_BUILD}\n\n")
    port.add_to_manifest(f"[dependencies.cuda-rt]\n{CUDA_RT}")
    port.write("build.rs", port.ours("build.rs"))
    return port


def port_common(folder):
    port = on_our_crates(folder, "openvm-cuda-common")
    port.replace("src/memory_manager/cuda.rs", EXTERN_BLOCK, '#[cuda_rt::cuda_library("vmm_shim")]\n')
    return port


def port_backend(folder):
    port = on_our_crates(folder, "openvm-cuda-backend")
    for library, files in CHECKED_FILES.items():
        for file in files:
            port.replace(f"src/cuda/{file}.rs", EXTERN_BLOCK, f'#[cuda_rt::cuda_library("{library}")]\n')

    # This one is declared beside those of the other library.
    stray = r"^(?=    /// Fused bitrev \+ K=2[^;]*fn _bit_rev_frac_ext_build_k2)"
    port.replace("src/cuda/ntt.rs", stray, '}\n\n#[cuda_rt::cuda_library("backend")]\nextern "C" {\n')
    # The fields of these are private.
    for file, name in [("whir", "BatchingTracePacket"), ("stacked_reduction", "UnstackedSlice")]:
        port.replace(f"src/{file}.rs", rf"^(?=pub\(crate\) struct {name} )", "#[derive(cuda_rt::Layout)]\n")
    port.replace("src/whir.rs", r"^(?=    ptr: \*const F,)", "    #[unchecked]\n")

    matrix = "src/cuda/matrix.rs"
    port.replace(matrix, r'^extern "C" \{.*?^\}\n', port.ours("typed_calls.rs"))
    call = r"CudaError::from_result\((_\w+)\((.*?)\s*stream,?\s*\)\)"
    port.replace(matrix, call, lambda found: f"on(stream, |stream| backend::{found[1]}(stream, {found[2]}))")
    # The C++ of these two parameters lacks a `const`.
    port.replace(matrix, r"(row_indices|d_poly)\.as_ptr\(\)", lambda found: f"{found[1]}.as_mut_ptr()")
    return port


if __name__ == "__main__":
    folder = workspace_argument(__doc__)
    ports = [port_common(folder), port_backend(folder)]
    for port in ports:
        port.report()
    write_workspace(folder, [port.name for port in ports], patched=["openvm-cuda-common"])
