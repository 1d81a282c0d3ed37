__device__ int offset;
__host__ __device__ int sum_of(int a, int b);
__device__ int shifted(int x) { return sum_of(x, offset); }
