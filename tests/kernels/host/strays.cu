// Host functions that use another stream than their caller's, and results of the library's own.
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

static __global__ void slow_copy(const float *from, float *to) {
    float value = *from;
    for (long long start = clock64(); clock64() - start < 50000000;) {}
    *to = value;
}

extern "C" float total(const float *x, int n) { return thrust::reduce(thrust::device, x, x + n); }
extern "C" void copy_forgetting(const float *from, float *to, cudaStream_t) { slow_copy<<<1, 1>>>(from, to); }
extern "C" void memcpy_forgetting(const float *from, float *to, cudaStream_t) {
    cudaMemcpyAsync(to, from, sizeof *to, cudaMemcpyDeviceToDevice);
}
extern "C" void copy_on_its_own(const float *from, float *to, cudaStream_t) {
    cudaLaunchConfig_t config = {dim3(1), dim3(1)};
    cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking);
    cudaLaunchKernelEx(&config, slow_copy, from, to);
    cudaStreamDestroy(config.stream);
}

extern "C" void copy_by_a_graph(const float *from, float *to, cudaStream_t) {
    cudaStream_t own;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    cudaStreamBeginCapture(own, cudaStreamCaptureModeThreadLocal);
    slow_copy<<<1, 1, 0, own>>>(from, to);
    cudaStreamEndCapture(own, &graph);
    cudaGraphInstantiateWithFlags(&replay, graph, 0);
    cudaGraphLaunch(replay, own);
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(own);
}

class Meters {
    int value;
public:
    __device__ void stretch() { value *= 2; }
};
struct Report { int code; const char *message; };

static __global__ void stretch(Meters *lengths) { lengths[threadIdx.x].stretch(); }

extern "C" Report stretch_all(Meters *lengths, int n, cudaStream_t stream) {
    if (n < 0) return {22, "a count is never negative"};
    stretch<<<1, n, 0, stream>>>(lengths);
    return {};
}
