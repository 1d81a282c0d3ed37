// Kernels for every kind of launch.
#include <cooperative_groups.h>
#include <cuda.h>

namespace cg = cooperative_groups;

extern "C" __global__ void add(size_t n, const float *in, float amount, float *out) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) out[i] = in[i] + amount;
}

// Slow enough that anything which does not wait for it sees the old value.
extern "C" __global__ void slow_add(const float *in, float amount, float *out) {
    for (long long start = clock64(); clock64() - start < 50000000;) {}
    *out = *(volatile const float *)in + amount;
}

extern "C" __global__ void __launch_bounds__(96) count_3d(uint3 size, unsigned *visits, unsigned *threads) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
             z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < size.x && y < size.y && z < size.z) atomicAdd(&visits[(z * size.y + y) * size.x + x], 1);
    *threads = blockDim.x * blockDim.y * blockDim.z;
}

__constant__ unsigned one[16] = {1};

// Sums 1 for each of `words` dynamic words and 256 static ones.
extern "C" __global__ void fill_shared(unsigned words, unsigned *out) {
    extern __shared__ unsigned dynamic[];
    __shared__ unsigned fixed[256];
    for (unsigned i = threadIdx.x; i < words + 256; i += blockDim.x) (i < 256 ? fixed[i] : dynamic[i - 256]) = one[0];
    __syncthreads();
    for (unsigned i = threadIdx.x; i < words + 256; i += blockDim.x) atomicAdd(out, i < 256 ? fixed[i] : dynamic[i - 256]);
}

extern "C" __global__ void local_table(unsigned *data) {
    unsigned table[64] = {};
    for (unsigned k = 0; k < data[0]; k++) table[data[k]]++;
    *data = table[data[1]];
}

extern "C" __global__ void grid_rotate(unsigned *data) {
    unsigned next = data[(blockIdx.x + 1) % gridDim.x];
    cg::this_grid().sync();
    if (threadIdx.x == 0) data[blockIdx.x] = next;
}

#if __CUDA_ARCH__ >= 900
__device__ void rotate_in_cluster(unsigned *out) {
    __shared__ unsigned own;
    auto cluster = cg::this_cluster();
    if (threadIdx.x == 0) own = blockIdx.x;
    cluster.sync();
    if (threadIdx.x == 0) out[blockIdx.x] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
    cluster.sync();
}
extern "C" __global__ void cluster_rotate(unsigned *out) { rotate_in_cluster(out); }
extern "C" __global__ void __cluster_dims__(2, 1, 1) pair_rotate(unsigned *out) { rotate_in_cluster(out); }

// Reports whether `follow` started while this kernel still ran, which only a programmatic launch allows.
extern "C" __global__ void lead(volatile unsigned *started, unsigned *overlapped) {
    cudaTriggerProgrammaticLaunchCompletion();
    for (long long start = clock64(); !*started && clock64() - start < 500000000;) {}
    *overlapped = *started;
}
extern "C" __global__ void follow(volatile unsigned *started, const unsigned *overlapped, unsigned *out) {
    *started = 1;
    cudaGridDependencySynchronize();
    *out = 10 + *overlapped;
}
#endif
