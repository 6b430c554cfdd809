/* Handlers, special registers, exclusives and barriers on a Cortex-M. */
#include <arm_acle.h>
#include "board.h"

void reset(void), service(void), pending(void), tick(void);
static void fault(void) { finish("fault\n"); }
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))(RAM + 0x3000), reset, fault, fault, [11] = service, [14] = pending, tick};

#define STATE ((volatile unsigned *)RAM)
enum { SERVED, TICKS, LOCK };

__attribute__((noinline)) static void serve(void) {
  _Alignas(8) volatile char local[8];
  unsigned address = (unsigned)local;
  __asm__("" : "+r"(address));
  CHECK(address % 8 == 0);
  STATE[SERVED] = __arm_rsr("ipsr");
}

__attribute__((interrupt)) void service(void) { serve(); }
__attribute__((interrupt("IRQ"))) void tick(void) { STATE[TICKS]++; }

#ifdef __ARM_FP
__attribute__((noinline)) static void spoil(void) { __asm__ volatile("vmov s3, %0; vmsr fpscr, %0" ::"r"(0) : "s3"); }
__attribute__((interrupt_save_fp)) void pending(void) { spoil(), serve(); }

static void check_floats(void) {
  unsigned single, status;
  WORD(0xe000ed88) = 0xf00000, WORD(0xe000ef34) = 0; /* the FPU is on, and the hardware saves none of it */
  __dsb(15), __isb(15);
  __builtin_arm_set_fpscr(0x80000001);
  __asm__ volatile("vmov s3, %2; str %2, [%3]; dsb; isb; vmov %0, s3; vmrs %1, fpscr"
                   : "=r"(single), "=r"(status) : "r"(1 << 28), "r"(0xe000ed04) : "s3", "memory");
  CHECK(STATE[SERVED] == 14 && single == 1 << 28 && status == 0x80000001 && __arm_rsr("fpscr") == status);
}
#else
void pending(void) {}
static void check_floats(void) {}
#endif

static void check_exclusives(void) {
#if __ARM_FEATURE_LDREX
  volatile unsigned char *byte = (volatile unsigned char *)&STATE[LOCK];
  STATE[LOCK] = 0x12f0;
  while (__builtin_arm_strex(__builtin_arm_ldrex(byte) + 0x11, byte)) {}
  CHECK(STATE[LOCK] == 0x1201);
  __builtin_arm_ldrex(&STATE[LOCK]), __builtin_arm_clrex();
  CHECK(__builtin_arm_strex(5, &STATE[LOCK]) == 1 && STATE[LOCK] == 0x1201);
#if __ARM_ARCH >= 8
  while (__builtin_arm_stlex(__builtin_arm_ldaex(&STATE[LOCK]) * 2, &STATE[LOCK])) {}
  CHECK(STATE[LOCK] == 0x2402);
#endif
#endif
}

void reset(void) {
  WORD(0xe000ed14) &= ~0x200; /* where it can, the hardware now leaves the stack as it finds it */
  __asm__ volatile("sub sp, #4; svc #0; add sp, #4" ::: "memory");
  CHECK(STATE[SERVED] == 11 && __arm_rsr("ipsr") == 0);
  STATE[TICKS] = 0;
  __arm_wsr("primask", 1);
  WORD(0xe000ed04) = 1 << 26;
  __dmb(15), __dsb(15), __isb(15), __nop(), __yield(), __sev(), __wfe(), __wfi();
  CHECK(STATE[TICKS] == 0 && __arm_rsr("primask") == 1);
  __arm_wsr("primask", 0), __isb(15);
  CHECK(STATE[TICKS] == 1);
  __arm_wsr("psp", RAM + 0x2000);
  CHECK(__arm_rsr("PSP") == RAM + 0x2000 && __arm_rsr("msp") > RAM + 0x2000);
#if __ARM_ARCH_ISA_THUMB == 2
  __arm_wsr("basepri", 0x40), __arm_wsr("basepri_max", 0x80);
  CHECK(__arm_rsr("basepri") == 0x40);
  __arm_wsr("basepri", 0);
#endif
  check_exclusives();
  check_floats();
  finish("done\n");
}
