#include "../gain.cuh"

template <class T> __device__ T total;
template <class T> __global__ void add_to_total(T x) { total<T> += x; }
template __global__ void add_to_total<int>(int);

__device__ __noinline__ float scaled(float x) { return gain * cosf(x); }

extern "C" __global__ void NAME(float *out) {
    extern __shared__ float dynamic[];
    __shared__ float fixed[2];
    fixed[threadIdx.x] = dynamic[threadIdx.x] = scaled(*out);
    __syncthreads();
    *out = fixed[0] + dynamic[0];
    total<int>++;
}
