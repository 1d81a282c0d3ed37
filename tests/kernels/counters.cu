// Two bundles are built from this: one with a variable, and one whose kernel has a static one.
#ifndef LOCAL
__device__ int count;
#endif

extern "C" __global__ void next(int *out) {
#ifdef LOCAL
    static int count;
#endif
    *out = ++count;
}
