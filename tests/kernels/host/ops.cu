#include <cstdint>
#include <cuda_fp16.h>
#include <stdexcept>

struct Shape { int rows, cols; };

static __global__ void scale(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}

namespace {
template <class F> __global__ void each(F f) { f(threadIdx.x); }
__device__ int calls;
}

extern "C" __device__ int device_only(int x) { return x + 1; }
extern "C" __global__ void slow_fill(int *p, int value) {
    for (long long start = clock64(); clock64() - start < 50000000;) {}
    p[threadIdx.x] = device_only(value) - 1;
}

// The first external definition differs between the host's pass and the device's.
#ifndef __CUDA_ARCH__
extern "C" int only_for_the_host(int x) { return 2 * x; }
#endif

extern "C" void launch_scale(const float *x, float *y, float a, Shape s, cudaStream_t stream) {
    int n = s.rows * s.cols;
    scale<<<(n + 255) / 256, 256, 0, stream>>>(x, y, a, n);
}

namespace outer::inner {
extern "C" int count_calls(int *p, void *stream) {
    each<<<1, 4, 0, (cudaStream_t)stream>>>([=] __device__(int i) { p[i] = i; if (i == 0) calls++; });
    int count;
    cudaStreamSynchronize((cudaStream_t)stream);
    cudaMemcpyFromSymbol(&count, calls, sizeof count);
    return count;
}
}

#define FILL(name, stream_type) \
    extern "C" void name(int *p, int value, stream_type stream) { slow_fill<<<1, 4, 0, (cudaStream_t)stream>>>(p, value); }
FILL(fill_by_integer, int64_t)
FILL(fill_by_pointer, void *)

extern "C" void fill_on_the_default_stream(int *p, int value) { slow_fill<<<1, 4>>>(p, value); }
extern "C" bool streams_differ(cudaStream_t one, cudaStream_t other) { return one != other; }
extern "C" float widen(__half h) { return __half2float(h); }

template <class T> __global__ void add(T *p, T value) { p[threadIdx.x] += value; }
template <class T, int N> cudaError_t add_to(T *p, T value, cudaStream_t stream) {
    add<<<1, N, 0, stream>>>(p, value);
    return cudaGetLastError();
}

// No GPU has blocks of 2000 threads.
extern "C" void ignores_a_failure(int *p, cudaStream_t stream) { add<<<1, 2000, 0, stream>>>(p, 1); }
extern "C" int discards_a_failure(int *p, cudaStream_t stream) {
    add<<<1, 2000, 0, stream>>>(p, 1);
    cudaGetLastError();
    add<<<1, 4, 0, stream>>>(p, 1);
    return 0;
}
extern "C" cudaError_t recovers(int *p, cudaStream_t stream) {
    add<<<1, 2000, 0, stream>>>(p, 1);
    if (cudaGetLastError() != cudaSuccess) add<<<1, 4, 0, stream>>>(p, 1);
    return cudaGetLastError();
}
extern "C" cudaError_t returns_a_failure() { return cudaErrorNotSupported; }
extern "C" void ignores_a_failed_call() { cudaSetDevice(1000); }
extern "C" void handles_a_failed_call() { if (cudaSetDevice(1000) != cudaSuccess) cudaGetLastError(); }
extern "C" void throws(int *p, int what, cudaStream_t stream) {
    slow_fill<<<1, 4, 0, stream>>>(p, what);
    if (what == 0) throw std::runtime_error("no such head size");
    if (what == 1) throw "a plain string";
    throw what;
}
