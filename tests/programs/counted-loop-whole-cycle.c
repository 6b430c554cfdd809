/* A counter that goes once round its type runs its loop many times, though its start and end are equal.
   cflags: -O2 -fno-unroll-loops */
#include "check.h"

static volatile int rounds, most;

#define SWEEP(name, type, step) \
  NOINLINE int name(type from, type to) { \
    rounds = 0; \
    do { \
      if (++rounds > 300) *(volatile int *)OPAQUE((uintptr_t)0) = most; /* a wrong count would run for ever */ \
      from += step; \
    } while (from != to); \
    return rounds; \
  }

SWEEP(wide_up, uint64_t, 1ULL << 60)
SWEEP(wide_down, uint64_t, -(1ULL << 61))
SWEEP(wide_half, uint64_t, 1ULL << 63)
SWEEP(word_up, uint32_t, 1U << 28)
SWEEP(word_down, uint32_t, -(1U << 29))
SWEEP(byte_up, uint8_t, 1)

/* Here the low bits show that the steps meet the bound. */
NOINLINE int wide_known(uint64_t end) {
  uint64_t at = 0;
  rounds = 0;
  do {
    if (++rounds > 300) *(volatile int *)OPAQUE((uintptr_t)0) = most;
    at += 1ULL << 60;
  } while (at != end << 60);
  return rounds;
}

int main(void) {
  CHECK(wide_up(OPAQUE(0), OPAQUE(0)) == 16 && wide_up(OPAQUE(5), OPAQUE(5 + (3ULL << 60))) == 3);
  CHECK(wide_down(OPAQUE(9), OPAQUE(9)) == 8 && wide_half(OPAQUE(1), OPAQUE(1)) == 2);
  CHECK(word_up(OPAQUE(7), OPAQUE(7)) == 16 && word_down(OPAQUE(7), OPAQUE(7)) == 8);
  CHECK(byte_up(OPAQUE(3), OPAQUE(3)) == 256);
  CHECK(wide_known(OPAQUE(0)) == 16 && wide_known(OPAQUE(15)) == 15);
  return failures();
}
