/* Long stretches without a jump, full of literals, conditional instructions, atomic loops and far stack accesses. */
#include "check.h"

static volatile double real;
static volatile unsigned sink;
static unsigned counter;

#define KEY(n) ((n) * 0x9e3779b1u + 0x12345u)
#define STEP(n) (real = (n) + 0.123, sink = x > KEY(n) ? x + 3 : KEY(n), x ^= sink)
#define COUNT(n) __atomic_fetch_max(&counter, KEY(n), __ATOMIC_RELAXED)
#define KEEP(n) (far[(n) * 37 % 3000] = (short)x, farther[(n) * 7 % 500] = real)
#define S1(n) STEP(n), COUNT(n), KEEP(n);
#define S4(n) S1(n) S1(n + 1) S1(n + 2) S1(n + 3)
#define S16(n) S4(n) S4(n + 4) S4(n + 8) S4(n + 12)

NOINLINE unsigned straight(unsigned x, int rounds) {
  volatile short far[3000];
  volatile double farther[500];
  while (rounds--) { S16(0) S16(16) S16(32) S16(48) S16(64) S16(80) }
  return x + far[95 * 37 % 3000] + (int)farther[94 * 7 % 500];
}

int main(void) {
  unsigned x = 77, greatest = 0;
  for (unsigned i = 0; i < OPAQUE(192); i++) {
    STEP(i % 96);
    if (KEY(i % 96) > greatest) greatest = KEY(i % 96);
  }
  CHECK(straight(OPAQUE(77), OPAQUE(2)) == x + (short)x + 94);
  CHECK(counter == greatest && real == 95 + 0.123);
  return failures();
}
