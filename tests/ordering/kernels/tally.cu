__device__ float tally;
extern "C" __global__ void raise_tally(float *to) { *to = ++tally; }
