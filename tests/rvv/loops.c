// Each loop is compiled twice, and only one copy is vectorised. Both must leave the same bytes, for every count.
#include "check.h"
typedef unsigned char u8; typedef signed char s8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef long long s64;
enum { N = 150 };
struct data {
  u8 b[4 * N], c[8 * N]; s8 sb[N]; short h[2 * N]; u16 uh[N]; int w[3 * N], x[256]; u32 uw[N]; s64 q[N], r[N];
  float f[N], g[2 * N]; double d[N], e[N]; u64 sum; float total;
};
#define LOOPS(X) \
  X(blend, p->c[i] = (p->b[i] * p->b[N + i] + p->c[i] * (255 - p->b[i])) >> 8) \
  X(clamp, int v = p->h[i] + p->sb[i] * 3; p->b[i] = v < 0 ? 0 : v > 255 ? 255 : v) \
  X(records, p->c[4 * i] = p->b[3 * i + 2]; p->c[4 * i + 1] = p->b[3 * i] + 1; p->c[4 * i + 2] = 7; p->c[4 * i + 3] = p->b[3 * i + 1]) \
  X(pairs, p->f[i] = p->g[2 * i] * p->g[2 * i + 1]) \
  X(gaps, if (p->sb[i] > 0) p->w[3 * i] = p->h[2 * i], p->w[3 * i + 2] = i) \
  X(strided, p->b[i] = p->c[7 * i] + p->c[5 * i + 1]) \
  X(backwards, p->uh[i] = p->h[n - i] ^ i) \
  X(table, p->uw[i] = p->x[p->b[i]]) \
  X(byte_table, p->c[i] = p->b[p->uh[i] % 512]) \
  X(scatter, p->x[p->b[i]] = i) \
  X(guarded, if (p->sb[i]) p->w[i] = p->x[i] / p->sb[i] + p->x[i] % 7) \
  X(previous, p->w[i] = last - p->h[i]; last = p->h[i]) \
  X(sum, sum += p->uw[i] ^ p->b[i]) \
  X(some, if (p->h[i] > p->sb[i]) sum += p->h[i]) \
  X(least, last = p->w[i] < last ? p->w[i] : last) \
  X(any, last = p->b[i] == 17 ? 3 : last) \
  X(last_found, last = p->b[i] > 200 ? i : last) \
  X(ordered, total += p->f[i]) \
  X(live_out, last = p->w[i] * 5; p->w[i] = last + 1) \
  X(wide, p->q[i] = p->r[i] * p->b[i] + (p->q[i] >> 7) + 0x123456789) \
  X(bytes_of_wide, p->b[i] = p->q[i] >> 20 ^ p->c[i]) \
  X(convert, p->d[i] = p->sb[i] + p->f[i]; p->b[i] = (int)(p->e[i] / 300); p->g[i] = p->uw[i]) \
  X(rounding, p->f[i] = __builtin_floorf(p->g[i]) + __builtin_fabsf(p->f[i]); p->d[i] = __builtin_ceil(p->e[i])) \
  X(nearest, p->q[i] = __builtin_llrintf(p->f[i]) + __builtin_llround(p->e[i]); p->g[i] = __builtin_nearbyintf(p->g[i])) \
  X(constants, p->w[i] = p->w[i] / 7 + p->x[i] % 8 + p->uw[i] / 7 + p->uw[i] % 10; p->q[i] /= 1000; p->b[i] /= 3) \
  X(choose, p->f[i] = p->f[i] < p->g[i] ? -p->f[i] : p->g[i] * 0.5f) \
  X(bits, p->uw[i] = __builtin_bswap32(p->uw[i]) + __builtin_rotateleft32(p->w[i], 5)) \
  X(counter, p->w[i] = i * i + n; p->b[i] = i)
#define LOOP(name, pragma, ...) \
  __attribute__((noinline)) static void name(struct data *restrict p, int n) { \
    int last = n; u64 sum = 1; float total = 0; \
    _Pragma(pragma) for (int i = 0; i < n; i++) { __VA_ARGS__; } \
    p->sum = sum + last, p->total = total; \
  }
#define BOTH(name, ...) \
  LOOP(vector_##name, "clang loop vectorize(enable)", __VA_ARGS__) \
  LOOP(scalar_##name, "clang loop vectorize(disable) interleave(disable) unroll(disable)", __VA_ARGS__)
LOOPS(BOTH)
#define ROW(name, ...) {vector_##name, scalar_##name},
static void (*volatile loops[][2])(struct data *, int) = {LOOPS(ROW)};
static struct data start, results[2];

int main(void) {
  static const int counts[] = {0, 1, 7, 16, 33, 64, 149};
  u32 seed = 1;
  for (unsigned i = 0; i < sizeof start; i++) ((u8 *)&start)[i] = (seed = seed * 1664525 + 1013904223) >> 24;
  for (int i = 0; i < N; i++) {
    start.f[i] = start.h[i] / 8.f, start.g[i] = start.sb[i] / 3.f, start.g[N + i] = i;
    start.d[i] = start.w[i], start.e[i] = start.h[N + i] / 7.;
  }
  for (unsigned loop = 0; loop < sizeof loops / sizeof *loops; loop++)
    for (int count = 0; count < 7; count++) {
      for (int copy = 0; copy < 2; copy++) results[copy] = start, loops[loop][copy](&results[copy], counts[count]);
      if (__builtin_memcmp(&results[0], &results[1], sizeof start)) return 1 + loop;
    }
  return 0;
}
