// A CUDA runtime that runs nothing. It refuses a block of over 1024 threads, and prints every other launch.
// FAKE_LAUNCH_ERROR makes every launch fail with that code.
#include <stdio.h>
#include <stdlib.h>

typedef struct { unsigned x, y, z; } Dim3;
enum { INVALID_CONFIGURATION = 9, INVALID_DEVICE = 101 };

static __thread int last_error;
static __thread struct { Dim3 grid, block; size_t shared; void *stream; } pushed;

static int fail(int code) { return last_error = code; }

int cudaGetLastError(void) {
    int code = last_error;
    return last_error = 0, code;
}
const char *cudaGetErrorName(int code) { return code == INVALID_CONFIGURATION ? "cudaErrorInvalidConfiguration" : "another"; }
const char *cudaGetErrorString(int code) { return "the runtime's words"; }
int cudaSetDevice(int device) { return fail(INVALID_DEVICE); }

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void *stream) {
    return pushed = (__typeof__(pushed)){grid, block, shared, stream}, 0;
}
int __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    return *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream, 0;
}
int cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block, void **args, size_t shared, void *stream) {
    if (getenv("FAKE_LAUNCH_ERROR")) return fail(atoi(getenv("FAKE_LAUNCH_ERROR")));
    if (block.x > 1024) return fail(INVALID_CONFIGURATION);
    printf("launch of %u threads on %p with %p\n", block.x, stream, *(void **)args[0]);
    return fflush(stdout);
}
int __cudaLaunchKernel(void *kernel, Dim3 grid, Dim3 block, void **args, size_t shared, void *stream)
    __attribute__((alias("cudaLaunchKernel")));

#define WORKS(name) int name(void) { return 0; }
WORKS(__cudaRegisterFatBinary) WORKS(__cudaRegisterFatBinaryEnd) WORKS(__cudaUnregisterFatBinary) WORKS(__cudaRegisterFunction)
WORKS(__cudaRegisterVar) WORKS(__cudaInitModule) WORKS(__cudaGetKernel) WORKS(cudaStreamSynchronize) WORKS(cudaMemcpyFromSymbol)
