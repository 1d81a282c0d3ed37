// A CUDA runtime that hands its work to the fake driver. Every kernel that it launches is called `copy`.
#include <dlfcn.h>
#include <stddef.h>

typedef struct { unsigned x, y, z; } Dim3;

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))dlsym(dlopen("libcuda.so", RTLD_NOW), #name))

static __thread void *pushed_stream;

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void *stream) { return pushed_stream = stream, 0; }
int __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) { return *stream = pushed_stream, 0; }

int cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block, void **args, size_t shared, void *stream) {
    return DRIVER(cuLaunchKernel, const char *, int, int, int, int, int, int, int, void *, void **)("copy", 1, 1, 1, 1, 1, 1, 0, stream, args);
}
int __cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block, void **args, size_t shared, void *stream)
    __attribute__((alias("cudaLaunchKernel")));

int cudaStreamCreateWithFlags(void **stream) { return DRIVER(cuStreamCreate, void **)(stream); }
int cudaMemcpyAsync(void *to, void *from, size_t size, int kind, void *stream) {
    return cudaLaunchKernel(0, (Dim3){0}, (Dim3){0}, (void *[]){&from, &to}, 0, stream);
}
int cublasCopyOnTheDefaultStream(void *from, void *to) { return cudaMemcpyAsync(to, from, 0, 0, 0); }

#define WORKS(name) int name(void) { return 0; }
WORKS(__cudaRegisterFatBinary) WORKS(__cudaRegisterFatBinaryEnd) WORKS(__cudaUnregisterFatBinary) WORKS(__cudaRegisterFunction)
WORKS(__cudaInitModule) WORKS(__cudaGetKernel) WORKS(cudaStreamDestroy)
WORKS(cudaGetLastError) WORKS(cudaGetErrorName) WORKS(cudaGetErrorString)
