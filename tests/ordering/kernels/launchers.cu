// Each function copies one number, on some stream.
static __global__ void copy(const float *from, float *to) { *to = *from; }

extern "C" void on_the_stream(const float *from, float *to, cudaStream_t stream) { copy<<<1, 1, 0, stream>>>(from, to); }
extern "C" void with_no_stream(const float *from, float *to) { copy<<<1, 1>>>(from, to); }
extern "C" void on_the_threads_stream(const float *from, float *to) { copy<<<1, 1, 0, cudaStreamPerThread>>>(from, to); }

extern "C" void forgets_once(const float *from, float *to, cudaStream_t stream) {
    copy<<<1, 1, 0, stream>>>(from, to);
    copy<<<1, 1>>>(from, to);
    copy<<<1, 1, 0, stream>>>(from, to);
}

extern "C" void forgets_in_a_memcpy(const float *from, float *to, cudaStream_t) {
    cudaMemcpyAsync(to, from, sizeof *to, cudaMemcpyDeviceToDevice);
}

extern "C" void on_a_stream_of_its_own(const float *from, float *to, cudaStream_t) {
    cudaStream_t own;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    copy<<<1, 1, 0, own>>>(from, to);
    cudaStreamDestroy(own);
}
