/* Each record points at the function's first nop, and the functions still work. */
#include "check.h"

#ifdef __riscv
typedef unsigned short nop;
#define NOP 1
#else
typedef unsigned nop;
#define NOP 0x60000000
#endif

extern const nop *const __start___patchable_function_entries[], *const __stop___patchable_function_entries[];
volatile int base = 5;

__attribute__((noinline, patchable_function_entry(3))) int after(int x) { return x + base; }
__attribute__((noinline, patchable_function_entry(4, 2))) int around(int x) { return x * base; }
__attribute__((noinline, patchable_function_entry(0))) int without(int x) { return x - base; }

int main(void) {
  const nop *const *volatile records = __start___patchable_function_entries;
  const nop *volatile first = (const nop *)after, *volatile second = (const nop *)around;
  CHECK(__stop___patchable_function_entries - records == 2);
  CHECK(records[0][0] == NOP && records[0][1] == NOP && records[0][2] == NOP && records[0][3] != NOP);
  CHECK(records[0] - first == (sizeof(long) == 8 && sizeof(nop) == 4 ? 2 : 0)); /* ELFv2 has two entry points */
  CHECK(records[1] == second - 2 && records[1][0] == NOP && records[1][1] == NOP);
  CHECK(after(1) == 6 && around(2) == 10 && without(7) == 2);
  return 0;
}
