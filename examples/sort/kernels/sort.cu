#include <cub/device/device_radix_sort.cuh>

// With no storage, CUB only says how many bytes of it a sort of this size needs.
template <class Key>
cudaError_t sort_keys(void *storage, size_t &bytes, const Key *keys, Key *sorted, int count, cudaStream_t stream) {
    return cub::DeviceRadixSort::SortKeys(storage, bytes, keys, sorted, count, 0, 8 * sizeof(Key), stream);
}
