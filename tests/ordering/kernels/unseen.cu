// It stands for a function of cuBLAS whose handle has been given no stream.
extern "C" int cublasCopyOnTheDefaultStream(const float *from, float *to);

extern "C" void through_another_library(const float *from, float *to, cudaStream_t) { cublasCopyOnTheDefaultStream(from, to); }
