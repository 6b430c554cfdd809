// A load folded into a vector instruction reads no more bytes than the program does, at the end of a page,
// and asks for no more alignment than the program promises.
// cflags: -fno-math-errno
// needs: shared-libc
void *memalign(__SIZE_TYPE__, __SIZE_TYPE__);
int mprotect(void *, __SIZE_TYPE__, int);
typedef int ints __attribute__((vector_size(16)));
typedef int loose __attribute__((vector_size(16), aligned(4)));
typedef short shorts __attribute__((vector_size(8)));
typedef float pair __attribute__((vector_size(8)));
typedef double doubles __attribute__((vector_size(16)));
#define F __attribute__((noinline))
F float magnitude(float *p) { return __builtin_fabsf(*p); }
F double negated(double *p) { return -*p; }
F double signed_as(double x, double *p) { return __builtin_copysign(x, *p); }
F double rounded_up(double *p) { return __builtin_ceil(*p); }
F float chosen(float a, float b, float *p) { float c = *p; return a < b ? c : b; }
F void splat(ints *r, int *p) { *r += *p; }
F void widen(ints *r, shorts *p) { *r = __builtin_convertvector(*p, ints); }
F void promote(doubles *r, pair *p) { *r = __builtin_convertvector(*p, doubles); }
F void square(pair *p) { *p *= *p; }
F void combine(ints *r, loose *p) { *r = (*r + p[0]) ^ __builtin_shufflevector(p[1], p[1], 3, 2, 1, 0); }
static volatile float one = 1;
int main(void) {
  long page = 65536;
  char *end = memalign(page, 2 * page);
  if (!end || mprotect(end += page, page, 0)) return 99;
#define LAST(T, ...) ({ T *volatile p = (T *)end - 1; *p = (T){__VA_ARGS__}; p; })
  if (magnitude(LAST(float, -3)) != 3 || chosen(one, 2 * one, LAST(float, 5)) != 5) return 1;
  if (negated(LAST(double, 4)) != -4 || signed_as(one, LAST(double, -9)) != -1 || rounded_up(LAST(double, 1.5)) != 2) return 2;
  ints r; doubles d;
  widen(&r, LAST(shorts, -1, 2, -3, 4)), splat(&r, LAST(int, 10));
  if (r[0] != 9 || r[1] != 12 || r[2] != 7 || r[3] != 14) return 3;
  pair *last = LAST(pair, 3, -5);
  square(last), promote(&d, last);
  if (d[0] != 9 || d[1] != 25) return 4;
  int *odd = (int *)end - 9;
  for (int i = 0; i < 8; i++) odd[i] = i;
  combine(&r, (loose *)odd);
  return r[0] == (9 ^ 7) && r[1] == (13 ^ 6) && r[2] == (9 ^ 5) && r[3] == (17 ^ 4) ? 0 : 5;
}
