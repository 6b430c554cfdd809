// cflags: -frounding-math -Xclang -fexperimental-strict-floating-point
// With -frounding-math the same division gives different results under two rounding modes.
// machines: riscv64 mips mipsel mips64el mips32r6 mips64r6 powerpc powerpc64le arm thumb aarch64
#include "environment.h"
volatile double one = 1, three = 3;
int main(void) {
  double a = one, b = three;
  fesetround(FE_UPWARD);
  volatile double above = a / b;
  fesetround(FE_DOWNWARD);
  volatile double below = a / b;
  fesetround(FE_TONEAREST);
  return !(below < above);
}
