/* IBM double-double: the lesser half takes part in arithmetic, comparisons and conversions. */
#include "check.h"

#define O(value) OPAQUE((long double)(value))
static const long double tiny = 0x1p-80L;

NOINLINE long double spread(double a, long double b, long double c, long double d, long double e, long double f,
                            long double g, long double h, double i) {
  return a + b + c + d + e + f + g + h + i;
}

int main(void) {
  long double above = O(1) + tiny, below = O(1) - tiny;
  CHECK(above > 1 && below < 1 && above != below && above - 1 == tiny);
  CHECK(above * O(4) == 4 + 4 * tiny && above / O(2) == 0.5L + tiny / 2);
  CHECK(-above == -1 - tiny && __builtin_fabsl(O(-above)) == above && __builtin_copysignl(below, O(-2)) == -below);
  CHECK((int)above == 1 && (int)below == 0 && (int)-above == -1 && (int)-below == 0 && (short)(O(300) - tiny) == 299);
  CHECK((unsigned)(O(0x1p32) - 0x1p-40L) == UINT32_MAX && (unsigned)(O(0x1p31) - 0x1p-40L) == INT32_MAX);
  CHECK((int)(O(-0x1p31) - 0.5L) == INT32_MIN && (int)O(0) == 0);
  CHECK((int64_t)(O(0x1p62) + 1) == (1LL << 62) + 1 && (uint64_t)(O(0x1p64) - 1) == UINT64_MAX);
  CHECK((long double)OPAQUE(-7) == -7 && (long double)OPAQUE(UINT32_MAX) == 0x1p32L - 1);
  CHECK((long double)OPAQUE((signed char)-3) == -3 && (long double)OPAQUE((unsigned short)65535) == 65535);
  CHECK((long double)OPAQUE(INT64_MAX) == 0x1p63L - 1 && (long double)OPAQUE(UINT64_MAX) == 0x1p64L - 1);
  CHECK((float)(O(1 + 0x1p-24) + tiny) == 1 + 0x1p-23f && (float)O(1 + 0x1p-24) == 1 && (double)above == 1);
  CHECK(__builtin_isinf((float)O(__builtin_infl())) && __builtin_isnan((float)O(__builtin_nanl(""))));
  CHECK(__builtin_floorl(below) == 0 && __builtin_sqrtl(O(9)) == 3 && __builtin_fminl(above, below) == below);
  CHECK(spread(1, 2, 3, 4, 5, 6, 7, above, 8) == 37 + tiny);
#ifdef __SIZEOF_INT128__
  __int128 wide = OPAQUE(((__int128)1 << 100) + 1);
  CHECK((long double)wide == 0x1p100L + 1 && (__int128)(O(0x1p100) + 1) == wide);
#endif
  return failures();
}
