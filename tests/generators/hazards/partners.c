/* Calls the generated functions, and is called by them. partners.py says the same in Python.
   With an argument, runs only the function of that number. */
#include "check.h"

typedef uintptr_t word;
typedef word Narrow(word, word, word);
typedef word Wide(word, word, word, uint64_t, word, uint64_t, word, word, uint64_t, word, word);
enum { ROWS = 4 };

extern const struct { void *function; word is_wide, wanted[ROWS]; } subjects[];
extern const word subject_count;
extern const uint64_t inputs[ROWS][11];
_Alignas(16) unsigned char cells[256], scratch[1024], jump_buffers[4][2048];

void fill(unsigned char *p, word size, word seed) {
  for (word i = 0; i < size; i++) p[i] = seed + 37 * i;
}

NOINLINE word digest(const unsigned char *p, word size) {
  uint32_t sum = 0;
  for (word i = 0; i < size; i++) sum = sum * 31 + p[i];
  return sum;
}

void *launder(void *p) { return p; }

word misalignment(void *p, word align) { return (word)p & (align - 1); }

/* Also overwrites the stack below its caller, and goes wrong if that is misaligned. */
word stir(word x) {
  volatile _Alignas(8) word junk[40];
  for (int i = 0; i < 40; i++) junk[i] = -i;
  return x * 69069 + 1 + (OPAQUE((word)junk) & 7);
}

word blend3(word a, word b, word c) { return stir(a) + 3 * b + 5 * c; }

word blend11(word a, word b, word c, uint64_t d, word e, uint64_t f, word g, word h, uint64_t i, word j, word k) {
  d += d >> 32, f += f >> 32, i += i >> 32;
  return blend3(a, b, c) + 7 * d + 9 * e + 11 * f + 13 * g + 15 * h + 17 * i + 19 * j + 21 * k;
}

#ifdef HAS_LONGJMP
_Noreturn void longjmp(void *, int);

void leap(void *buffer, word value) {
  if (value) longjmp(buffer, value);
}
#endif

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17)
#define HOLD(n) word held##n = OPAQUE((word)n + 1000); double real##n = OPAQUE(n + 0.5);
#define IS_KEPT(n) &&held##n == n + 1000 && real##n == n + 0.5

/* Every callee-saved register holds something meanwhile. */
NOINLINE static word call(word number, const uint64_t *v) {
  EACH(HOLD)
  void *function = subjects[number].function;
  word result = subjects[number].is_wide
    ? ((Wide *)function)(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10])
    : ((Narrow *)function)(v[0], v[1], v[2]);
  CHECK(1 EACH(IS_KEPT));
  return result;
}

int main(int argc, char **argv) {
  word first = 0;
  for (const char *digit = argc > 1 ? argv[1] : ""; *digit; digit++) first = 10 * first + *digit - '0';
  for (word number = first; number < (argc > 1 ? first + 1 : subject_count); number++)
    for (int row = 0; row < ROWS; row++) {
      fill(cells, sizeof cells, row);
      word result = call(number, inputs[row]);
      expect(row, result ^ digest(cells, sizeof cells), subjects[number].wanted[row]);
    }
  return failures();
}
