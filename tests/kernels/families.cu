#include <cuda_fp16.h>

/// Stores `value * N` in each of the `n` elements.
template <class T, int N>
__global__ void fill(T *out, unsigned n, T value) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = value * T(N);
}

#define MAP(name, From, To, expression)                                    \
    extern "C" __global__ void name(const From *in, To *out, size_t n) {   \
        size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;          \
        if (i < n) out[i] = expression;                                    \
    }
MAP(negate_f32, float, float, -in[i])
MAP(square_f32, float, float, in[i] * in[i])
MAP(square_int, int, int, in[i] * in[i])
MAP(convert_f32_f16, float, __half, in[i])
MAP(convert_f32_i32, float, int, in[i])
#if __CUDA_ARCH__ < 900
MAP(older_f32, float, float, in[i])
#endif

struct Tile {
    unsigned rows, columns;
};

/** Reverses each row in shared memory, and adds `bias` unless that is null. */
extern "C" __global__ void reverse_rows(Tile tile, float *data, const float *bias) {
    extern __shared__ float row[];
    float *own = data + (blockIdx.y * size_t(gridDim.x) + blockIdx.x) * tile.columns;
    row[threadIdx.x] = own[threadIdx.x];
    __syncthreads();
    own[threadIdx.x] = row[tile.columns - 1 - threadIdx.x] + (bias ? *bias : 0);
}

using Real = double;

template <class... Parts> struct AStructWithAsLongANameAsTemplatesGive { int value; };
using Long = AStructWithAsLongANameAsTemplatesGive<AStructWithAsLongANameAsTemplatesGive<int>, AStructWithAsLongANameAsTemplatesGive<float>>;
extern "C" __global__ void unwrap(Long params, int *out) { *out = params.value; }
