/* This is not C++. */
#include <stdlib.h>

typedef struct { _Bool class; long new; } Pair;

long from_c(const Pair *restrict pair) {
    long *copy = malloc(sizeof *copy);
    long result = *copy = pair->class ? pair->new : -1;
    free(copy);
    return result;
}
