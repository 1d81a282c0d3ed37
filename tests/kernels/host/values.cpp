// Each function changes every field, so that a value which travels in the wrong register shows.
#include <cstdarg>
#include <cstddef>
#include <cstdint>
#include <vector_types.h>

enum class Mode : uint8_t { Add = 1, Mul = 200 };
struct Mixed { float a; int b; double c; };
struct Nested { float a; float2 b; };
struct Base { double x; };
struct Derived : Base { float y[2]; };
struct Large { char tag; double values[9]; const float *p; };
struct Bits { unsigned low : 4, high : 20; float f; };
union Word { uint32_t bits; float number; };

extern "C" {
Mixed mixed(Mixed m, float by) { return {m.a + by, m.b + 1, m.c + 2}; }
Nested nested(int by, Nested n) { return {n.a + by, {n.b.x + by, n.b.y + by}}; }
Derived derived(Derived d) { d.x += 1; d.y[0] += 2; d.y[1] += 3; return d; }
float4 reversed(float4 v) { return {v.w, v.z, v.y, v.x}; }
Large large(Large l, int8_t by) { l.tag += by; l.values[8] += by; return l; }
float of_bits(Bits b) { return b.low + b.f; }
uint32_t of_word(Word w) { return w.bits; }
Mode other_mode(Mode m) { return m == Mode::Add ? Mode::Mul : Mode::Add; }
__int128 wide(int a, __int128 w) { return w + a; }
double many(int8_t a, uint16_t b, bool c, int d, size_t e, ptrdiff_t f, int g, float h, double i, int j) {
    return a + b + c + d + double(e) + f + g + h + i + j;
}
void sum(const int *values, size_t count, int &total) { for (total = 0; count > 0;) total += values[--count]; }
int apply(int (*f)(int x, void *state), int x) { return f(x, nullptr); }
int sum_of(int count, ...) {
    va_list rest;
    va_start(rest, count);
    int total = 0;
    while (count-- > 0) total += va_arg(rest, int);
    va_end(rest);
    return total;
}
}

namespace math {
template <class T> static T twice(T value) { return 2 * value; }
}
