/* Calls two tables of functions with the same arguments and flags, and compares their results and their Q and GE. */
#include "check.h"

typedef long long function(unsigned, unsigned, long long);
extern function *ours[], *theirs[];
static const unsigned words[] = {0, 1, 0x7fffffff, 0x80000000, 0x80008000, 0xffffffff, 0x7f80ff01, 0x1234abcd, 0xfedc0765};

static long long call(function *f, unsigned a, unsigned b, long long w, unsigned *flags) {
  __asm__ volatile("msr apsr_nzcvqg, %0" ::"r"(a & 0x000f0000) : "cc");
  long long result = f(a, b, w);
  __asm__ volatile("mrs %0, apsr" : "=r"(*flags));
  *flags &= 0x080f0000;
  return result;
}

int main(void) {
  for (int n = 0; ours[n]; n++)
    for (int i = 0; i < 9 * 9 * 9 && !failures(); i++) {
      unsigned a = words[i % 9], b = words[i / 9 % 9], got, wanted;
      long long w = (long long)(a ^ b) << 32 | words[i / 81];
      expect(n, call(ours[n], a, b, w, &got), call(theirs[n], a, b, w, &wanted));
      expect(1000 + n, got, wanted);
    }
  return failures();
}
