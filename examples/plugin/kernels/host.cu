// A plug-in defines this.
extern "C" __device__ float activation(float x);

extern "C" __global__ void apply(unsigned n, float *data) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] = activation(data[i]);
}
