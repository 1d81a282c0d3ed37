// Both kernels swap each even 16 x 16 tile of a matrix with its right neighbour.
#include <cooperative_groups.h>
#include <cuda.h>

constexpr int Tile = 16;

extern "C" __global__ void swap_portable(const float *in, float *out, unsigned width) {
    unsigned row = blockIdx.y * Tile + threadIdx.y;
    out[row * width + blockIdx.x * Tile + threadIdx.x] = in[row * width + (blockIdx.x ^ 1) * Tile + threadIdx.x];
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Each block fetches its tile with the copy engine, and then reads its neighbour's shared memory.
extern "C" __global__ void __cluster_dims__(2, 1, 1)
    swap_hopper(const __grid_constant__ CUtensorMap in, float *out, unsigned width) {
    __shared__ alignas(128) float tile[Tile][Tile];
    __shared__ unsigned long long arrival;
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrival);
        asm volatile("{ .reg .pred done;\n"
                     "mbarrier.init.shared::cta.b64 [%0], 1;\n"
                     "fence.proxy.async.shared::cta;\n"
                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %5;\n"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%1], [%2, {%3, %4}], [%0];\n"
                     "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], 0;\n"
                     "@!done bra again; }" ::"r"(barrier),
                     "r"(to), "l"(&in), "r"(blockIdx.x * Tile), "r"(blockIdx.y * Tile), "n"(sizeof tile)
                     : "memory");
    }
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    float value = *cluster.map_shared_rank(&tile[threadIdx.y][threadIdx.x], cluster.block_rank() ^ 1);
    out[(blockIdx.y * Tile + threadIdx.y) * width + blockIdx.x * Tile + threadIdx.x] = value;
    // A block's shared memory must outlive its neighbour's reads.
    cluster.sync();
}
#endif
