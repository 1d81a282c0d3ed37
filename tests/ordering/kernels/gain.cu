__constant__ float gain;
extern "C" __global__ void read_gain(float *to) { *to = gain; }
