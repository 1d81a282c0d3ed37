// It has nothing to register, but needs the registration of the file that defines the variable.
extern __managed__ int calls;
extern "C" int count_call() { return ++calls; }
