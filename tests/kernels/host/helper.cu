// Several libraries have this file, with the same names.
__host__ __device__ int sum_of(int a, int b) { return a + b; }
