// Each file that includes this has a copy of the variable.
static __constant__ float gain;
