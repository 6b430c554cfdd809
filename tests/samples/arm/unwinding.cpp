// Exceptions pass through filters, and through every shape of prologue that the unwind tables describe.
extern "C" {
#include "check.h"
}

static volatile int one = 1;
static int cleanups;
struct Cleanup { ~Cleanup() { cleanups++; } };

NOINLINE void raise(int kind, volatile void *) {
  if (kind == 1) throw 7;
  if (kind == 2) throw 'x';
}

NOINLINE void filtered(int kind) throw(long, char, int) { Cleanup c; raise(kind, 0); }

template <int Size, int Align> NOINLINE double framed(int kind, ...) {
  alignas(Align) volatile char room[Size];
  __builtin_va_list list;
  __builtin_va_start(list, kind);
  int a = one * 2, b = one * 3, c = one * 4, d = one * 5, e = one * 6, f = one * 7;
  double x = one * 0.5, y = __builtin_va_arg(list, double);
  raise(kind, room);
  return a * one + b * one + c * one + d * one + e * one + f * one + x * one + y;
}

NOINLINE int dynamic(int kind, int size) {
  Cleanup c;
  alignas(64) volatile char aligned[8];
  volatile char *room = (char *)__builtin_alloca(size);
  aligned[0] = room[0] = 20;
  try { raise(kind, room); } catch (char) { return aligned[0] + room[0]; }
  return 0;
}

template <class F> NOINLINE void survives(F call) {
  int a = one * 11, b = one * 12, c = one * 13, d = one * 14, e = one * 15, f = one * 16, g = one * 17, caught = 0;
  double x = one * 1.5, y = one * 2.5;
  try { call(); } catch (int thrown) { caught = thrown; }
  CHECK(caught == 7 && a == 11 && b == 12 && c == 13 && d == 14 && e == 15 && f == 16 && g == 17);
  CHECK(x == 1.5 && y == 2.5);
}

int main() {
  survives([] { filtered(one); });
  survives([] { framed<8, 4>(one, 1.0); });
  survives([] { framed<300, 4>(one, 1.0); });
  survives([] { framed<70000, 4>(one, 1.0); });
  survives([] { framed<40, 512>(one, 1.0); });
  survives([] { dynamic(one, one * 100); });
  CHECK(dynamic(one * 2, one * 50) == 40 && cleanups == 3);
  return failures();
}
