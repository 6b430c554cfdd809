/* The secure side of an MPS2 AN505. nonsecure.S records what each crossing leaves in the registers. */
#include <arm_acle.h>
#include <arm_cmse.h>
#include "board.h"

#define ENTRY __attribute__((cmse_nonsecure_entry))
#define NONSECURE __attribute__((cmse_nonsecure_call))
#define SECRET 0x5ec2e700

struct registers { unsigned words[13], flags, status, singles[32]; };
#define SEEN ((volatile struct registers *)0x00201000)
#define through ((void *)0x00200001)
#define look ((void *)0x00200101)
void reset(void);
static void fault(void) { finish("fault\n"); }
__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x38008000, reset, fault, fault};

enum { NARROW, NOTHING, WIDE, REAL }; /* the gateways that `through` knows */
volatile int from_outside;

__attribute__((naked)) static void fill_with_secrets(void) {
  __asm__("movs r0, #0; mvns r1, r0; ldr r0, =0x5ec2e700\n"
#ifdef __ARM_FP
          "vmrs r2, fpscr; orr r2, #0xf0000000; orr r2, #0x9f; vmsr fpscr, r2\n"
          ".irp to, 0, 1, 2, 3, 4, 5, 6, 7; vmov d\\to, r0, r0; .endr\n"
#endif
#ifdef __ARM_FEATURE_DSP
          "msr apsr_g, r1\n"
#endif
          "msr apsr_nzcvq, r1; mov r1, r0; mov r2, r0; mov r3, r0; mov r12, r0; bx lr; .ltorg");
}

ENTRY int narrow(signed char a, unsigned short b, _Bool c) {
  from_outside = cmse_nonsecure_caller();
  fill_with_secrets();
  return a + b + c;
}

ENTRY void nothing(void) { fill_with_secrets(); }
ENTRY long long wide(void) { return fill_with_secrets(), 0x100000002; }
ENTRY float real(void) { return fill_with_secrets(), 2.5f; }

static void check_no_secrets(void) {
  for (int i = 0; i < 13; i++) CHECK(SEEN->words[i] != SECRET);
  CHECK((SEEN->flags & 0xf8000000) == 0); /* as in each non-secure address */
#ifdef __ARM_FEATURE_DSP
  CHECK((SEEN->flags & 0x000f0000) == 0);
#endif
#ifdef __ARM_FP
  for (int i = 0; i < 32; i++) CHECK(SEEN->singles[i] != SECRET);
  CHECK((SEEN->status & 0xf000009f) == 0);
#endif
}

/* Has non-secure code call an entry function, with rubbish above the bits of narrow arguments. */
static void enter(int gateway) {
  ((void NONSECURE (*)(int, int, int, int))through)(0x123456fe, 0x12340100, 0x12345601, gateway);
  check_no_secrets();
}

static void allow(int number, unsigned start, unsigned end, unsigned kind) {
  WORD(0xe000edd8) = number, WORD(0xe000eddc) = start, WORD(0xe000ede0) = (end - 32) | kind;
}

__attribute__((noinline)) static void check_calls(int seed) {
  int a = seed + 1, b = seed * 3, c = seed ^ 77, d = seed << 4, e = seed - 9, f = seed * seed;
  __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
  signed char NONSECURE (*plain)(int, long long) = cmse_nsfptr_create((signed char NONSECURE (*)(int, long long))look);
  fill_with_secrets();
  CHECK(plain(7, 0x900000008) == -2); /* `look` gives 0x123456fe */
  CHECK(SEEN->words[0] == 7 && SEEN->words[2] == 8 && SEEN->words[3] == 9);
  check_no_secrets();
#ifdef __ARM_PCS_VFP
  float kept = seed;
  __asm__ volatile("" : "+t"(kept));
  fill_with_secrets();
  CHECK(((float NONSECURE (*)(float, double))look)(1.5f, 2.0) == 1.0f);
  CHECK(SEEN->singles[0] == 0x3fc00000 && SEEN->singles[3] == 0x40000000 && kept == seed);
  CHECK((__builtin_arm_get_fpscr() & 0xc00000) == 0); /* `look` changes the rounding */
  check_no_secrets();
#endif
  CHECK(a + b + c + d + e + f == 6 + 15 + 72 + 80 - 4 + 25);
}

__attribute__((noinline)) static void check_entries(void) {
  enter(NARROW);
  CHECK(SEEN->words[0] == -2 + 0x100 + 1 && from_outside);
  enter(NOTHING);
  enter(WIDE);
  CHECK(SEEN->words[0] == 2 && SEEN->words[1] == 1);
  enter(REAL);
#ifdef __ARM_PCS_VFP
  CHECK(SEEN->singles[0] == 0x40200000);
#else
  CHECK(SEEN->words[0] == 0x40200000);
#endif
  int (*volatile inside)(signed char, unsigned short, _Bool) = narrow;
  CHECK(inside(1, 2, 0) == 3 && !from_outside);
}

void reset(void) {
  static volatile int five = 5;
  WORD(0xe000ed88) = WORD(0xe002ed88) = 0xf00000, WORD(0xe000ed8c) = 0xc00; /* both sides may use the FPU */
  WORD(0xe000ef34) |= 1 << 26;                                              /* whose registers hold secrets */
  for (int word = 0; word < 2; word++)                                      /* the memory's own controller */
    WORD(0x58007018) = 0x200000 / (32 << WORD(0x58007014)) / 32 + word, WORD(0x5800701c) = ~0;
  WORD(0x50080014) = 1; /* gateways may lie among the secure code */
  allow(0, 0x00200000, 0x00202000, 1), allow(1, 0x10008000, 0x10009000, 3);
  WORD(0xe000edd0) = 1;
  __arm_wsr("msp_ns", 0x00202000);
  __dsb(15), __isb(15);
  CHECK(cmse_TT(reset).flags.secure && !cmse_TT(look).flags.secure && cmse_TTT(look).flags.sau_region_valid);
  CHECK(cmse_TTA(look).flags.nonsecure_read_ok && !cmse_TTAT(reset).flags.nonsecure_read_ok);
  check_calls(five);
  check_entries();
  finish("done\n");
}
