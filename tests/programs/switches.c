/* Dense, sparse, clustered and wide switches agree with a search of their cases, at and beside every case. */
#include "check.h"

#define DENSE(X) X(-3, 1) X(-2, 2) X(-1, 3) X(0, 4) X(1, 5) X(2, 1) X(4, 6) X(5, 7) X(6, 8) X(9, 9)
#define SPARSE(X) X(INT32_MIN, 1) X(-70000, 2) X(-2049, 3) X(0, 4) X(2048, 5) X(32768, 6) X(1 << 20, 7) X(INT32_MAX, 8)
#define CLUSTERS(X) X(1, 1) X(2, 2) X(3, 3) X(4, 4) X(5, 5) X(900, 6) X(0xfffffffb, 1) X(0xfffffffc, 2) \
  X(0xfffffffd, 3) X(0xfffffffe, 4) X(0xffffffff, 5) X(0x7fffffff, 7) X(0x80000000, 8)
#define FEW_TARGETS(X) X(9, 1) X(10, 1) X(13, 1) X(32, 1) X(40, 2) X(41, 2) X(63, 2) X(64, 1) X(72, 2)
#define BYTES(X) X(-128, 1) X(-127, 2) X(-126, 3) X(-1, 4) X(0, 5) X(124, 6) X(125, 7) X(126, 8) X(127, 9)
#define WIDE(X) X(0, 1) X(1, 2) X(2, 3) X(3, 4) X(4, 5) X(1ll << 32, 6) X((1ll << 32) + 1, 7) X(-1, 8) X(INT64_MIN, 9)

struct entry { uint64_t value; int target; };
/* Each target has a counter of its own, so that the front end cannot turn the switch into a table of values. */
static volatile int hits[10];

NOINLINE static void test(int (*function)(uint64_t), const struct entry *cases, int count, uint64_t mask) {
  static const int64_t offsets[] = {0, -1, 1, 32, 64, 256, 1ll << 32, -(1ll << 31)};
  for (int i = 0; i < count * 8; i++) {
    uint64_t x = cases[i / 8].value + offsets[i % 8];
    int wanted = 0;
    for (int j = 0; j < count; j++)
      if (((cases[j].value ^ x) & mask) == 0) wanted = cases[j].target;
    expect(count, function(x), wanted);
  }
}

#define ENTRY(value, target) {value, target},
#define CASE(value, target) case value: goto to##target;
#define TARGET(n) to##n: for (int i = 0; i <= n % 3; i++) hits[n] += n; return n;
#define SWITCH(name, T, CASES)                                                                          \
  static const struct entry name##_cases[] = {CASES(ENTRY)};                                            \
  NOINLINE int name(uint64_t x) {                                                                       \
    switch ((T)x) { CASES(CASE) }                                                                       \
    TARGET(0) TARGET(1) TARGET(2) TARGET(3) TARGET(4) TARGET(5) TARGET(6) TARGET(7) TARGET(8) TARGET(9) \
  }
#define TEST(name, mask) test(name, name##_cases, sizeof name##_cases / sizeof(struct entry), mask)

SWITCH(dense, int32_t, DENSE)
SWITCH(sparse, int32_t, SPARSE)
SWITCH(clusters, uint32_t, CLUSTERS)
SWITCH(few_targets, uint16_t, FEW_TARGETS)
SWITCH(bytes, int8_t, BYTES)
SWITCH(wide, int64_t, WIDE)

/* No default, and cases that fall through with a value. */
NOINLINE int falling(int x, int sum) {
  switch (x) {
  case 10: sum = sum * 3 + hits[0];
  case 11: sum = sum * 5 + hits[0];
  case 12: sum = sum * 7 + hits[0]; break;
  case 13: sum = -sum + hits[0];
  case 14: break;
  default: __builtin_unreachable();
  }
  return sum;
}

int main(void) {
  TEST(dense, UINT32_MAX), TEST(sparse, UINT32_MAX), TEST(clusters, UINT32_MAX);
  TEST(few_targets, UINT16_MAX), TEST(bytes, UINT8_MAX), TEST(wide, UINT64_MAX);
  static const int wanted[] = {210, 70, 14, -2, 2};
  for (int i = 0; i < OPAQUE(5); i++) CHECK(falling(10 + i, OPAQUE(2)) == wanted[i]);
  return failures();
}
