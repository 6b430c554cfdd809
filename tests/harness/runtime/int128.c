/* libgcc's 128-bit routines, for a 64-bit machine that has no libgcc. */
#include <stdint.h>

typedef unsigned __int128 u128;
typedef __int128 i128;

u128 __ashlti3(u128 a, int n) { return a << n; }
u128 __lshrti3(u128 a, int n) { return a >> n; }
i128 __ashrti3(i128 a, int n) { return a >> n; }
u128 __multi3(u128 a, u128 b) { return a * b; }

u128 __udivti3(u128 a, u128 b) {
  u128 quotient = 0;
  for (int bit = 127; bit >= 0; bit--)
    if (a >> bit >= b) a -= b << bit, quotient |= (u128)1 << bit;
  return quotient;
}

static u128 magnitude(i128 a) { return a < 0 ? -(u128)a : a; }
u128 __umodti3(u128 a, u128 b) { return a - __udivti3(a, b) * b; }
i128 __divti3(i128 a, i128 b) { return __udivti3(magnitude(a), magnitude(b)) * ((a ^ b) < 0 ? -1 : 1); }
i128 __modti3(i128 a, i128 b) { return a - (u128)__divti3(a, b) * b; }

#define FORMAT(name, F)                                                                                  \
  u128 __fixuns##name##ti(F a) {                                                                         \
    uint64_t high = a / 0x1p64;                                                                          \
    return (u128)high << 64 | (uint64_t)(a - high * 0x1p64);                                             \
  }                                                                                                      \
  i128 __fix##name##ti(F a) { return a < 0 ? -__fixuns##name##ti(-a) : __fixuns##name##ti(a); }          \
  F __floatunti##name(u128 a) {                                                                          \
    F scale = 1;                                                                                         \
    for (; a >> 64; scale *= 2) a = a >> 1 | (a & 1); /* the lowest bit is sticky */                     \
    return (F)(uint64_t)a * scale;                                                                       \
  }                                                                                                      \
  F __floatti##name(i128 a) { return __floatunti##name(magnitude(a)) * (a < 0 ? -1 : 1); }

FORMAT(sf, float)
FORMAT(df, double)
