// Compiled once as the caller and once as the callee, by different compilers.
typedef __rvv_int32m1_t m1; typedef __rvv_int32m2_t m2; typedef __rvv_int32m8_t m8; typedef __rvv_bool32_t mask;
#pragma clang riscv intrinsic vector
#define KEEPING __attribute__((riscv_vector_cc))
m2 mixed(m1 a, int n, m2 b, mask first, m1 c, mask second);
m8 crowded(m8 a, m8 b, m8 c, m1 d);
__rvv_int32m1x3_t turned(m1 a, m2 b, __rvv_int32m1x3_t t, m1 c);
KEEPING int keeping(int n);
void spoil(void);
#ifdef CALLEE
static void (*volatile spoiler)(void) = spoil;
m2 mixed(m1 a, int n, m2 b, mask first, m1 c, mask second) {
  m1 sum = __riscv_vadd_mu(second, a, __riscv_vadd_mu(first, c, c, n, 4), a, 4);
  return __riscv_vadd(b, __riscv_vmv_x(sum), 4);
}
m8 crowded(m8 a, m8 b, m8 c, m1 d) {
  spoiler();
  return __riscv_vadd(__riscv_vsub(__riscv_vmul(a, b, 32), c, 32), __riscv_vmv_x(d), 32);
}
__rvv_int32m1x3_t turned(m1 a, m2 b, __rvv_int32m1x3_t t, m1 c) {
  return __riscv_vcreate_v_i32m1x3(__riscv_vget_i32m1(t, 1), c, __riscv_vget_i32m1(t, 0));
}
KEEPING int keeping(int n) { spoiler(); return n + 1; }
#else
#define ALL(X) X(0) X(8) X(16) X(24)
#define SPOIL(n) "vmv.v.i v" #n ", -1\n"
#define NAMES(a, b, c, d, e, f, g, h) "v" #a, "v" #b, "v" #c, "v" #d, "v" #e, "v" #f, "v" #g, "v" #h
void spoil(void) {
  __asm__ volatile("vsetvli t0, zero, e8, m8, ta, ma\n" ALL(SPOIL) ::: "t0", NAMES(0, 1, 2, 3, 4, 5, 6, 7),
    NAMES(8, 9, 10, 11, 12, 13, 14, 15), NAMES(16, 17, 18, 19, 20, 21, 22, 23), NAMES(24, 25, 26, 27, 28, 29, 30, 31));
}
int numbers[40], out[32];
int main(void) {
  for (int i = 0; i < 40; i++) ((volatile int *)numbers)[i] = i + 1;
  m1 a = __riscv_vle32_v_i32m1(numbers, 4), c = __riscv_vle32_v_i32m1(numbers + 4, 4);
  m2 b = mixed(a, 100, __riscv_vle32_v_i32m2(numbers + 8, 4), __riscv_vmseq(a, 1, 4), c, __riscv_vmseq(c, 5, 4));
  if (__riscv_vmv_x(b) != 9 + 106) return 1;
  m8 x = __riscv_vle32_v_i32m8(numbers, 32), y = __riscv_vle32_v_i32m8(numbers + 1, 32);
  m8 z = crowded(x, y, __riscv_vadd(y, 1, 32), c);
  __rvv_int32m1x3_t t = turned(a, b, __riscv_vlseg3e32_v_i32m1x3(numbers, 4), c);
  __riscv_vsseg3e32(out, t, 4);
  if (out[0] != 2 || out[1] != 5 || out[5] != 4) return 4;
  if (keeping(1) != 2) return 2;
  __riscv_vse32(out, __riscv_vadd(z, __riscv_vmv_x(a) + __riscv_vmv_x(b), 32), 32);
  for (int i = 0; i < 32; i++)
    if (out[i] != (i + 1) * (i + 2) - (i + 3) + 5 + 116) return 3;
  return 0;
}
#endif
