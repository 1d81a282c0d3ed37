extern "C" __global__ void copy(const float *from, float *to) { *to = *from; }
extern "C" __global__ void fill(float *to) { *to = 1; }
