extern "C" {
__device__ int from_ptx(int), from_cubin(int), from_fatbin(int), from_object(int), from_library(int);
extern __device__ int offset_object;

__global__ void call_all(int x, int *out) {
    out[0] = from_ptx(x), out[1] = from_cubin(x), out[2] = from_fatbin(x), out[3] = from_object(x);
    out[4] = from_library(x), out[5] = offset_object;
}
}
