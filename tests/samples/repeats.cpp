// Repeats of every kind, among exceptions, return addresses and sections. Built with -Oz; exit status 0 is right.
extern "C" {
#define _Thread_local thread_local
#define _Noreturn
#include "check.h"
}

static unsigned counts[8];
static volatile unsigned seed = 12345;

#define MIX(x) ((x) * 77 + 13 ^ (x) >> 3 ^ ((x) << 9) + 1000 ^ (x) >> 17 & 99)
#define STEP(n) \
  NOINLINE unsigned leaf##n(unsigned x) { return MIX(x) + n; } \
  NOINLINE unsigned caller##n(unsigned x) { x = leaf##n(x); return counts[3] += leaf##n(MIX(x)) + n; } \
  NOINLINE __attribute__((section(".text.apart"))) unsigned apart##n(unsigned x) { return leaf##n(MIX(leaf1(x))) * n; }
STEP(1) STEP(2) STEP(3) STEP(4) STEP(5)

NOINLINE void *where(int a, int b, int c, int d) {
  counts[0] += a + b + c + d;
  return __builtin_extract_return_addr(__builtin_return_address(0));
}

#ifdef __cpp_exceptions
struct Guard {
  unsigned weight;
  ~Guard() { counts[1] += weight; }
};

NOINLINE void fail_unless(bool fine, int a, int b, int c) {
  if (!fine) throw a + b + c;
}

#define TRY(n) \
  try { \
    Guard guard{n}; \
    fail_unless(seed % 5 == n, 101, 202, 103); \
  } catch (int sum) { \
    counts[2] += sum * n; \
  }
NOINLINE void throwing() { TRY(0) TRY(1) TRY(2) TRY(3) TRY(4) }
#endif

constexpr unsigned mix(unsigned x) { return MIX(x); }

int main() {
  unsigned total = 0;
#define CALL(n) \
  CHECK(leaf##n(seed) == mix(12345) + n); \
  CHECK(caller##n(seed) == (total += mix(mix(mix(12345) + n)) + 2 * n)); \
  CHECK(apart##n(seed) == (mix(mix(mix(12345) + 1)) + n) * n);
  CALL(1) CALL(2) CALL(3) CALL(4) CALL(5)
  void *places[] = {where(100, 101, 102, 103), where(100, 101, 102, 103), where(100, 101, 102, 103)};
  CHECK(places[0] != places[1] && places[1] != places[2] && counts[0] == 3 * 406);
#ifdef __cpp_exceptions
  throwing();
  CHECK(counts[1] == 10 && counts[2] == 4060);
#endif
  return failures();
}
