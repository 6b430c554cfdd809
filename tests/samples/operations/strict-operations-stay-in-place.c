// Strict operations are not folded, merged, hoisted, sunk, speculated, fused or deleted.
// machines: riscv64 mips mipsel mips64el mips32r6 mips64r6 powerpc powerpc64le arm thumb aarch64
// cflags: -ffp-exception-behavior=strict -frounding-math -fno-math-errno -Xclang -fexperimental-strict-floating-point
#include "check.h"
#include "environment.h"

static const int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD}; /* in the order of FLT_ROUNDS */

static int raised(void) {
  int flags = fetestexcept(FE_ALL_EXCEPT);
  feclearexcept(FE_ALL_EXCEPT);
  return flags;
}

NOINLINE void unused(double x, double y) { (void)(x / y); }
NOINLINE double guarded(double x, double y, int wanted) { return wanted ? x / y : x; }

NOINLINE double needed_rarely(double x, double y, int wanted) {
  double quotient = x / y;
  return __builtin_expect(wanted, 0) ? OPAQUE(quotient) : 0;
}

NOINLINE void in_each_mode(double x, double y, double *results) {
  for (int i = 0; i < 4; i++) {
    fesetround(modes[i]);
    results[i] = x / y;
    CHECK(__builtin_flt_rounds() == i);
  }
  fesetround(FE_TONEAREST);
}

NOINLINE double rarely_in_loop(double x, double y, int rounds, int from) {
  double sum = 0;
  for (int i = 0; i < rounds; i++)
    if (i >= from) sum += x / y;
  return sum;
}

int main(void) {
  double results[4], nan = OPAQUE(0.0) / OPAQUE(0.0);
  raised();
  unused(1, 3);
  CHECK(raised() == FE_INEXACT);
  CHECK(guarded(1, 3, OPAQUE(0)) == 1 && !raised());
  CHECK(needed_rarely(1, 3, OPAQUE(0)) == 0 && raised() == FE_INEXACT);
  CHECK(rarely_in_loop(1, 3, OPAQUE(9), OPAQUE(9)) == 0 && !raised());
  in_each_mode(1, 3, results);
  CHECK(results[0] == results[3] && results[1] == results[3] && results[2] > results[3]);
  raised();
  CHECK(!__builtin_isless(nan, 1.0) && !raised());
  CHECK(!(nan < 1.0) && raised() == FE_INVALID);
  CHECK(__builtin_isnan(OPAQUE(-nan)) && !raised());
  fesetround(FE_UPWARD);
  CHECK(__builtin_roundeven(OPAQUE(2.5)) == 2 && __builtin_nearbyint(OPAQUE(2.5)) == 3 && fegetround() == FE_UPWARD);
  fesetround(FE_TONEAREST);
  return failures();
}
