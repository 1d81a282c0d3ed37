static __global__ void one(int *p) { *p = 1; }
extern "C" void NAME(int *p, cudaStream_t stream) { one<<<1, 1, 0, stream>>>(p); }
