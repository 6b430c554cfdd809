// Under strict floating point, an exact division of a short vector raises no flag for the lanes that only pad it.
// GCC has no three-lane vectors and takes two.
// machines: riscv64 mips mipsel mips64el mips32r6 mips64r6 powerpc powerpc64le arm thumb aarch64
// cflags: -Xclang -fexperimental-strict-floating-point
#include "environment.h"
typedef float pair __attribute__((vector_size(8)));
#ifdef __clang__
#pragma STDC FENV_ACCESS ON
typedef float odd __attribute__((ext_vector_type(3)));
#else
typedef pair odd;
#endif
__attribute__((noinline)) void three(odd *r, odd *a, odd *b) { *r = *a / *b; }
__attribute__((noinline)) void two(pair *r, pair *a, pair *b) { *r = *a / *b; }
static odd x = {-84, 60}, y, z;
static pair m = {6, 1}, n = {3, 4}, o;
static volatile float four = 4;
void *volatile escape[] = {&x, &y, &m, &n};
int main(void) {
  y += four;
  feclearexcept(FE_ALL_EXCEPT);
  three(&z, &x, &y);
  if (fetestexcept(FE_ALL_EXCEPT)) return 1;
  two(&o, &m, &n);
  if (fetestexcept(FE_ALL_EXCEPT)) return 2;
  return z[0] == -21 && z[1] == 15 && o[0] == 2 && o[1] == 0.25f ? 0 : 3;
}
