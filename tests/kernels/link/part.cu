// Built once for each kind of input, with a PART and a VALUE of its own.
#define JOIN(a, b) a##b
#define NAME(a, b) JOIN(a, b)

extern "C" {
__device__ int NAME(offset_, PART) = VALUE;
}
extern "C" __device__ int NAME(from_, PART)(int x) { return x + NAME(offset_, PART); }
extern "C" __global__ void NAME(plain_, PART)(int *out, float x) { *out = int(x) + VALUE; }
__global__ void NAME(mangled_, PART)(int *out, float x) { *out = int(x) * VALUE; }
