/* Handlers for the A profile. handlers.S raises each exception between two looks at every register. */
#include "board.h"

#define HANDLER(kind) __attribute__((interrupt(kind))) void
#define GIC 0x08000000

struct registers { unsigned words[13], flags, status, padding; unsigned long long doubles[32]; };
extern const struct registers pattern;
void around(void (*raise)(void), struct registers *seen);
void raise_svc(void), raise_undefined(void), raise_abort(void), raise_interrupt(void), spoil(void);
int call_svc(int, int);

extern void (*volatile vectors[8])(void);
volatile int count, size = 12;
volatile double number = 1, three = 3;

static void acknowledge(void) { WORD(GIC + 0x10010) = WORD(GIC + 0x1000c); }

HANDLER("SWI") empty(void) {}
HANDLER("SWI") leaf(void) { count++; }
HANDLER("SWI") calling(void) { spoil(), count++; }
HANDLER("UNDEF") computing(void) { number = number / three, count += number < three; }
HANDLER("SWI") comparing(void) { __builtin_arm_set_fpscr(0), count++; }
HANDLER("SWI") assembly(void) { __asm__ volatile("vmov.i64 q12, #0" ::: "q12"); count++; }
HANDLER("IRQ") interrupt(void) { acknowledge(), spoil(), count++; }
HANDLER("FIQ") fast_leaf(void) { acknowledge(), count++; }
HANDLER("FIQ") fast(void) { acknowledge(), spoil(), count++; }
HANDLER("ABORT") aborted(void) { spoil(), count++; }
__attribute__((interrupt("SWI"))) int system_call(int a, int b) { return spoil(), a - b; }

HANDLER("SWI") crowded(void) {
  volatile char far[5000], dynamic[size];
  int a = count, b = count + size, c = size * a, d = size ^ b, e = size - c, f = size | d, g = size + e, h = size;
  for (int i = 0; i < size; i++) {
    far[4999] = dynamic[i] = a + h;
    a += b, b ^= c, c -= d, d += e, e ^= f, f *= g, g += h, h -= far[4999];
  }
  count++;
}

static void try(int vector, void (*handler)(void), void (*raise)(void)) {
  static struct registers seen;
  int before = count;
  vectors[vector] = handler;
  around(raise, &seen);
  CHECK(count == before + (handler != empty));
  for (int i = 0; i < 13; i++) CHECK(seen.words[i] == pattern.words[i]);
  for (int i = 0; i < 32; i++) CHECK(seen.doubles[i] == pattern.doubles[i]);
  CHECK((seen.flags & 0xf80f0000) == pattern.flags);
  CHECK(seen.status == pattern.status);
}

static void try_interrupt(int vector, void (*handler)(void)) {
  WORD(GIC + 0x10000) = vector == 7 ? 9 : 1;
  WORD(GIC + 0xf00) = 2 << 24; /* it waits until `raise_interrupt` lets it in */
  try(vector, handler, raise_interrupt);
}

int main(void) {
  try(2, empty, raise_svc), try(2, leaf, raise_svc), try(2, calling, raise_svc);
  try(2, comparing, raise_svc), try(2, assembly, raise_svc), try(2, crowded, raise_svc);
  try(1, computing, raise_undefined);
  CHECK(number == 1.0 / 3); /* though the interrupted code rounds upwards */
  try(4, aborted, raise_abort);
  WORD(GIC) = 1, WORD(GIC + 0x10004) = 0xff;
  try_interrupt(6, interrupt), try_interrupt(7, fast_leaf), try_interrupt(7, fast);
  vectors[2] = (void (*)(void))system_call;
  CHECK(call_svc(50, 8) == 42);
  finish("done\n");
}
