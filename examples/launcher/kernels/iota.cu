static __global__ void iota(unsigned *data, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] = i;
}

extern "C" void launch_iota(unsigned *data, unsigned n, cudaStream_t stream) {
    iota<<<(n + 255) / 256, 256, 0, stream>>>(data, n);
}
