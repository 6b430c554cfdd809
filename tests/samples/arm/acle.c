/* Q and GE pass from one intrinsic to another, wherever the optimiser would like to move them. */
#include <arm_acle.h>
#include "check.h"

#define Q (1 << 27)
volatile unsigned first = 0x10f02080, second = 0x20103070, large = 0x7fffffff, rounds = 3;

__attribute__((noinline)) static unsigned extremes(unsigned a, unsigned b, unsigned *least) {
  unsigned most = 0;
  for (unsigned i = 0; i < rounds; i++) { /* each subtraction is invariant, and its result unused */
    __usub8(a, b);
    most = __sel(a, b);
    __usub8(b, a);
    *least = __sel(a, b);
  }
  return most;
}

__attribute__((noinline)) static int saturates(int a, int b) {
  __arm_wsr("apsr_nzcvq", 0);
  int before = __arm_rsr("apsr") & Q, sum = __qadd(a, b);
  int after = __arm_rsr("apsr") & Q;
  return before ? sum : after != 0;
}

int main(void) {
  unsigned least;
  CHECK(extremes(first, second, &least) == 0x20f03080 && least == 0x10102070);
  CHECK(saturates(large, 1) == 1 && saturates(large, -1) == 0);
  CHECK(__cls(first) == 2 && __cls(-rounds) == 29 && __cls(rounds - 3) == 31);
  CHECK(__clsll(first) == 34 && __clsll(-1LL << (rounds + 40)) == 20 && __rbit(first) == 0x01040f08);

  static volatile unsigned long long pair = 0x1ffffffff;
  static volatile short half = -2;
  while (__builtin_arm_strex(__builtin_arm_ldrex(&pair) + rounds, &pair)) {}
  while (__builtin_arm_strex(__builtin_arm_ldrex(&half) >> 1, &half)) {}
  CHECK(pair == 0x200000002 && half == -1);

  volatile float fraction = 2.25f;
  __builtin_arm_set_fpscr(1 << 22);
  float rounded = __builtin_arm_vcvtr_f(fraction, 0);
  __builtin_arm_set_fpscr(0);
  CHECK(!memcmp(&rounded, &(int){3}, 4));
  __pld(&least), __pli(main), __dmb(11), __isb(15);
  return failures();
}
