/* Calls, tail calls and pointers between A32 and Thumb functions of one file. */
#include "check.h"

#define A32 __attribute__((target("arm"))) NOINLINE
#define THUMB __attribute__((target("thumb"))) NOINLINE

THUMB static int odd(int n);
A32 static int even(int n) { return n ? odd(n - 1) : 1; }
THUMB static int odd(int n) { return n ? even(n - 1) : 0; }
THUMB int twice(int (*f)(int), int n) { return f(n) * 2 + even(n); }
A32 int through(int (*f)(int), int n) { return f(n + 1); }

int main(void) {
  int (*volatile pointers[])(int) = {even, odd};
  CHECK(even(OPAQUE(10)) == 1 && odd(OPAQUE(10)) == 0);
  CHECK(twice(pointers[0], 4) == 3 && twice(pointers[1], 5) == 2);
  CHECK(through(pointers[0], 5) == 1 && through(pointers[1], 5) == 0);
  return failures();
}
