/* Built twice, by Backsaw and by GCC, so that each side calls the other. */
#include "check.h"

#define JOIN(side, name) side##_##name
#define NAME(side, name) JOIN(side, name)
#define BOTH(result, name, ...) result NAME(PEER, name)(__VA_ARGS__); result NAME(SELF, name)(__VA_ARGS__)

typedef struct { float x, y, z; } Three;
typedef struct { double a[4]; } Four;
typedef struct { int a[3]; } Words;
typedef struct { long long a[2]; } Longs;
typedef float Floats __attribute__((vector_size(16)));
typedef short Shorts __attribute__((vector_size(8)));

/* A single register fills the gap before a double, until an argument goes on the stack. */
BOTH(Three, fill, float a, double b, Three c, float d, Four e, Three f, float g) {
  return (Three){a + b + c.z, d + e.a[3], f.x + f.z + g};
}

/* Once the stack is in use, a struct is no longer split between it and the registers. */
BOTH(Four, split, Four a, Four b, double c, int d, int e, Words f, int g) {
  return (Four){{a.a[0] + b.a[3], c + d + e, f.a[0] + f.a[2], g}};
}

BOTH(long long, pairs, int a, Longs b, int c, long long d) { return a + b.a[0] * b.a[1] + c + d; }

BOTH(Floats, vectors, float a, Floats b, Shorts c, float d, int e) {
  return (Floats){a + b[0], b[3] + c[0], c[3] + d, e};
}

void NAME(SELF, calls)(void) {
  Four four = {{1, 2, 3, 4}};
  Three three = NAME(PEER, fill)(1, 2, (Three){3, 4, 5}, 6, four, (Three){7, 8, 9}, 10);
  CHECK(three.x == 8 && three.y == 10 && three.z == 26);
  four = NAME(PEER, split)(four, four, 5, 6, 7, (Words){{8, 9, 10}}, 11);
  CHECK(four.a[0] == 5 && four.a[1] == 18 && four.a[2] == 18 && four.a[3] == 11);
  CHECK(NAME(PEER, pairs)(1, (Longs){{1LL << 33, 3}}, 4, 5) == (3LL << 33) + 10);
  Floats floats = NAME(PEER, vectors)(1, (Floats){2, 3, 4, 5}, (Shorts){6, 7, 8, 9}, 10, 11);
  CHECK(floats[0] == 3 && floats[1] == 11 && floats[2] == 19 && floats[3] == 11);
}

#ifdef MAIN
void ours_calls(void);

int main(void) {
  ours_calls();
  gcc_calls();
  return failures();
}
#endif
