extern __device__ int offset;
__device__ int shifted(int x);

static __global__ void shift(int *p) { p[threadIdx.x] = shifted(p[threadIdx.x]); }

#ifdef NESTED
static __global__ void parent(int *p) { shift<<<1, 4>>>(p); }
#endif

extern "C" void NAME(int *p, int by, cudaStream_t stream) {
    cudaMemcpyToSymbolAsync(offset, &by, sizeof by, 0, cudaMemcpyHostToDevice, stream);
#ifdef NESTED
    parent<<<1, 1, 0, stream>>>(p);
#else
    shift<<<1, 4, 0, stream>>>(p);
#endif
}
