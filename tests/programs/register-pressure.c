/* More live values than registers, across calls, nested loops and rare paths. The same steps on arrays are the model. */
/* cflags: -O2 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops */
#include "check.h"

enum { COUNT = 36 };
#define EACH(X) X(0, 1) X(1, 2) X(2, 3) X(3, 4) X(4, 5) X(5, 6) X(6, 7) X(7, 8) X(8, 9) X(9, 10) X(10, 11) X(11, 12) \
  X(12, 13) X(13, 14) X(14, 15) X(15, 16) X(16, 17) X(17, 18) X(18, 19) X(19, 20) X(20, 21) X(21, 22) X(22, 23)     \
  X(23, 24) X(24, 25) X(25, 26) X(26, 27) X(27, 28) X(28, 29) X(29, 30) X(30, 31) X(31, 32) X(32, 33) X(33, 34)     \
  X(34, 35) X(35, 0)
#define LOAD(i, next) v##i = cells[i];
#define DECLARE(i, next) __typeof__(*cells + 0) LOAD(i, next)
#define MIX(i, next) v##i = v##i * 3 - v##next;
#define ROTATE(i, next) v##i = next ? v##next : first;
#define STORE(i, next) cells[i] = v##i;

#define TEST(T)                                                                         \
  NOINLINE T touch_##T(T x) {                                                           \
    volatile T cells[COUNT] = {0};                                                      \
    EACH(DECLARE) EACH(STORE) /* overwrites every register that it may */               \
    return x + v7 + 1;                                                                  \
  }                                                                                     \
  NOINLINE void in_registers_##T(volatile T *cells, int rounds) {                       \
    EACH(DECLARE)                                                                       \
    for (int round = 0; round < rounds; round++) {                                      \
      for (int i = 0; i < round; i++) v1 += v2, v2 -= v3;                               \
      EACH(MIX)                                                                         \
      if (__builtin_expect(round % 3 == 1, 0)) v5 = touch_##T(v6);                      \
      for (int i = 0; i < round % 4; i++) {                                             \
        T first = v0;                                                                   \
        EACH(ROTATE)                                                                    \
      }                                                                                 \
      if (round & 1) v9 = touch_##T(v9);                                                \
    }                                                                                   \
    EACH(STORE)                                                                         \
  }                                                                                     \
  NOINLINE void test_##T(int rounds) {                                                  \
    volatile T got[COUNT], v[COUNT];                                                    \
    for (int i = 0; i < COUNT; i++) got[i] = v[i] = i * i + 1;                          \
    in_registers_##T(got, rounds);                                                      \
    for (int round = 0; round < rounds; round++) {                                      \
      for (int i = 0; i < round; i++) v[1] += v[2], v[2] -= v[3];                       \
      for (int i = 0; i < COUNT; i++) v[i] = v[i] * 3 - v[(i + 1) % COUNT];             \
      if (round % 3 == 1) v[5] = v[6] + 1;                                              \
      for (int i = 0; i < round % 4; i++) {                                             \
        T first = v[0];                                                                 \
        for (int j = 0; j < COUNT; j++) v[j] = j + 1 < COUNT ? v[j + 1] : first;        \
      }                                                                                 \
      if (round & 1) v[9] += 1;                                                         \
    }                                                                                   \
    for (int i = 0; i < COUNT; i++) CHECK(got[i] == v[i]);                              \
  }

TEST(uint32_t)
TEST(uint64_t)
TEST(double)

int main(void) {
  test_uint32_t(OPAQUE(23)), test_uint64_t(OPAQUE(40)), test_double(OPAQUE(17));
  return failures();
}
