// riscv_vector.h's families, each unmasked, masked and with both policies, against C.
#include <riscv_vector.h>
typedef __rvv_int32m2_t vi; typedef __rvv_uint32m2_t vu; typedef __rvv_int16m1_t vh; typedef __rvv_float32m2_t vf;
typedef __rvv_int64m4_t vq; typedef __rvv_bool16_t vb;
enum { N = 8, VL = 6 };
int a[N] = {5, -7, 1 << 30, 0, 99, -300, 41, 2}, b[N] = {3, 9, 1 << 30, -4, 2, 17, 1, 8}, old[N] = {11, 12, 13, 14, 15, 16, 17, 18};
short h[N] = {100, -200, 300, -4, 5, 30000, 7, 8};
unsigned offsets[N] = {28, 0, 4, 4, 20, 8, 12, 16};
float f[N] = {1.5f, -2.5f, 3.25f, 4, 0.5f, 9, 7, 8}, g[N] = {2, 4, -1, 0.25f, 8, 3, 1, 1};
int out[N], n = 3;
#define ON(i) (a[i] > 0)
#define LOAD vi A = __riscv_vle32_v_i32m2(a, N), B = __riscv_vle32_v_i32m2(b, N), O = __riscv_vle32_v_i32m2(old, N); \
  vf F = __riscv_vle32_v_f32m2(f, N), G = __riscv_vle32_v_f32m2(g, N); vh H = __riscv_vle16_v_i16m1(h, N); \
  vb M = __riscv_vmsgt(A, 0, N); vu U = __riscv_vle32_v_u32m2(offsets, N)
#define SAME(count, vector, ...) { \
    LOAD; __riscv_vse32(out, vector, N); \
    for (int i = 0; i < count; i++) if (((volatile int *)out)[i] != (int)(__VA_ARGS__)) return __LINE__; }
#define FAMILY(name, wanted, ...) \
  SAME(VL, __riscv_##name(__VA_ARGS__, VL), wanted) \
  SAME(N, __riscv_##name##_tu(O, __VA_ARGS__, VL), i < VL ? wanted : old[i]) \
  SAME(N, __riscv_##name##_tumu(M, O, __VA_ARGS__, VL), i < VL && ON(i) ? wanted : old[i])
#define FLOATS(vector, wanted) SAME(VL, __riscv_vfcvt_rtz_x(__riscv_vfmul(vector, 64.f, VL), VL), (wanted) * 64)
#define MASK(vector, wanted) SAME(VL, __riscv_vmerge(__riscv_vmv_v_x_i32m2(0, VL), 1, vector, VL), wanted)
#define SCALAR(got, wanted) { LOAD; if ((got) != (wanted)) return __LINE__; }
static int saturated(long long x) { return x > 0x7fffffff ? 0x7fffffff : x; }

__attribute__((noinline)) static int integers(void) {
  FAMILY(vadd, (int)((unsigned)a[i] + b[i]), A, B) FAMILY(vrsub, n - a[i], A, n) FAMILY(vsra, a[i] >> 2, A, 2)
  FAMILY(vrem, a[i] % b[i], A, B) FAMILY(vsadd, saturated((long long)a[i] + b[i]), A, B)
  FAMILY(vaadd, (int)(((long long)a[i] + b[i] + 1) >> 1), A, B, 0) FAMILY(vwmul, h[i] * h[i], H, H)
  FAMILY(vwsub_wv, a[i] - h[i], A, H) FAMILY(vsext_vf2, h[i], H) FAMILY(vrgather, b[3], B, n)
  FAMILY(vnsra, (int)((long long)a[i] * b[i] >> 4), __riscv_vwmul(A, B, VL), 4)
  SAME(N, __riscv_vmacc_tu(O, n, B, VL), old[i] + (i < VL ? 3u * b[i] : 0))
  SAME(VL, __riscv_vwmacc_mu(M, O, H, H, VL), old[i] + ON(i) * h[i] * h[i])
  SAME(VL, __riscv_vadc(O, 5, M, VL), old[i] + 5 + ON(i))
  SAME(VL, __riscv_vslideup(O, B, n, VL), i < 3 ? old[i] : b[i - 3]) SAME(VL, __riscv_vslide1down(B, n, VL), i < 5 ? b[i + 1] : 3)
  SAME(N, __riscv_vget_i32m2(__riscv_vcreate_v_i32m2_i32m8(A, B, O, A), 2), old[i])
  SAME(N, __riscv_vlmul_trunc_i32m2(__riscv_vlmul_ext_i32m4(B)), b[i])
  SAME(3, __riscv_vcompress(O, M, VL), 11 + 2 * i) SAME(VL, __riscv_vreinterpret_i32m2(__riscv_vid_v_u32m2(VL)), i)
  return 0;
}
__attribute__((noinline)) static int masks(void) {
  MASK(__riscv_vmsge(A, B, VL), a[i] >= b[i]) MASK(__riscv_vmsge(A, n, VL), a[i] >= 3) MASK(__riscv_vmfgt(F, G, VL), f[i] > g[i])
  MASK(__riscv_vmandn(M, __riscv_vmslt(B, 3, VL), VL), ON(i) && b[i] >= 3) MASK(__riscv_vmsif(__riscv_vmnot(M, VL), VL), i < 2)
  MASK(__riscv_vmseq_mu(M, __riscv_vmset_m_b16(VL), A, 5, VL), !ON(i) || a[i] == 5)
  SCALAR(__riscv_vcpop(M, VL), 3) SCALAR(__riscv_vfirst(__riscv_vmseq(A, 99, N), VL), 4)
  SCALAR(__riscv_vmv_x(__riscv_vredsum(M, O, __riscv_vmv_s_x_i32m1(n, 1), VL)), 3 + 11 + 13 + 15)
  SCALAR(__riscv_vmv_x(__riscv_vwredsum(H, __riscv_vmv_s_x_i32m1(0, 1), VL)), 30201)
  SCALAR(__riscv_vsetvl_e32m2(n), 3) SCALAR(__riscv_vsetvlmax_e8m1(), 4 * __riscv_vsetvlmax_e32m1())
  return 0;
}
__attribute__((noinline)) static int floats(void) {
  FLOATS(__riscv_vfsub(F, G, VL), f[i] - g[i]) FLOATS(__riscv_vfrdiv(G, 6.f, VL), 6 / g[i]) FLOATS(__riscv_vfmax(F, 1.f, VL), f[i] > 1 ? f[i] : 1)
  FLOATS(__riscv_vfnmsac(F, 2.f, G, VL), f[i] - 2 * g[i]) FLOATS(__riscv_vfmerge(F, 2.f, M, VL), ON(i) ? 2 : f[i])
  FLOATS(__riscv_vfncvt_f(__riscv_vfwmul(F, G, VL), VL), f[i] * g[i]) FLOATS(__riscv_vfwcvt_f(H, VL), h[i])
  SAME(VL, __riscv_vfcvt_x(F, 2, VL), (int)(f[i] + 100) - 100)
  SCALAR(__riscv_vfmv_f(__riscv_vfredosum(F, __riscv_vfmv_s_f_f32m1(1, 1), VL)), 16.75f)
  return 0;
}
__attribute__((noinline)) static int memory(void) {
  __SIZE_TYPE__ read = 0;
  SAME(4, __riscv_vlse32_v_i32m2(b + 7, -8, 4), b[7 - 2 * i]) SAME(VL, __riscv_vluxei32(b, U, VL), b[offsets[i] / 4])
  SAME(N, __riscv_vle32_tumu(M, O, b, VL), i < VL && ON(i) ? b[i] : old[i])
  SAME(VL, __riscv_vle32ff_v_i32m2(b, &read, VL), read == VL ? b[i] : -1)
  int room[N] = {0};
  { LOAD; __riscv_vsoxei32(M, room, U, O, VL), __riscv_vsse32(room, 8, B, 2); }
  return room[7] == 11 && room[1] == 13 && room[5] == 15 && room[0] == 3 && room[2] == 9 && !room[4] ? 0 : __LINE__;
}
__attribute__((noinline)) static int segments(void) {
  __SIZE_TYPE__ read = 0;
  SAME(4, __riscv_vget_i32m2(__riscv_vlseg2e32_v_i32m2x2(b, 4), 1), b[2 * i + 1])
  SAME(2, __riscv_vget_i32m2(__riscv_vlseg3e32ff_v_i32m2x3(b, &read, 2), 2), read == 2 ? b[3 * i + 2] : -1)
  SAME(3, __riscv_vget_i32m2(__riscv_vluxseg2ei32_v_i32m2x2(b, __riscv_vsrl(__riscv_vand(U, 24, N), 1, N), 3), 1), b[offsets[i] / 8 + 1])
  SAME(N, __riscv_vget_i32m2(__riscv_vlsseg2e32_tumu(M, __riscv_vcreate_v_i32m2x2(A, O), b, 4, VL), 1), i < VL && ON(i) ? b[i + 1] : old[i])
  int room[3 * N] = {0};
  { LOAD; __riscv_vsseg3e32(M, room, __riscv_vset(__riscv_vcreate_v_i32m2x3(A, A, O), 1, B), VL); }
  return room[0] == 5 && room[1] == 3 && room[2] == 11 && !room[3] && room[14] == 15 && !room[18] ? 0 : __LINE__;
}
__attribute__((noinline)) static int assembly(void) {
  SAME(4, ({ __asm__("vsetivli zero, 4, e32, m2, ta, mu\n vsub.vv %0, %0, %1, %2.t" : "+vd"(O) : "vr"(B), "vm"(M)); O; }), old[i] - ON(i) * b[i])
  return 0;
}
int main(void) { return integers() ?: masks() ?: floats() ?: memory() ?: segments() ?: assembly(); }
