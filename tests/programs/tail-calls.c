/* Calls in tail position: with arguments that trade places, that need more or less stack, or that point into the frame. */
/* cflags: -O2 */
#include "check.h"

#define TEN int a, int b, int c, int d, int e, int f, int g, int h, int i, int j
struct big { int values[12]; };

NOINLINE int weigh(TEN) { return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j; }
NOINLINE int subtract(int a, int b) { return a - b; }
NOINLINE double divide(double a, double b) { return a / b; }
NOINLINE int load(volatile int *p) { return OPAQUE(100) + *p; }
NOINLINE struct big make(int seed) { return (struct big){{seed, [11] = seed + 1}}; }
NOINLINE int ends(struct big big) { return big.values[0] * 10 + big.values[11]; }

NOINLINE int swapped(int a, int b) { return subtract(b, a); }
NOINLINE double swapped_reals(double a, double b) { return divide(b, a); }
NOINLINE int reversed(TEN) { return weigh(j, i, h, g, f, e, d, c, b, a); }
NOINLINE int growing(int a) { return weigh(a, a, a, a, a, a, a, a, a, a); }
NOINLINE int shrinking(TEN) { return subtract(j, i); }
NOINLINE int indirect(int (*to)(int, int), int a, int b) { return to(a, b); }
NOINLINE int indirect_and_full(TEN, int (*to)(TEN)) { return to(b, a, d, c, f, e, h, g, j, i); }
NOINLINE int after_a_call(int a, int b) { return subtract(subtract(a, 1), b); }
NOINLINE int sometimes(int a, int b) { return a > b ? subtract(a, b) : a == b ? 0 : after_a_call(b, a) + 1; }
NOINLINE size_t outside(const char *text) { return strlen(text + 1); }
NOINLINE signed char narrowed(int a) { return subtract(a, 1); }
NOINLINE int local_escapes(int a) { return load(&a); }
NOINLINE struct big handed_on(int seed) { return make(seed + 1); }
NOINLINE int second_copy(struct big first, struct big second) { return ends(second); }

NOINLINE int from_moving_frame(int size) {
  _Alignas(64) volatile int aligned = 9;
  volatile char dynamic[size];
  dynamic[size - 1] = 4;
  return subtract(aligned, dynamic[size - 1]);
}

int main(void) {
  int one = OPAQUE(1);
  CHECK(swapped(one, 5) == 4 && swapped_reals(4 * one, 2) == 0.5);
  CHECK(reversed(one, 2, 3, 4, 5, 6, 7, 8, 9, 10) == 220 && growing(one) == 55);
  CHECK(shrinking(one, 2, 3, 4, 5, 6, 7, 8, 9, 12) == 3 && indirect(OPAQUE(&subtract), 7, one) == 6);
  CHECK(indirect_and_full(one, 2, 3, 4, 5, 6, 7, 8, 9, 10, OPAQUE(&weigh)) == 380);
  CHECK(sometimes(9, one) == 8 && sometimes(one, 1) == 0 && sometimes(one, 9) == 8);
  CHECK(outside(OPAQUE(&"four"[0])) == 3 && narrowed(256 * one) == -1 && local_escapes(one) == 101);
  CHECK(second_copy(make(5 * one), handed_on(one)) == 23 && from_moving_frame(50 * one) == 5);
  return failures();
}
