// Writes far past its buffer, for compute-sanitizer to report.
__global__ void overrun(int *p) {
    p[1 << 24] = 1; // the line at fault
}

extern "C" void launch_overrun(int *p, cudaStream_t stream) { overrun<<<1, 1, 0, stream>>>(p); }
