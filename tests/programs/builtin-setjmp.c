/* __builtin_longjmp restores no callee-saved register, so the function that calls __builtin_setjmp saves them all. */
/* needs: builtin-setjmp */
#include "check.h"

static void *place[5];
static volatile int one = 1;

NOINLINE void leave(int depth) {
  int a = one * 2, b = one * 3, c = one * 4, d = one * 5, e = one * 6, f = one * 7, g = one * 8;
  double x = one * 9.5, y = one * 10.5;
  if (!depth) __builtin_longjmp(place, 1);
  leave(depth - 1);
  one = a, one = b, one = c, one = d, one = e, one = f, one = g, one = x, one = y;
}

NOINLINE int catcher(int size) {
  volatile char dynamic[size];
  volatile int rounds = 0;
  dynamic[size - 1] = 40;
  if (__builtin_setjmp(place)) rounds++;
  if (rounds < 2) leave(3);
  return dynamic[size - 1] + rounds;
}

int main(void) {
  int a = one * 11, b = one * 12, c = one * 13, d = one * 14, e = one * 15, f = one * 16, g = one * 17;
  double x = one * 0.5, y = one * 1.5;
  CHECK(catcher(OPAQUE(21)) == 42);
  CHECK(a == 11 && b == 12 && c == 13 && d == 14 && e == 15 && f == 16 && g == 17 && x == 0.5 && y == 1.5);
  return failures();
}
