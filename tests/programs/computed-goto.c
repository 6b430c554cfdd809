/* Threaded interpreters, whose values cross edges that cannot be split, by label addresses and by their differences. */
#include "check.h"

enum { PUSH, ADD, SWAP, CALL, LOOP, STOP };
static const unsigned char code[] = {PUSH, 1, ADD, SWAP, CALL, LOOP, 2, STOP};

NOINLINE int observe(int x) { return OPAQUE(x) + 1; }

#define HANDLERS                                    \
  const unsigned char *at = code;                   \
  long long a = 1, b = 0, t;                        \
  int calls = 0;                                    \
  NEXT;                                             \
  push: b = *at++; NEXT;                            \
  add: a += b; NEXT;                                \
  swap: t = a, a = b, b = t; NEXT;                  \
  call: calls = observe(calls); NEXT;               \
  loop: at = --rounds ? code + *at : at + 1; NEXT;  \
  stop: return b + calls;

NOINLINE long long by_address(int rounds) {
  static void *const labels[] = {&&push, &&add, &&swap, &&call, &&loop, &&stop};
#define NEXT goto *labels[*at++]
  HANDLERS
#undef NEXT
}

NOINLINE long long by_difference(int rounds) {
  static const int offsets[] = {0, &&add - &&push, &&swap - &&push, &&call - &&push, &&loop - &&push, &&stop - &&push};
#define NEXT goto *(&&push + offsets[*at++])
  HANDLERS
}

NOINLINE int by_variable(int which, int x) {
  void *volatile target = which ? &&second : &&first;
  goto *target;
first:
  x = observe(x * 2);
second:
  return x;
}

int main(void) {
  CHECK(by_address(OPAQUE(60)) == 4052739537881 + 60);
  CHECK(by_difference(OPAQUE(60)) == 4052739537881 + 60);
  CHECK(by_variable(OPAQUE(0), 5) == 11 && by_variable(OPAQUE(1), 5) == 5);
  return failures();
}
