// Two bundles are built from this, whose types have the same names and sizes.
#ifdef SWAPPED
struct Pair { float second; int first; };
__device__ float level;
#else
struct Pair { int first; float second; };
__device__ int level;
#endif
struct Holder { Pair *pairs; };
struct Same { bool on; int count; };

__device__ bool flag;
__device__ Same sames[2];

extern "C" __global__ void by_value(Pair p) {}
extern "C" __global__ void nested(const Holder *h) {}
extern "C" __global__ void same(Same s) {}
