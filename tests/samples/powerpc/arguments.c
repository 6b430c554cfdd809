/* Compiled once by each of two compilers: vectors, and structs of floats that outlast the float registers. */
#include "check.h"

#define PASTE(a, b) a##_##b
#define NAME(side, name) PASTE(side, name)
#define BOTH(result, name, ...) result NAME(PEER, name)(__VA_ARGS__); result NAME(SELF, name)(__VA_ARGS__)
#define COUNTS(v, n) (v[0] == n && v[1] == n + 1 && v[2] == n + 2 && v[3] == n + 3)
#define FROM(n) ((Words){n, n + 1, n + 2, n + 3})

typedef int Words __attribute__((vector_size(16)));
typedef short Halves __attribute__((vector_size(16)));
typedef struct { float m[8]; } Eight;

BOTH(Halves, mixed, int a, Words b, double c, Halves d, int e) {
  CHECK(a == 1 && COUNTS(b, 10) && c == 2.5 && COUNTS(d, 1) && d[7] == 8 && e == 3);
  return d + d;
}

BOTH(Words, many, Words a, Words b, Words c, Words d, Words e, Words f, Words g, Words h, Words i, Words j, Words k,
     Words l, int between, Words m, Words n) {
  CHECK(COUNTS(a, 1) && COUNTS(l, 12) && between == 5 && COUNTS(m, 13) && COUNTS(n, 14));
  return n;
}

BOTH(void, packed, Eight a, Eight b, int after) {
  for (int i = 0; i < 8; i++) CHECK(a.m[i] == i && b.m[i] == 10 + i);
  CHECK(after == 7);
}

#ifdef __powerpc64__
BOTH(void, variadic, int count, ...) {
  va_list rest;
  va_start(rest, count);
  for (int i = 0; i < count; i++) {
    Words next = va_arg(rest, Words);
    CHECK(COUNTS(next, i));
  }
  va_end(rest);
}
#endif

void NAME(SELF, calls)(void) {
  Halves doubled = NAME(PEER, mixed)(1, FROM(10), 2.5, (Halves){1, 2, 3, 4, 5, 6, 7, 8}, 3);
  CHECK(doubled[0] == 2 && doubled[1] == 4 && doubled[7] == 16);
  Words last = NAME(PEER, many)(FROM(1), FROM(2), FROM(3), FROM(4), FROM(5), FROM(6), FROM(7), FROM(8), FROM(9),
                                FROM(10), FROM(11), FROM(12), 5, FROM(13), FROM(14));
  CHECK(COUNTS(last, 14));
  NAME(PEER, packed)((Eight){{0, 1, 2, 3, 4, 5, 6, 7}}, (Eight){{10, 11, 12, 13, 14, 15, 16, 17}}, 7);
#ifdef __powerpc64__
  NAME(PEER, variadic)(5, FROM(0), FROM(1), FROM(2), FROM(3), FROM(4));
#endif
}

#ifdef MAIN
int main(void) {
  void NAME(PEER, calls)(void);
  NAME(SELF, calls)();
  NAME(PEER, calls)();
  return failures();
}
#endif
