#define NAME second
#include "apart.cuh"
