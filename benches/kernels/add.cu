static __global__ void add(const float *a, const float *b, float *sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}

extern "C" void launch_add(const float *a, const float *b, float *sum, int n, void *stream) {
    add<<<(n + 31) / 32, 32, 0, (cudaStream_t)stream>>>(a, b, sum, n);
}
