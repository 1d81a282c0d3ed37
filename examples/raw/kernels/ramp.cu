enum class Problem { None, TooLong };

static __global__ void ramp(float *data) { data[threadIdx.x] = threadIdx.x; }

extern "C" Problem launch_ramp(float *data, int n, cudaStream_t stream) {
    if (n > 1024) return Problem::TooLong;
    ramp<<<1, n, 0, stream>>>(data);
    return Problem::None;
}
