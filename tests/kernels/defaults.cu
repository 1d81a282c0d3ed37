// Kernels that give other numbers if a pass, a target or a declaration is not the right one.
#include "gain.cuh"
#include <cub/block/block_reduce.cuh>

extern "C" __global__ void is_relocatable(int *out) {
#ifdef __CUDACC_RDC__
    *out = 1;
#endif
}

extern "C" __global__ void sum_of_threads(int *out) {
    using Reduce = cub::BlockReduce<int, 64>;
    __shared__ Reduce::TempStorage storage;
    int sum = Reduce(storage).Sum(int(threadIdx.x));
    if (threadIdx.x == 0) *out = sum;
}

extern "C" __global__ void first_gain(float *out) { *out = gain; }

struct Sample {
    int count;
    float weight;
};

extern "C" __global__ void unpack(Sample one, const Sample *more, float *out) {
    out[0] = one.count;
    out[1] = one.weight;
    out[2] = more[1].count;
    out[3] = more[1].weight;
}

extern "C" __global__ void mark_row(int cols, int rows, float *out) {
    for (int col = 0; col < cols; col++) out[col] = rows;
}
