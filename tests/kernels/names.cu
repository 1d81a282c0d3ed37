// Every way of naming a kernel or a variable.
#include <cstddef>

#include "shared.cuh"

namespace ops {
template <class T, int N> __global__ void scale(T *data) { data[threadIdx.x] *= N; }
template __global__ void scale<float, 2>(float *);
template __global__ void scale<size_t, 3>(size_t *);
namespace inner {
__global__ void fill(int *data, int value) { data[threadIdx.x] = value; }
__global__ void fill(float *data, float value) { data[threadIdx.x] = -value; }
__device__ int counter;
__global__ void count() { atomicAdd(&counter, 1); }
} // namespace inner
} // namespace ops

#define ADD(T, NAME) \
    extern "C" __global__ void NAME(T *data, T amount) { data[threadIdx.x] += amount; }
ADD(float, add_f32)
ADD(double, add_f64)
ADD(unsigned, add_u32)

extern "C" __global__ void match(int *type, int self, int stream, int config, int) { *type = self + stream + config; }

struct clash {
    int value;
};
extern "C" __global__ void clash(struct clash in, int *out) { *out = in.value; }

static __global__ void hidden(int *out) { *out = 1; }
namespace {
__global__ void anonymous(int *out) { *out = 2; }
} // namespace
void *keep[] = {(void *)hidden, (void *)anonymous};

__constant__ float weights[4];
__constant__ Point origin;
__device__ const int fixed[2] = {3, 4};
extern "C" __global__ void weigh(Point *points) {
    points[threadIdx.x] = {origin.x + weights[threadIdx.x], origin.y + fixed[threadIdx.x % 2]};
}

#if __CUDA_ARCH__ < 900
extern "C" __global__ void before_hopper(int *out) { *out = 80; }
#endif
