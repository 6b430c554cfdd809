/* libgcc's soft-float routines, for a toolchain that has only the hard-float ones. The soft ABI passes a float as an
   integer of its size, so each routine is declared on integers and leaves the arithmetic to the emulator's FPU. */
#include <stdint.h>

typedef uint32_t sf;
typedef uint64_t df;
#define CAST(From, To, x) ((union { From from; To to; }){x}).to
static float from_sf(sf x) { return CAST(sf, float, x); }
static double from_df(df x) { return CAST(df, double, x); }
static sf to_sf(float x) { return CAST(float, sf, x); }
static df to_df(double x) { return CAST(double, df, x); }

#define ARITHMETIC(name, F, op) F __##name##F##3(F a, F b) { return to_##F(from_##F(a) op from_##F(b)); }
#define COMPARE(name, F, unordered) int __##name##F##2(F a, F b) { return compare(from_##F(a), from_##F(b), unordered); }
#define FORMAT(F)                                                                              \
  ARITHMETIC(add, F, +) ARITHMETIC(sub, F, -) ARITHMETIC(mul, F, *) ARITHMETIC(div, F, /)      \
  COMPARE(eq, F, 1) COMPARE(ne, F, 1) COMPARE(lt, F, 1) COMPARE(le, F, 1)                      \
  COMPARE(gt, F, -1) COMPARE(ge, F, -1)                                                        \
  int __unord##F##2(F a, F b) { return __builtin_isunordered(from_##F(a), from_##F(b)); }      \
  int32_t __fix##F##si(F a) { return from_##F(a); }                                            \
  uint32_t __fixuns##F##si(F a) { return from_##F(a); }                                        \
  uint64_t __fixuns##F##di(F a) { return truncate(from_##F(a)); }                              \
  int64_t __fix##F##di(F a) { return from_##F(a) < 0 ? -truncate(-from_##F(a)) : truncate(from_##F(a)); } \
  F __floatsi##F(int32_t a) { return to_##F(a); }                                              \
  F __floatunsi##F(uint32_t a) { return to_##F(a); }                                           \
  F __floatundi##F(uint64_t a) { return to_##F(widen(a, sizeof(F) == 4)); }                    \
  F __floatdi##F(int64_t a) { return a < 0 ? to_##F(-widen(-a, sizeof(F) == 4)) : __floatundi##F(a); }

static int compare(double a, double b, int unordered) { return a < b ? -1 : a > b ? 1 : a == b ? 0 : unordered; }

static uint64_t truncate(double a) {
  uint32_t high = a / 0x1p32;
  return (uint64_t)high << 32 | (uint32_t)(a - high * 0x1p32);
}

/* On the way to a float, the low bits fold into a sticky one so that the value is rounded only once. */
static double widen(uint64_t a, int exact) {
  if (exact && a >> 53 && a & 0x7ff) a = (a | 0x800) & ~0x7ffull;
  return (uint32_t)(a >> 32) * 0x1p32 + (uint32_t)a;
}

FORMAT(sf)
FORMAT(df)
df __extendsfdf2(sf a) { return to_df(from_sf(a)); }
sf __truncdfsf2(df a) { return to_sf(from_df(a)); }
