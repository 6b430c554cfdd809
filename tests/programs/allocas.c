/* Dynamic and over-aligned stack objects, alone and together, keep clear of each other and of arguments on the stack. */
#include "check.h"

NOINLINE void fill(void *object, int size, int byte, uintptr_t alignment) {
  CHECK((uintptr_t)OPAQUE(object) % alignment == 0);
  memset(object, byte, size);
}

NOINLINE int holds(const void *object, int size, int byte) {
  while (size--)
    if (((const char *)object)[size] != byte) return 0;
  return 1;
}

#define PARAMETERS int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
NOINLINE int sum(PARAMETERS) { return a + b + c + d + e + f + g + h + i + 2 * j + 3 * k; }

NOINLINE int dynamic(int size, PARAMETERS) {
  char fixed[5], *one = __builtin_alloca(size), *two = __builtin_alloca(size + 2);
  fill(fixed, 5, 1, 1), fill(one, size, 2, 8), fill(two, size + 2, 3, 8);
  int result = sum(ARGUMENTS);
  CHECK(holds(fixed, 5, 1) && holds(one, size, 2) && holds(two, size + 2, 3));
  return result + k;
}

NOINLINE int aligned(int size, PARAMETERS) {
  _Alignas(32) char one[7];
  _Alignas(4096) char two[5000];
  fill(one, 7, 1, 32), fill(two, 5000, 2, 4096);
  int result = sum(ARGUMENTS);
  CHECK(holds(one, 7, 1) && holds(two, 5000, 2));
  return result + k;
}

NOINLINE int both(int size, PARAMETERS) {
  _Alignas(128) char one[130];
  char *two = __builtin_alloca_with_align(size, 256 * 8), *three = __builtin_alloca(size);
  fill(one, 130, 1, 128), fill(two, size, 2, 256), fill(three, size, 3, 8);
  int result = size > 1 ? both(size / 3, ARGUMENTS) - k : sum(ARGUMENTS);
  CHECK(holds(one, 130, 1) && holds(two, size, 2) && holds(three, size, 3));
  return result + k;
}

/* Each round gives its array back, while each alloca lasts until the function returns. */
NOINLINE void in_loops(int size) {
  uintptr_t first = 0;
  for (int round = 0; round < 50; round++) {
    char array[size];
    fill(array, size, round, 1);
    if (!round) first = (uintptr_t)OPAQUE(&array[0]);
    CHECK(first == (uintptr_t)OPAQUE(&array[0]));
  }
  char *kept[9];
  for (int round = 0; round < OPAQUE(9); round++) fill(kept[round] = __builtin_alloca(24), 24, round, 8);
  for (int round = 0; round < 9; round++) CHECK(holds(kept[round], 24, round));
}

NOINLINE int leaf(int index) {
  _Alignas(64) volatile int array[4] = {1, 2, 3, 4};
  return array[index] + (uintptr_t)OPAQUE(&array[0]) % 64;
}

int main(void) {
  static const int sizes[] = {1, 15, 16, 17, 4099, 70001};
  for (int n = 0; n < OPAQUE(6); n++) {
    int size = sizes[n];
    CHECK(dynamic(size, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) == 109);
    CHECK(aligned(size, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) == 109);
    CHECK(both(size, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) == 109);
    CHECK(leaf(n % 4) == n % 4 + 1);
    in_loops(size);
  }
  return failures();
}
