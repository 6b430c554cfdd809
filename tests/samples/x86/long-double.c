/* Prints a hash of every operation on long double, over edge values, in each rounding mode. Model-written. */
#include "check.h"
typedef long double T;
int fesetround(int);
static volatile T values[] = {0.0L, -0.0L, 1, -1, 0.1L, 2.5L, -3.5L, 1e-4940L, 1e4000L, 0x1p63L, 0x1p63L - 0.5L, -0x1p63L,
                              0x1p64L - 1, 0x1p32L - 0.5L, 65519.99L, 1e30L, __builtin_infl(), __builtin_nanl("")};
static volatile int64_t integers[] = {0, -1, 7, INT64_MIN, INT64_MAX, 0x80000001, -0x123456789abcdef};
static uint64_t hash;

static void mix(const void *bytes, int count) {
    for (int at = 0; at < count; at++) hash = (hash ^ ((const unsigned char *)bytes)[at]) * 0x100000001b3;
}
#define MIX(type, value) ({ type held = (value); mix(&held, sizeof held); })
#define MIX_FLOAT(type, size, value) ({ type held = (value); held == held ? mix(&held, size) : mix("n", 1); })
#define MIX_T(value) MIX_FLOAT(T, 10, value)
static void report(void) { print_number(1, hash, 16, 16), print(1, "\n"); }

NOINLINE _Complex long double pair(int a, T re, double b, T im) { return __builtin_complex(re + a, im - b); }
NOINLINE T onward(T x) { return __builtin_fmodl(x, 3); }
NOINLINE T total(int count, ...) {
    va_list list;
    va_start(list, count);
    T sum = 0;
    while (count--) sum += va_arg(list, int), sum += va_arg(list, T);
    return sum;
}

static NOINLINE void unary(T x) {
    MIX_T(-x), MIX_T(__builtin_fabsl(x)), MIX_T(__builtin_sqrtl(x)), MIX_T(__builtin_floorl(x)), MIX_T(onward(x));
    MIX_FLOAT(float, 4, x), MIX_FLOAT(double, 8, x), MIX_T((float)x), MIX_T((double)x), MIX_T((__float128)x / 3);
    MIX(int, __builtin_fpclassify(0, 1, 2, 3, 4, x)), MIX(int, !!__builtin_signbit(x));
    if (x > -1 && x < 0x1p64L) MIX(uint64_t, x);
    if (x > -1 && x < 0x1p32L) MIX(unsigned, x);
    if (x >= -0x1p63L && x < 0x1p63L) MIX(int64_t, x);
    if (x > -129 && x < 128) MIX(signed char, x);
    if (x > -0x1p127L && x < 0x1p127L) MIX(__int128, x);
}

static NOINLINE void binary(T x, T y) {
    MIX_T(x + y), MIX_T(x - y), MIX_T(x * y), MIX_T(x / y), MIX_T(__builtin_copysignl(x, y)), MIX_T(x < y ? x : y);
    MIX(int, (x < y) | (x <= y) << 1 | (x > y) << 2 | (x >= y) << 3 | (x == y) << 4 | (x != y) << 5);
    MIX(int, __builtin_isunordered(x, y) | __builtin_islessgreater(x, y) << 1 | !__builtin_isless(x, y) << 2);
    _Complex long double both = pair(1, x, 0.5, y);
    MIX_T(__real__ both), MIX_T(__imag__ both), MIX_T(total(2, 1, x, 2, y));
    pair(0, x, 0, y); /* a result that nobody reads must still leave the x87's stack */
}

int main(void) {
    int count = sizeof values / sizeof *values;
    for (int mode = 0; mode < MODES; mode++) {
        fesetround(mode << 10);
        for (int i = 0; i < count; i++) {
            unary(values[i]), report();
            for (int j = 0; j < count; j++) binary(values[i], values[j]);
            report();
        }
        for (int i = 0; i < 7; i++) {
            int64_t n = integers[i];
            MIX_T(n), MIX_T((uint64_t)n), MIX_T((int)n), MIX_T((unsigned)n), MIX_T((short)n), MIX_T((__int128)n * n + 1);
            report();
        }
    }
    return 0;
}
