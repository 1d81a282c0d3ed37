// Host functions that a graph can hold, and ones that it cannot.
static __global__ void raise(int *p) { *p += 1; }

extern "C" void raise_by(int *p, int times, cudaStream_t stream) {
    while (times--) raise<<<1, 1, 0, stream>>>(p);
}

extern "C" void raise_elsewhere(int *p, cudaStream_t) { raise<<<1, 1, 0, cudaStreamPerThread>>>(p); }

extern "C" void raise_with_no_stream(int *p) { raise<<<1, 1>>>(p); }

extern "C" void set_from_the_stack(int *p, int value, cudaStream_t stream) { cudaMemcpyAsync(p, &value, sizeof value, cudaMemcpyDefault, stream); }

extern "C" void copy_one(const int *from, int *to, cudaStream_t stream) { cudaMemcpyAsync(to, from, sizeof *to, cudaMemcpyDefault, stream); }

extern "C" void allocates(cudaStream_t stream) {
    void *scratch;
    cudaMallocAsync(&scratch, 4, stream);
    cudaFreeAsync(scratch, stream);
}
