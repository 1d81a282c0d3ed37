// A libcuda that lists the GPUs in FAKE_GPUS and refuses every image. It is for error paths only.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int gpus[8], count;

int cuInit(unsigned flags) {
    char *list = getenv("FAKE_GPUS");
    if (!strcmp(list, "stub")) return 34;
    for (count = 0; *list; count++) gpus[count] = strtol(list, &list, 10);
    return count ? 0 : 100;
}
int cuDriverGetVersion(int *version) { return *version = atoi(getenv("FAKE_DRIVER")), 0; }
int cuDeviceGetCount(int *out) { return *out = count, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Fake"), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    return *value = which == 75 ? gpus[device] / 10 : which == 76 ? gpus[device] % 10 : 1, 0;
}
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &gpus[device], 0; }
int cuCtxGetCurrent(void **context) { return *context = 0, 0; }
int cuCtxGetId(void *context, void **id) { return *id = context, 0; }

int cuModuleLoadDataEx(void **module, const unsigned char *image, unsigned options, int *keys, char **values) {
    image[0] == 0x50 ? printf("offered fatbin of kind %d\n", image[16]) : printf("offered text\n");
    fflush(stdout);
    for (unsigned i = 0; i < options; i++)
        if (keys[i] == 5) strcpy(values[i], "the fake log");
    return 209;
}

#define RETURNS(code, name) int name() { return code; }
RETURNS(0, cuCtxSetCurrent) RETURNS(0, cuDevicePrimaryCtxRelease_v2)
#define FAILS(name) RETURNS(999, name)
FAILS(cuGetErrorName) FAILS(cuGetErrorString) FAILS(cuModuleUnload) FAILS(cuModuleGetFunction)
FAILS(cuModuleGetGlobal_v2) FAILS(cuFuncGetAttribute) FAILS(cuFuncSetAttribute) FAILS(cuFuncSetCacheConfig)
FAILS(cuOccupancyMaxActiveBlocksPerMultiprocessor) FAILS(cuOccupancyMaxPotentialBlockSize)
FAILS(cuOccupancyMaxActiveClusters)
FAILS(cuOccupancyMaxPotentialClusterSize) FAILS(cuLaunchKernel) FAILS(cuLaunchKernelEx) FAILS(cuMemcpyHtoDAsync_v2)
FAILS(cuMemcpyDtoHAsync_v2) FAILS(cuStreamSynchronize) FAILS(cuStreamIsCapturing) FAILS(cuLinkCreate_v2)
FAILS(cuLinkAddData_v2) FAILS(cuLinkComplete) FAILS(cuLinkDestroy)
