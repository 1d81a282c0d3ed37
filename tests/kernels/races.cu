// Kernels that take long enough for anything that does not wait for them to show.
static __device__ void dawdle() {
    for (long long start = clock64(); clock64() - start < 50000000;) {}
}

__constant__ float gain;

extern "C" __global__ void slow_copy(const float *from, float *to) { dawdle(), *to = *(volatile const float *)from; }
extern "C" __global__ void copy(const float *from, float *to) { *to = *from; }
extern "C" __global__ void fill(float *to, float value) { *to = value; }
extern "C" __global__ void read_gain(float *to) { *to = gain; }
