/* After longjmp, a variable that has not changed since setjmp still has its value, though its live range had ended. */
/* needs: libc */
#include "check.h"

typedef struct { _Alignas(16) long words[256]; } jmp_buf[1];
__attribute__((returns_twice)) int setjmp(jmp_buf);
_Noreturn void longjmp(jmp_buf, int);

static jmp_buf place;
static volatile int source = 1;

#define EACH(X, p) X(p##a, 2) X(p##b, 3) X(p##c, 4) X(p##d, 5) X(p##e, 6) X(p##f, 7) X(p##g, 8) X(p##h, 9) \
  X(p##i, 10) X(p##j, 11) X(p##k, 12) X(p##l, 13) X(p##m, 14) X(p##n, 15) X(p##o, 16) X(p##v, 17) X(p##q, 18) \
  X(p##r, 19) X(p##s, 20) X(p##t, 21) X(p##u, 22)
#define DEFINE(name, n) int name = source * n;
#define VERIFY(name, n) CHECK(name == n * factor);

NOINLINE void leave(int depth, int value) {
  volatile double busy = depth;
  if (depth) leave(depth - 1, value);
  else if (value) longjmp(place, value);
  busy += 1;
}

NOINLINE void slots_are_not_shared(void) {
  source = 1;
  EACH(DEFINE, old_)
  double real = source * 0.5;
  if (setjmp(place)) {
    int factor = 1;
    EACH(VERIFY, old_)
    CHECK(real == 0.5);
    return;
  }
  source = 100;
  EACH(DEFINE, new_)
  leave(2, 0);
  int factor = 100;
  EACH(VERIFY, new_)
  leave(2, 1);
  _exit(1);
}

NOINLINE int repeatedly(int size) {
  volatile int total = 0, rounds = 0;
  volatile char dynamic[size];
  dynamic[size - 1] = 5;
  if (setjmp(place)) total += rounds;
  else total = 1000;
  if (++rounds < 5) leave(rounds, rounds);
  return total + dynamic[size - 1];
}

int main(void) {
  int before = OPAQUE(77);
  slots_are_not_shared();
  CHECK(repeatedly(OPAQUE(33)) == 1015 && before == 77);
  return failures();
}
