/* A va_list is read, copied, restarted and handed on, after any number of named arguments and in any kind of frame. */
#include "check.h"

NOINLINE static double sum_list(const char *kinds, va_list list) {
  double sum = 0;
  for (; *kinds; kinds++)
    sum = 2 * sum + (*kinds == 'i'   ? va_arg(list, int)
                     : *kinds == 'l' ? va_arg(list, long long) >> 32
                     : *kinds == 'p' ? *va_arg(list, int *)
                                     : va_arg(list, double));
  return sum;
}

#define BODY(last, named)                                   \
  va_list list, copy;                                       \
  va_start(list, last);                                     \
  va_copy(copy, list);                                      \
  double sum = sum_list(kinds, list);                       \
  CHECK(sum_list(kinds, copy) == sum);                      \
  va_end(list), va_end(copy);                               \
  va_start(list, last);                                     \
  CHECK(sum_list(kinds, list) == sum);                      \
  va_end(list);                                             \
  return sum + named;

NOINLINE double after_one(const char *kinds, ...) { BODY(kinds, 0) }
NOINLINE double after_double(const char *kinds, double a, ...) { BODY(a, a) }
NOINLINE double after_three(const char *kinds, int a, int b, ...) { BODY(b, a + b) }

NOINLINE double after_nine(const char *kinds, int a, int b, int c, int d, int e, int f, int g, int h, ...) {
  BODY(h, a + b + c + d + e + f + g + h)
}

NOINLINE double in_moving_frame(const char *kinds, int size, ...) {
  _Alignas(64) volatile char aligned[3];
  volatile char dynamic[size];
  aligned[2] = 1, dynamic[size - 1] = 2;
  BODY(size, aligned[2] + dynamic[size - 1])
}

#define L(x) ((long long)(x) << 32 | 5)
#define KINDS "ildpdlidddddddddlid"
#define VALUES 1, L(2), 3.0, &four, 5.0f, L(-6), (char)7, 1., 2., 3., 4., 5., 6., 7., 8., 9., L(1), (short)-2, .5

int main(void) {
  int four = 4;
  static const double values[] = {1, 2, 3, 4, 5, -6, 7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 1, -2, .5};
  double sum = 0;
  for (int i = 0; i < 19; i++) sum = 2 * sum + values[i];
  CHECK(after_one("") == 0 && after_one("d", 1.5) == 1.5 && after_one("l", L(3)) == 3);
  CHECK(after_one(KINDS, VALUES) == sum);
  CHECK(after_double(KINDS, 0.25, VALUES) == sum + 0.25);
  CHECK(after_three(KINDS, 1, 2, VALUES) == sum + 3);
  CHECK(after_nine(KINDS, 1, 2, 3, 4, 5, 6, 7, 8, VALUES) == sum + 36);
  CHECK(OPAQUE(&in_moving_frame)(KINDS, 37, VALUES) == sum + 3);
  return failures();
}
