// What every guard of a library does around the call of a host function. cuda-rt has the same `Outcome`.

struct Outcome {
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

// Forgets the errors of earlier calls. It gives the failure of an outer call, of which a callback may be running.
static inline int begin(Outcome *outcome) {
    int outer_failure = LAUNCH_FAILURE;
    LAUNCH_FAILURE = 0;
    cudaGetLastError();
    outcome->has_thrown = 0;
    return outer_failure;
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
static inline void end(Outcome *outcome, int outer_failure, const int *status) {
    int unfetched = cudaGetLastError();
    int noticed = LAUNCH_FAILURE != 0 ? LAUNCH_FAILURE : unfetched;
    LAUNCH_FAILURE = outer_failure;
    outcome->code = status != 0 && !outcome->has_thrown ? *status : noticed;
    if (outcome->code != 0) {
        outcome->code_name = cudaGetErrorName(outcome->code);
        outcome->code_meaning = cudaGetErrorString(outcome->code);
    }
}
