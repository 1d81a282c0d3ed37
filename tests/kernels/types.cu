// Every kind of parameter. Each kernel reads its arguments, so that a wrong layout gives a wrong result.
#include <cstddef>
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "shared.cuh"

enum class Mode : unsigned char { Add, Multiply = 7 };
enum Sign { Minus = -1, Plus = 1 };

struct Base {
    int id;
    char tag;
};
struct Derived : Base {
    char extra;
    double weight;
};
template <class T, int N> struct Vec {
    T lanes[N];
};
struct alignas(16) Aligned {
    long long a, b;
};
struct Nested {
    Derived derived;
    Vec<short, 3> vec;
    Aligned aligned;
    const float *input;
    Mode mode;
    float4 quad;
    __half half;
    int grid[2][3];
};
union Bits {
    float real;
    unsigned whole;
};
struct Fields {
    unsigned low : 4, high : 28;
    int plain;
};
struct OnlyPointedTo {
    char c;
    size_t n;
};
struct __attribute__((packed)) Packed {
    char c;
    int i;
};
struct Incomplete;

extern "C" __global__ void scalars(double *out, bool b, char c, unsigned char uc, short s, unsigned short us, int i,
                                   unsigned u, int64_t l, size_t n, float f, double d, __int128 wide) {
    double all[] = {double(b), double((signed char)c), double(uc), double(s), double(us), double(i), double(u),
                    double(l), double(n), f, d, double((long long)(wide >> 64))};
    for (int k = 0; k < 12; k++) out[k] = all[k];
}

extern "C" __global__ void small_floats(float *out, __half h, __nv_bfloat16 b, __nv_fp8_e4m3 e4, __nv_fp8_e5m2 e5,
                                        const __half *halves) {
    out[0] = __half2float(h), out[1] = __bfloat162float(b), out[2] = float(e4), out[3] = float(e5);
    out[4] = __half2float(halves[1]);
}

__device__ void unpack(const Nested &n, double *out) {
    double all[] = {double(n.derived.id), double(n.derived.tag), double(n.derived.extra), n.derived.weight,
                    double(n.vec.lanes[2]), double(n.aligned.b), n.input[1], double(int(n.mode)), n.quad.w,
                    __half2float(n.half), double(n.grid[1][2])};
    for (int k = 0; k < 11; k++) out[k] = all[k];
}
extern "C" __global__ void by_value(char pad, Nested nested, double *out) { unpack(nested, out); }
extern "C" __global__ void by_pointer(const Nested *nested, double *out) { unpack(nested[1], out); }

extern "C" __global__ void enums(int *out, Mode mode, Sign sign) { *out = int(mode) * sign; }
extern "C" __global__ void vectors(float3 a, int2 b, uchar4 c, double2 *out) { *out = make_double2(a.z + b.y, c.w); }
extern "C" __global__ void opaque(Bits bits, Fields fields, Packed packed, const Incomplete *unused, int *out) {
    out[0] = int(bits.real), out[1] = fields.low, out[2] = fields.high, out[3] = fields.plain, out[4] = packed.i;
}
extern "C" __global__ void pass_on(const OnlyPointedTo *in, const OnlyPointedTo **out) { *out = in; }
extern "C" __global__ void indirect(const float *const *rows, const int (*table)[4], float *out) {
    *out = rows[1][2] + table[1][3];
}
extern "C" __global__ void raw(void *out, const void *in, const int *optional) {
    *(int *)out = *(const int *)in + (optional ? *optional : 100);
}
extern "C" __global__ void shift(Point *points, Point by) {
    points[threadIdx.x].x += by.x, points[threadIdx.x].y += by.y;
}
extern "C" __global__ void sum_sizes(const size_t *a, const uint64_t *b, size_t *out) { *out = *a + *b; }
