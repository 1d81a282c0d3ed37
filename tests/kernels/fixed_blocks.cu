// Kernels that require one block size. Each counts its blocks, and reports its block's size.
#if __CUDACC_VER_MAJOR__ < 13
// Older toolkits lack the attribute, or give it another meaning. With them the tests of these kernels do not apply.
#undef __block_size__
#define __block_size__(...)
#endif

__device__ void report(unsigned *out) {
    if (threadIdx.x + threadIdx.y == 0) atomicAdd(out, 1);
    out[1] = blockDim.x, out[2] = blockDim.y;
}

extern "C" __global__ void __block_size__((128, 1, 1), (2, 1, 1)) in_pairs(unsigned *out) { report(out); }
extern "C" __global__ void __block_size__((16, 8, 1)) flat(unsigned *out) { report(out); }
