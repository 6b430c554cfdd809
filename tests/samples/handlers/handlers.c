/* Interrupt handlers of every shape, of the kind KIND. Each counts itself in `ran`. Model-written. */
#define HANDLER __attribute__((interrupt(KIND))) static void

void scramble(void); /* overwrites all that a call may */
volatile int ran, number = 7, many[24];
volatile unsigned long long wide = 0x123456789;
#if defined __riscv_flen || defined __riscv_zfinx || defined __mips_hard_float
volatile float one = 1, three = 3;
volatile union { float number; unsigned bits; } third = {.bits = 0x3eaaaaab};

/* The interrupted code rounds toward zero. */
HANDLER floats(void) {
  third.number = one / three;
  ran += third.bits == 0x3eaaaaab && one < three;
}
#else
HANDLER floats(void) { ran++; }
#endif

HANDLER leaf(void) { ran++; }
HANDLER multiplies(void) { wide = (unsigned long long)(unsigned)wide * (unsigned)number, ran++; }
HANDLER calls(void) { ran++, scramble(); }

HANDLER returns_early(void) {
  if (ran++ != 1000) return;
  scramble();
}

HANDLER crowded(void) {
#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16) f(17) f(18) f(19) f(20) f(21) f(22) f(23)
#define LOAD(n) int v##n = many[n];
#define STORE(n) many[23 - n] = v##n + n;
  EACH(LOAD) EACH(STORE) ran++;
}

HANDLER large(void) {
  volatile char bytes[70000];
  bytes[number] = bytes[69999] = 1;
  ran += bytes[7];
}

HANDLER dynamic(void) {
  _Alignas(64) volatile char fixed[4];
  volatile char bytes[number];
  bytes[number - 1] = fixed[0] = 1;
  ran += bytes[6] * fixed[0];
}

HANDLER switches(void) {
  switch (number) {
  case 3: many[0] = 1; break;
  case 4: many[5]++; break;
  case 5: wide = 0; break;
  case 6: number = 0; break;
  case 7: ran++; break;
  case 8: many[2] = many[3];
  }
}

#if defined __riscv_atomic || defined __mips__
static char byte;
HANDLER atomics(void) { __atomic_fetch_nand(&byte, 1, __ATOMIC_SEQ_CST), ran++; }
#else
#define atomics leaf
#endif

void (*const handlers[])(void) = {leaf, floats, multiplies, calls, returns_early, crowded, large, dynamic, switches, atomics, 0};
