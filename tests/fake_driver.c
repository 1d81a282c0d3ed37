// A libcuda that runs nothing. FAKE_GPUS lists its GPUs, and FAKE_DRIVER is its version.
//
// It refuses every image until fake_record() is called. From then on it loads them, and logs each load, launch,
// setting, wait and record. Device memory is the host's, and a stream or an event is a number. After fake_observe(), it also
// tells a function of everything that touches memory or orders work.
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t Handle;
enum { INVALID_VALUE = 1, INVALID_CONTEXT = 201, NO_BINARY = 209, CAPTURE_ISOLATION = 905, UNKNOWN = 999 };

static int gpus[8], count, recording, launch_result, param_sizes[32], params;
static Handle last_handle = 2, captured_stream;
static char history[1 << 16], variable[4096];
static size_t variable_size;
static __thread int *current;
static int holds[8];
static Handle context_ids[8];
static void (*observer)(const char *what, Handle stream, Handle one, Handle other);

#define tell(what, stream, one, other) (observer ? observer(what, stream, (Handle)(one), (Handle)(other)) : (void)0)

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

void fake_observe(__typeof__(observer) function) { observer = function; }
int fake_holds_on_the_context(void) { return holds[0]; }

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
int cuDevicePrimaryCtxRetain(int **context, int device) {
    if (!__atomic_fetch_add(&holds[device], 1, __ATOMIC_SEQ_CST)) context_ids[device] = ++last_handle;
    return *context = &gpus[device], 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { return __atomic_fetch_sub(&holds[device], 1, __ATOMIC_SEQ_CST), 0; }
int cuCtxGetCurrent(int **context) { return *context = current, 0; }
int cuCtxSetCurrent(int *context) { return current = context, 0; }
int cuCtxGetDevice(int *device) { return *device = current - gpus, 0; }
int cuCtxGetId(int *context, Handle *id) { return *id = context_ids[context - gpus], 0; }
int cuCtxSynchronize(void) { return tell("host waits for all", 0, 0, 0), 0; }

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
int cuFuncGetModule(Handle *module) { return *module = ++last_handle, 0; }
int cuModuleLoadData(Handle *module) { return note("load for cudarc\n"), *module = ++last_handle, 0; }
int cuModuleGetFunction(char **function, Handle module, const char *name) { return *function = strdup(name), 0; }
// All variables are one place in memory, but for an observer, which tells them apart by their first letters.
int cuModuleGetGlobal_v2(char **address, size_t *size, Handle module, const char *name) {
    return *address = variable + (observer ? 16 * name[0] : 0), *size = variable_size, 0;
}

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
    if (observer) return tell("launch", launch->stream, function, values), 0;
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
int cuStreamGetId(Handle stream, Handle *id) { return *id = stream, 0; }
int cuStreamGetCtx(Handle stream, int **context) { return (*context = current) ? 0 : INVALID_CONTEXT; }
int cuEventCreate(Handle *event) { return *event = ++last_handle, 0; }
int cuEventRecord(Handle event, Handle stream) {
    return tell("record", stream, event, 0), note("record %lu on %lu\n", event, stream), 0;
}
int cuEventSynchronize(Handle event) { return tell("host waits for event", 0, event, 0), 0; }
int cuStreamWaitEvent(Handle stream, Handle event) {
    if (captured_stream && stream == captured_stream) return CAPTURE_ISOLATION;
    return tell("wait", stream, event, 0), note("wait for %lu on %lu\n", event, stream), 0;
}

int cuStreamBeginCapture_v2(Handle stream) { return tell("capture", stream, 0, 0), captured_stream = stream, 0; }
int cuStreamEndCapture(Handle stream, Handle *graph) {
    return captured_stream = 0, *graph = ++last_handle, tell("graph", stream, *graph, 0), 0;
}
int cuStreamIsCapturing(Handle stream, int *status) { return *status = captured_stream && stream == captured_stream, 0; }
// A graph is its own executable. An observer gets each node as the work of a stream with the node's number.
int cuGraphCreate(Handle *graph) { return *graph = ++last_handle, 0; }
int cuGraphExecKernelNodeSetParams_v2(Handle graph, Handle node, struct { const char *function; unsigned sizes[7]; void *values; } *kernel) {
    return tell("capture", node, 0, 0), tell("launch", node, kernel->function, kernel->values), tell("graph", node, node, 0), 0;
}
int cuGraphExecChildGraphNodeSetParams(Handle graph, Handle node, Handle child) { return tell("set child", node, child, 0), 0; }
static Handle add_node(Handle graph, const Handle *earlier, size_t len) {
    Handle node = ++last_handle;
    tell("add node", node, graph, 0);
    while (len--) tell("add edge", node, graph, earlier[len]);
    return node;
}
int cuGraphAddKernelNode_v2(Handle *node, Handle graph, const Handle *earlier, size_t len, void *kernel) {
    return cuGraphExecKernelNodeSetParams_v2(graph, *node = add_node(graph, earlier, len), kernel);
}
int cuGraphAddChildGraphNode(Handle *node, Handle graph, const Handle *earlier, size_t len, Handle child) {
    return cuGraphExecChildGraphNodeSetParams(graph, *node = add_node(graph, earlier, len), child);
}
int cuGraphGetNodes(Handle graph, Handle *nodes, size_t *len) { return *len = 0, 0; }
int cuGraphInstantiateWithFlags(Handle *executable, Handle graph) { return *executable = graph, 0; }
int cuGraphLaunch(Handle graph, Handle stream) { return tell("replay", stream, graph, 0), 0; }

// No memory is ever freed, so an address is never used twice.
int cuMemAllocManaged(void **address, size_t size) { return *address = calloc(size + 1, 1), 0; }
int cuMemAllocAsync(void **address, size_t size, Handle stream) {
    return cuMemAllocManaged(address, size), tell("allocate", stream, *address, size), 0;
}
int cuMemAlloc_v2(void **address, size_t size) { return cuMemAllocManaged(address, size), tell("pin", 0, *address, size), 0; }
int cuMemHostGetDevicePointer_v2(void **address, void *host) { return *address = host, 0; }
int cuMemHostAlloc(void **address, size_t size) { return cuMemAllocManaged(address, size), tell("pin", 0, *address, size), 0; }
int cuMemFreeAsync(void *address, Handle stream) { return tell("free", stream, address, 0), 0; }
int cuMemsetD8Async(void *address, int byte, size_t size, Handle stream) { return tell("copy", stream, address, 0), 0; }
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t size, Handle stream) { return tell("copy", stream, to, from), 0; }

// A copy to the device reads its source as late as a driver may: when the stream is next seen to have passed it.
static struct { void *to; const void *from; size_t size; } pending;
static int pass_copy(void) {
    if (pending.size) memcpy(pending.to, pending.from, pending.size);
    return pending.size = 0, 0;
}
int cuStreamSynchronize(Handle stream) { return tell("host waits for stream", stream, 0, 0), pass_copy(); }
int cuEventQuery(void) { return pass_copy(); }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, Handle stream) {
    if (observer) return tell("copy", stream, to, from), 0;
    pass_copy();
    return pending.to = to, pending.from = from, pending.size = size, 0;
}
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, Handle stream) {
    return tell("copy", stream, to, from), pass_copy(), memcpy(to, from, size), 0;
}

#define RETURNS(code, name) int name() { return code; }
#define WORKS(name) RETURNS(0, name)
WORKS(cuModuleUnload) WORKS(cuStreamDestroy_v2) WORKS(cuStreamAttachMemAsync) WORKS(cuEventDestroy_v2)
WORKS(cuMemFree_v2) WORKS(cuMemFreeHost) WORKS(cuGraphDestroy) WORKS(cuGraphExecDestroy)
#define FAILS(name) RETURNS(UNKNOWN, name)
FAILS(cuGetErrorName) FAILS(cuGetErrorString) FAILS(cuFuncSetCacheConfig)
FAILS(cuOccupancyMaxActiveBlocksPerMultiprocessor) FAILS(cuOccupancyMaxActiveClusters)
FAILS(cuOccupancyMaxPotentialClusterSize)
FAILS(cuGraphNodeGetType) FAILS(cuGraphMemcpyNodeGetParams) FAILS(cuPointerGetAttribute) FAILS(cuTensorMapEncodeTiled)
FAILS(cuLinkCreate_v2) FAILS(cuLinkAddData_v2) FAILS(cuLinkComplete) FAILS(cuLinkDestroy)
