/* Arithmetic, comparisons, selects and conversions in float and double, with signed zeros, infinities and NaNs. */
#include "check.h"

/* Bit i of the result is relation i, once as a value and once as a branch. */
#define RELATIONS(X) \
  X(0, a == b) X(1, a != b) X(2, a < b) X(3, a <= b) X(4, a > b) X(5, a >= b) X(6, __builtin_isunordered(a, b)) \
  X(7, __builtin_islessgreater(a, b)) X(8, !(a < b)) X(9, !(a <= b)) X(10, !(a > b)) X(11, !(a >= b))
#define AS_VALUE(i, test) mask |= (test) << i;
#define AS_BRANCH(i, test) if (test) branched |= 1 << i;
enum { LESS = 0xc8e, EQUAL = 0x529, GREATER = 0x3b2, UNORDERED = 0xf42 };

#define TEST(T, Bits, fabs, copysign)                                                                     \
  NOINLINE int relations_##T(T a, T b) {                                                                  \
    int mask = 0;                                                                                         \
    volatile int branched = 0;                                                                            \
    RELATIONS(AS_VALUE) RELATIONS(AS_BRANCH)                                                              \
    return mask == branched ? mask : -1;                                                                  \
  }                                                                                                       \
  NOINLINE T smaller_##T(T a, T b) { return a < b ? a : b; }                                              \
  NOINLINE T choose_##T(int which, T a, T b) { return which ? a : b; }                                    \
  NOINLINE int sign_##T(T a) { return (union { T f; Bits bits; }){a}.bits < 0; }                          \
  NOINLINE void test_##T(void) {                                                                          \
    volatile T zero = 0, x = 7.5, y = -2, infinity = 1 / zero, nan = zero / zero;                         \
    CHECK(x + y == 5.5 && x - y == 9.5 && x * y == -15 && x / y == -3.75 && -x == -7.5);                  \
    CHECK(fabs(y) == 2 && copysign(x, y) == -7.5 && copysign(y, zero) == 2);                              \
    CHECK(sign_##T(-zero) && !sign_##T(zero - zero) && !sign_##T(-zero + 0) && sign_##T(zero * y));       \
    CHECK(relations_##T(y, x) == LESS && relations_##T(zero, -zero) == EQUAL);                  \
    CHECK(relations_##T(infinity, x) == GREATER && relations_##T(nan, x) == UNORDERED);                   \
    CHECK(relations_##T(x, nan) == UNORDERED && __builtin_isnan(nan) && __builtin_isinf(-infinity));      \
    CHECK(smaller_##T(x, y) == y && smaller_##T(nan, x) == x && __builtin_isnan(smaller_##T(x, nan)));    \
    CHECK(choose_##T(OPAQUE(2), x, y) == x && choose_##T(OPAQUE(0), x, y) == y);                          \
    CHECK((int)x == 7 && (int)-x == -7 && (unsigned char)(x * 32) == 240 && (short)(y * 99) == -198);     \
    CHECK((unsigned)(x * 0x20000000) == 0xf0000000 && (long long)(x * -0x1p40f) == -(15ll << 39));        \
    CHECK((unsigned long long)(x * 0x1p61f) == 15ull << 60);                                              \
    CHECK((T)OPAQUE(-3) == -3 && (T)OPAQUE(0xf0000000u) == 0x1.ep31 && (T)OPAQUE((signed char)-9) == -9); \
    CHECK((T)OPAQUE(-(5ll << 50)) == -0x5p50 && (T)OPAQUE(15ull << 60) == 0xfp60);                        \
  }

TEST(float, int32_t, __builtin_fabsf, __builtin_copysignf)
TEST(double, int64_t, __builtin_fabs, __builtin_copysign)

int main(void) {
  test_float(), test_double();
  CHECK((float)OPAQUE(0.1) == 0.1f && (double)OPAQUE(0.1f) == 0x1.99999ap-4);
  /* Each rounds once: by way of a double, the first would round down. */
  CHECK((float)OPAQUE((1ull << 63) + (1ull << 39) + 1) == 0x1.000002p63f);
  CHECK((float)OPAQUE(0x1000001) == 0x1p24f && OPAQUE(0x1p24f) + 1 - 0x1p24f == 0);
  CHECK(OPAQUE(0x1p-1022) / 4 == 0x1p-1024 && OPAQUE(0x1p-126f) / 4 == 0x1p-128f);
  return failures();
}
