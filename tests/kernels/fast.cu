// For graphs, and for the contracts of fast kernels.
#include <cooperative_groups.h>

__constant__ int offset;

extern "C" __global__ void add(const int *x, int *y, int more, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += x[i] + more + offset;
}

// It takes long enough for work that is not ordered to overtake it.
extern "C" __global__ void fill_late(int *y, int value) {
    for (long long start = clock64(); clock64() - start < 20000000;) {}
    *y = value;
}

extern "C" __global__ void copy_wide(const int *x, int *y) { *(int4 *)y = *(const int4 *)x; }

extern "C" __global__ void cluster_size(int *y) { *y = cooperative_groups::this_cluster().num_blocks(); }

extern "C" __global__ void reverse(int *y) {
    int value = y[gridDim.x - 1 - blockIdx.x];
    cooperative_groups::this_grid().sync();
    y[blockIdx.x] = value;
}
