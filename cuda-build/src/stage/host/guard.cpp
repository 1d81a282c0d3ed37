// What every guard of a library does around the call of a host function, and what every hook does around the work that it
// queues. cuda-rt has the same `Observer` and `Outcome`. Prepared libraries hold this code, so neither struct may change.

#include <exception>
#include <stdio.h>

#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

struct Dim3 { unsigned x, y, z; };

struct Observer {
    // Work on this stream is not reported.
    void *stream;
    void (*report)(void *strays, void *stream, bool is_queued);
    void *strays;
};

struct Outcome {
    Observer observer;
    // The code of the first launch that failed.
    int launch_failure;
    int has_thrown;
    // A `cudaError_t`, with the runtime's words for it.
    int code;
    const char *code_name;
    const char *code_meaning;
    // What was thrown, cut to fit. It ends with a NUL.
    char exception[1024];
};

extern "C" int cudaGetLastError();
extern "C" const char *cudaGetErrorName(int);
extern "C" const char *cudaGetErrorString(int);

// The call that this thread is in. All the libraries of a program share it.
__attribute__((weak)) __thread Outcome *__cuda_build_current_call;

static inline void report(void *stream, bool is_queued) {
    Outcome *call = __cuda_build_current_call;
    if (call && call->observer.report && stream != call->observer.stream)
        call->observer.report(call->observer.strays, stream, is_queued);
}

static inline int noted(int code) {
    Outcome *call = __cuda_build_current_call;
    if (call && call->launch_failure == 0) call->launch_failure = code;
    return code;
}

// The launch configurations of the runtime and of the driver have their stream at the same offset.
static inline void *stream_of(void *configuration) { return configuration ? ((void **)configuration)[4] : 0; }

// Forgets the errors of earlier calls. It gives the outer call, of which a callback may be running.
static inline Outcome *begin(Outcome *outcome) {
    Outcome *outer = __cuda_build_current_call;
    __cuda_build_current_call = outcome;
    cudaGetLastError();
    return outer;
}

// It must be called while an exception is being handled.
static void note_exception(Outcome *outcome) {
    char *text = outcome->exception;
    outcome->has_thrown = 1;
    try {
        throw;
    } catch (const std::exception &exception) {
        snprintf(text, sizeof outcome->exception, "%s", exception.what());
    } catch (const char *message) {
        snprintf(text, sizeof outcome->exception, "%s", message);
    } catch (...) {
        snprintf(text, sizeof outcome->exception, "its type is not derived from std::exception");
    }
}

// `status` is what the function returned, if that is a `cudaError_t`.
static inline void end(Outcome *outcome, Outcome *outer, const int *status) {
    int unfetched = cudaGetLastError();
    int noticed = outcome->launch_failure != 0 ? outcome->launch_failure : unfetched;
    __cuda_build_current_call = outer;
    outcome->code = status != 0 && !outcome->has_thrown ? *status : noticed;
    if (outcome->code != 0) {
        outcome->code_name = cudaGetErrorName(outcome->code);
        outcome->code_meaning = cudaGetErrorString(outcome->code);
    }
}
