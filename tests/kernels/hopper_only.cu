// As in CUTLASS, the body is there only for the target that has all of Hopper's features.
#include "gain.cuh"

extern "C" __global__ void has_features(int *out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    *out = 1;
#endif
}

extern "C" __global__ void second_gain(float *out) { *out = gain; }

extern __constant__ const int limit;
__constant__ const int limit = 7;
extern "C" __global__ void limit_address(const int **out) { *out = &limit; }
