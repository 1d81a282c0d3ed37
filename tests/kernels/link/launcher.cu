static __global__ void triple(int *data) { data[threadIdx.x] *= 3; }

extern "C" int launch_triple(int *data, unsigned n, cudaStream_t stream) {
    triple<<<1, n, 0, stream>>>(data);
    return cudaGetLastError();
}
