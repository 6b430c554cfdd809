/* The unwinder recovers a caller's registers from RISC-V frames that save several at once. Model-written. */
#include "check.h"

void inspect(volatile char *);
void small(void), large(void), jumping(void);

#ifdef CALLER
#include <unwind.h>
extern char frames[];
void __register_frame_info(void *, void *);
static int depth, turn;
static long seen;

void *malloc(size_t size) { return 0; } /* the unwinder then does without an index */
void free(void *memory) {}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
  if (depth++ < 2) return _URC_NO_REASON;
  seen = _Unwind_GetGR(context, 8) * 100 + _Unwind_GetGR(context, 9);
  return _URC_END_OF_STACK;
}

void inspect(volatile char *bytes) {
  depth = 0;
  _Unwind_Backtrace(visit, 0);
  __asm__ volatile("");
}

int main(void) {
  static long record[16];
  static void (*const volatile functions[])(void) = {small, large, jumping};
  __register_frame_info(frames, record);
  for (turn = 0; turn < 3; turn++) {
    register long first __asm__("s0") = 12, second __asm__("s1") = 34;
    __asm__ volatile("" : "+r"(first), "+r"(second));
    seen = 0;
    functions[turn]();
    __asm__ volatile("" : : "r"(first), "r"(second));
    CHECK(seen == 1234);
  }
  return 0;
}
#else
#ifdef __riscv_32e
#define RUIN() __asm__ volatile("li s0, -1; li s1, -1" : : : "s0", "s1")
#else
#define RUIN() __asm__ volatile("li s0, -1; li s1, -1" : : : "s0", "s1", "s5")
#endif

__attribute__((noinline)) void small(void) {
  RUIN();
  inspect(0);
  RUIN();
}

void large(void) {
  volatile char bytes[3000];
  RUIN();
  inspect(bytes);
}

void jumping(void) {
  RUIN();
  if (*(volatile int *)&jumping == 1) return small();
  inspect(0);
  RUIN();
}
#endif
