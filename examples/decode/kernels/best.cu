#include <cub/device/device_reduce.cuh>

// With no storage, CUB only says how many bytes of it it needs.
extern "C" cudaError_t largest(void *storage, size_t &bytes, const uint64_t *scores, uint64_t *best, int count, cudaStream_t stream) {
    return cub::DeviceReduce::Max(storage, bytes, scores, best, count, stream);
}
