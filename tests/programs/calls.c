/* Direct, indirect and recursive calls; narrow, wide and aggregate arguments and results, in registers and beyond. */
#include "check.h"

struct pair { int a; float b; };
struct odd { char bytes[7]; };
struct big { long long values[40]; };

NOINLINE signed char narrow(signed char a, unsigned char b, short c, unsigned short d) { return a + b + c + d; }
NOINLINE unsigned short wrap(unsigned x) { return x; }
NOINLINE long long wide(int a, long long b, int c, long long d, int e, long long f) { return a + b - c + d - e + f; }
NOINLINE struct pair swap(struct pair p) { return (struct pair){p.b, p.a}; }
NOINLINE unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

NOINLINE int many(int a, int b, int c, int d, int e, int f, int g, int h, char i, short j, int k, int l) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l;
}

/* Every argument moves to another's place, so the copies form cycles. */
NOINLINE int rotate(int a, int b, int c, int d, int e, int f, int g, int h, char i, short j, int k, int l) {
  return many(b, c, a, e, d, l, h, g, j, i, f, k) + a;
}

NOINLINE double mixed(float a, int b, double c, float d, long long e, double f, float g, double h, double i, double j,
                      float k, double l, double m, float n, double o, double p, float q) {
  return a + b * c - d + e * f - g + h * i - j + k * l - m + n * o - p + q;
}

NOINLINE struct odd reverse(int unused, struct odd in) {
  struct odd out;
  for (int i = 0; i < 7; i++) out.bytes[i] = in.bytes[6 - i];
  return out;
}

NOINLINE struct big scale(struct big copy, int by) {
  for (int i = 0; i < 40; i++) copy.values[i] *= by;
  return copy;
}

static int add(int a, int b) { return a + b; }
static int subtract(int a, int b) { return a - b; }
int (*operations[])(int, int) = {add, subtract};

int main(void) {
  CHECK(narrow(OPAQUE(-100), 200, -30000, 30100) == -56 && wrap(OPAQUE(0x1ffffu)) == 0xffff);
  CHECK(wide(1, OPAQUE(1ll << 40), 2, -(1ll << 33), 3, 0xffffffffll) == (1ll << 40) - (1ll << 32) - 5);
  CHECK(many(OPAQUE(1), 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) == 650);
  CHECK(rotate(OPAQUE(1), 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12) == 614);
  CHECK(mixed(OPAQUE(1), 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17) == 418);
  CHECK(fibonacci(OPAQUE(15)) == 610);
  CHECK(operations[OPAQUE(0)](operations[1](9, 2), operations[1](2, 5)) == 4);
  CHECK(OPAQUE(&strlen)("outside") == 7);

  struct pair pair = swap((struct pair){OPAQUE(3), -4});
  CHECK(pair.a == -4 && pair.b == 3);
  struct odd odd = reverse(0, (struct odd){{OPAQUE(1), 2, 3, 4, 5, 6, 7}});
  CHECK(memcmp(&odd, "\7\6\5\4\3\2\1", 7) == 0);
  struct big original;
  for (int i = 0; i < 40; i++) original.values[i] = (long long)i << 30;
  struct big scaled = scale(scale(original, OPAQUE(3)), -2);
  for (int i = 0; i < 40; i++) CHECK(original.values[i] == (long long)i << 30 && scaled.values[i] == -6 * original.values[i]);
  return failures();
}
