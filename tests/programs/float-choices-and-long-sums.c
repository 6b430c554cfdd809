/* Choices by masks, regrouped chains, rows of a table and sums that need no extension, each beside a plain form. */
#include "check.h"

#define CHOICE(name, compared, chosen, test) \
  NOINLINE chosen name(compared a, compared b, chosen x, chosen y) { return test ? x : y; } \
  static void check_##name(compared a, compared b) { \
    chosen x = -0.0, y = 2.5, got = name(a, b, OPAQUE(x), OPAQUE(y)); \
    CHECK(!memcmp(&got, OPAQUE(test) ? &x : &y, sizeof got)); \
  }

CHOICE(less, double, double, (a < b))
CHOICE(at_most, float, double, (a <= b))
CHOICE(greater, double, float, (a > b))
CHOICE(at_least, float, float, (a >= b))
CHOICE(equal, double, double, (a == b))
CHOICE(unequal, float, float, (a != b))
CHOICE(not_less, double, double, !(a < b))
CHOICE(not_at_least, float, double, !(a >= b))

uint32_t rows[4][256];

#define ROUND(KEEP) \
  x = KEEP(KEEP(KEEP(rows[3][x & 255] ^ rows[2][x >> 8 & 255]) ^ rows[1][x >> 16 & 255]) ^ rows[0][x >> 24]); \
  x = KEEP(KEEP(KEEP(x * x + a) + b) + (a >> 3)); \
  a = KEEP(KEEP(x | b >> 30) | a >> 29);

NOINLINE uint32_t mix(uint32_t x, uint32_t a, uint32_t b) {
  ROUND() ROUND() ROUND() ROUND()
  return x + a;
}

NOINLINE uint32_t mix_plainly(uint32_t x, uint32_t a, uint32_t b) {
  for (int round = 0; round < OPAQUE(4); round++) { ROUND(OPAQUE) }
  return x + a;
}

NOINLINE uint64_t small_sum(uint32_t *p) { return (p[0] >> 1) + (p[1] >> 1); }
NOINLINE uint64_t wrapping_sum(uint32_t *p) { return p[0] + (p[1] >> 1); }
NOINLINE uint64_t stepped_back(uint32_t *p) { return (p[0] >> 31) - 2; }
NOINLINE int64_t signed_sum(int16_t *p) { return p[0] + p[1] - 9; }
NOINLINE uint64_t magnitude(uint64_t x) { return (int32_t)x < 0 ? -(uint32_t)x : (uint32_t)x; }
NOINLINE uint64_t wide_magnitude(uint64_t x) { return (int64_t)x < 0 ? -x : x; }

int main(void) {
  static volatile double edges[] = {0.0, -0.0, 1.0, -1.0, 0x1p-140, __builtin_inf(), -__builtin_inf(), __builtin_nan("")};
  for (int i = 0; i < OPAQUE(64); i++) {
    double a = edges[i / 8], b = edges[i % 8];
    check_less(a, b), check_at_most(a, b), check_greater(a, b), check_at_least(a, b);
    check_equal(a, b), check_unequal(a, b), check_not_less(a, b), check_not_at_least(a, b);
  }
  for (uint32_t i = 0; i < OPAQUE(1024); i++) rows[i / 256][i % 256] = i * 0x9E3779B1;
  for (uint32_t i = 1; i < OPAQUE(20); i++) CHECK(mix(i * 0x85EBCA77, ~i, -3 * i) == mix_plainly(i * 0x85EBCA77, ~i, -3 * i));
  uint32_t ones[] = {-1, -1};
  int16_t least[] = {-32768, -32768};
  CHECK(small_sum(OPAQUE(&ones[0])) == 0xFFFFFFFE && wrapping_sum(OPAQUE(&ones[0])) == 0x7FFFFFFE);
  CHECK(stepped_back(OPAQUE(&ones[0])) == 0xFFFFFFFF && signed_sum(OPAQUE(&least[0])) == -65545);
  CHECK(magnitude(OPAQUE(0x1FFFFFFFB)) == 5 && magnitude(OPAQUE(1ULL << 63 | 7)) == 7 && magnitude(OPAQUE(1U << 31)) == 1U << 31);
  CHECK(wide_magnitude(OPAQUE(-5ULL)) == 5 && wide_magnitude(OPAQUE(1ULL << 31)) == 1ULL << 31);
  return failures();
}
