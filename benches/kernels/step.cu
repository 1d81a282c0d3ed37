__constant__ float gain;

extern "C" __global__ void apply_gain(float *out) { out[threadIdx.x] = gain; }
