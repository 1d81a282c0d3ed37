// Two bundles are built from this and apart_b.cu, with which it shares nothing.
#define NAME first
#include "apart.cuh"
__device__ int calls;
extern "C" __global__ void count_call() { calls++; }
