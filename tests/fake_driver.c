// A libcuda that runs nothing. FAKE_GPUS lists its GPUs, and FAKE_DRIVER is its version.
//
// It refuses every image until fake_record() is called. From then on it loads them, and logs each load, launch,
// setting, wait and record. Device memory is the host's, and a stream or an event is a number.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t Handle;
enum { INVALID_VALUE = 1, NO_BINARY = 209, CAPTURE_ISOLATION = 905, UNKNOWN = 999 };

static int gpus[8], count, recording, launch_result, param_sizes[32], params;
static Handle last_handle = 2, captured_stream;
static char history[1 << 16], variable[4096];
static size_t variable_size;

static void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t used = strlen(history);
    vsnprintf(history + used, sizeof history - used, format, args);
    va_end(args);
}

// What the tests call.
const char *fake_record(void) { return recording = 1, history; }
void fake_forget(void) { history[0] = 0; }
void fake_set_params(const int *sizes, int len) { memcpy(param_sizes, sizes, (params = len) * sizeof *sizes); }
void fake_set_launch_result(int code) { launch_result = code; }
void fake_set_variable_size(size_t size) { variable_size = size; }

static const char *setting(const char *name, const char *otherwise) { return getenv(name) ?: otherwise; }

int cuInit(unsigned flags) {
    if (!strcmp(setting("FAKE_GPUS", ""), "forked")) return 3;
    char *list = (char *)setting("FAKE_GPUS", "90");
    if (!strcmp(list, "stub")) return 34;
    for (count = 0; *list; count++) gpus[count] = strtol(list, &list, 10);
    return count ? 0 : 100;
}
int cuDriverGetVersion(int *version) { return *version = atoi(setting("FAKE_DRIVER", "13090")), 0; }
int cuDeviceGetCount(int *out) { return *out = count, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return strcpy(name, "Fake"), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    switch (which) {
    case 2: case 3: return *value = 1024, 0;   // a block, in x and y
    case 4: return *value = 64, 0;             // a block, in z
    case 5: return *value = INT32_MAX, 0;      // a grid, in x
    case 6: case 7: return *value = 65535, 0;  // a grid, in y and z
    case 75: return *value = gpus[device] / 10, 0;
    case 76: return *value = gpus[device] % 10, 0;
    case 97: return *value = 200 << 10, 0;     // shared memory, after opting in
    default: return *value = 1, 0;
    }
}
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &gpus[device], 0; }
int cuCtxGetCurrent(void **context) { return *context = 0, 0; }
int cuCtxGetId(void *context, void **id) { return *id = context, 0; }

int cuModuleLoadDataEx(Handle *module, const unsigned char *image, unsigned options, int *keys, char **values) {
    int is_fatbin = image[0] == 0x50;
    if (recording) {
        is_fatbin ? note("load kind %d for %d\n", image[16], image[16 + 0x1c]) : note("load bare\n");
        return *module = ++last_handle, 0;
    }
    is_fatbin ? printf("offered fatbin of kind %d\n", image[16]) : printf("offered text\n");
    fflush(stdout);
    for (unsigned i = 0; i < options; i++)
        if (keys[i] == 5) strcpy(values[i], "the fake log");
    return NO_BINARY;
}
int cuModuleLoadData(Handle *module) { return *module = ++last_handle, 0; }
int cuModuleGetFunction(char **function, Handle module, const char *name) { return *function = strdup(name), 0; }
int cuModuleGetGlobal_v2(char **address, size_t *size) { return *address = variable, *size = variable_size, 0; }

// A kernel with "pair" in its name requires clusters of two blocks.
int cuFuncGetAttribute(int *value, int which, const char *function) {
    int is_pair = strstr(function, "pair") != 0;
    switch (which) {
    case 0: return *value = 1024, 0;      // threads
    case 8: return *value = 48 << 10, 0;  // dynamic shared memory
    case 11: return *value = 2 * is_pair, 0;
    case 12: case 13: return *value = is_pair, 0;
    default: return *value = 0, 0;
    }
}
int cuFuncSetAttribute(const char *function, int which, int value) {
    return note("set %s attribute %d to %d\n", function, which, value), 0;
}
int cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads) { return *blocks = 1, *threads = 256, 0; }

struct Attribute { unsigned id, padding, value[16]; };
struct Launch { unsigned grid[3], block[3], shared; Handle stream; struct Attribute *attributes; unsigned len; };

int cuLaunchKernelEx(const struct Launch *launch, const char *function, unsigned char **values) {
    if (launch_result) return launch_result;
    const unsigned *g = launch->grid, *b = launch->block;
    note("launch %s on %lu: %ux%ux%u of %ux%ux%u", function, launch->stream, g[0], g[1], g[2], b[0], b[1], b[2]);
    if (launch->shared) note(", %u shared", launch->shared);
    for (unsigned i = 0; i < launch->len; i++) {
        const unsigned *v = launch->attributes[i].value;
        note(", attribute %u = %u %u %u", launch->attributes[i].id, v[0], v[1], v[2]);
    }
    for (int i = 0; i < params; i++) {
        note(i ? " " : "; ");
        for (int byte = param_sizes[i]; byte--;) note("%02x", values[i][byte]);
    }
    return note("\n"), 0;
}
int cuLaunchKernel(const char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Handle stream, unsigned char **values) {
    return cuLaunchKernelEx(&(struct Launch){{gx, gy, gz}, {bx, by, bz}, shared, stream}, function, values);
}

int cuStreamCreate(Handle *stream) { return *stream = ++last_handle, 0; }
int cuEventCreate(Handle *event) { return *event = ++last_handle, 0; }
int cuEventRecord(Handle event, Handle stream) { return note("record %lu on %lu\n", event, stream), 0; }
int cuStreamWaitEvent(Handle stream, Handle event) {
    if (captured_stream && stream == captured_stream) return CAPTURE_ISOLATION;
    return note("wait for %lu on %lu\n", event, stream), 0;
}
int cuStreamBeginCapture_v2(Handle stream) { return captured_stream = stream, 0; }
int cuStreamEndCapture(Handle stream, Handle *graph) { return captured_stream = 0, *graph = ++last_handle, 0; }
int cuStreamIsCapturing(Handle stream, int *status) { return *status = captured_stream && stream == captured_stream, 0; }

int cuMemAllocAsync(void **address, size_t size) { return *address = calloc(size + 1, 1), 0; }
int cuMemAllocManaged(void **address, size_t size) { return cuMemAllocAsync(address, size); }

// A copy to the device reads its source as late as a driver may: when the stream is next seen to have passed it.
static struct { void *to; const void *from; size_t size; } pending;
int cuStreamSynchronize(void) {
    if (pending.size) memcpy(pending.to, pending.from, pending.size);
    return pending.size = 0, 0;
}
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size) {
    cuStreamSynchronize();
    return pending.to = to, pending.from = from, pending.size = size, 0;
}
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size) { return cuStreamSynchronize(), memcpy(to, from, size), 0; }
int cuLaunchHostFunc(Handle stream, void (*call)(void *), void *data) { return cuStreamSynchronize(), call(data), 0; }

#define RETURNS(code, name) int name() { return code; }
#define WORKS(name) RETURNS(0, name)
WORKS(cuCtxSetCurrent) WORKS(cuCtxSynchronize) WORKS(cuDevicePrimaryCtxRelease_v2) WORKS(cuModuleUnload)
WORKS(cuStreamDestroy_v2) WORKS(cuStreamAttachMemAsync) WORKS(cuEventDestroy_v2) WORKS(cuEventSynchronize)
WORKS(cuMemFreeAsync) WORKS(cuMemFree_v2) WORKS(cuMemsetD8Async)
WORKS(cuGraphInstantiateWithFlags) WORKS(cuGraphDestroy) WORKS(cuGraphExecDestroy)
#define FAILS(name) RETURNS(UNKNOWN, name)
FAILS(cuGetErrorName) FAILS(cuGetErrorString) FAILS(cuFuncSetCacheConfig)
FAILS(cuOccupancyMaxActiveBlocksPerMultiprocessor) FAILS(cuOccupancyMaxActiveClusters)
FAILS(cuOccupancyMaxPotentialClusterSize)
FAILS(cuLinkCreate_v2) FAILS(cuLinkAddData_v2) FAILS(cuLinkComplete) FAILS(cuLinkDestroy)
