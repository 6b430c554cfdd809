/* What attributes and flags ask of a frame. Model-written. */
#include "check.h"
#if defined __riscv
#define ARGUMENT "a3"
#define TEMPORARY "t4"
#define FLOAT "fa3"
#define FIXED "s2"
#elif defined __mips__
#define ARGUMENT "$7"
#define TEMPORARY "$14"
#define FLOAT "$f14"
#elif defined __powerpc__
#define ARGUMENT "r6"
#define TEMPORARY "r12"
#define FLOAT "f4"
#elif defined __x86_64__
#define ARGUMENT "r8"
#define TEMPORARY "r11"
#define FLOAT "xmm3"
#elif defined __aarch64__
#define ARGUMENT "x3"
#define TEMPORARY "x12"
#define FLOAT "d3"
#define FIXED "x20"
#else
#define ARGUMENT "r3"
#define FLOAT "d3"
#define FIXED "r9"
#define TEMPORARY "r12"
#endif
#if defined __riscv_float_abi_soft || defined __mips_soft_float || defined __SOFTFP__
#undef FLOAT
#endif
#define READ(type, name, letter) ({ register type r __asm__(name); __asm__ volatile("" : "=" letter(r)); r; })
#define WRITE(type, name, letter, value) ({ register type r __asm__(name) = value; __asm__ volatile("" ::letter(r)); })
#if defined __arm__ || defined __aarch64__
#define FLOAT_LETTER "w"
#elif defined __x86_64__
#define FLOAT_LETTER "x"
#else
#define FLOAT_LETTER "f"
#endif

#ifdef FLOAT
#define DIRTY_FLOAT() WRITE(double, FLOAT, FLOAT_LETTER, 1.5)
#define FLOAT_IS_CLEAR() (READ(double, FLOAT, FLOAT_LETTER) == 0)
#else
#define DIRTY_FLOAT()
#endif
#define ZEROING(name, mode)                                                         \
    __attribute__((zero_call_used_regs(mode))) NOINLINE int name(int x) {           \
        DIRTY_FLOAT();                                                              \
        WRITE(long, TEMPORARY, "r", 5), WRITE(long, ARGUMENT, "r", 5);              \
        return x + 1;                                                               \
    }
ZEROING(skip, "skip")
ZEROING(used_gpr_arg, "used-gpr-arg") ZEROING(used_gpr, "used-gpr") ZEROING(used_arg, "used-arg") ZEROING(used, "used")
ZEROING(all_gpr_arg, "all-gpr-arg") ZEROING(all_gpr, "all-gpr") ZEROING(all_arg, "all-arg") ZEROING(all, "all")
__attribute__((zero_call_used_regs("all"))) NOINLINE double kept(double x) { return x + 1; }
__attribute__((zero_call_used_regs("all"))) NOINLINE double onward(double x) { return kept(x + 1); }

static int (*volatile zeroing[])(int) = {skip, used_gpr_arg, used_gpr, used_arg, used, all_gpr_arg, all_gpr, all_arg, all};

static void check_zeroing(void) {
    for (int mode = 0; mode < 9; mode++) {
        int spares_floats = !mode || (mode - 1) % 4 < 2, spares_temporaries = !mode || mode % 2;
        CHECK(zeroing[mode](mode) == mode + 1);
        zeroing[mode](0);
        expect(mode, READ(long, ARGUMENT, "r"), mode ? 0 : 5);
        zeroing[mode](0);
        expect(10 + mode, READ(long, TEMPORARY, "r"), spares_temporaries ? 5 : 0);
#ifdef FLOAT
        zeroing[mode](0);
        expect(20 + mode, FLOAT_IS_CLEAR(), !spares_floats);
#endif
    }
    CHECK(onward(OPAQUE(1.0)) == 3);
}

#ifdef FIXED
register long global __asm__(FIXED);
volatile long seed = 3;
NOINLINE long bump(long x) { return global++, x * seed; }
NOINLINE long busy(void) {
    long a = bump(1), b = bump(a), c = bump(b), d = bump(c), e = bump(d), f = bump(e), g = bump(f), before = global;
    long h = bump(g), i = bump(h), j = bump(i), k = bump(j), l = bump(k);
    __asm__ volatile("" ::: "memory"
#ifdef __arm__
                     , "r8"
#endif
    );
    seed = bump(l) ^ a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i ^ j ^ k ^ l;
    return global - before;
}
static void check_fixed(void) {
    long callers = global;
    global = 100;
    long since = busy(), after = global;
    global = callers;
    CHECK(since == 6 && after == 113);
}
#else
static void check_fixed(void) {}
#endif

NOINLINE void *own_return(void) { return __builtin_return_address(0); }
NOINLINE void *callers_return(void) { return __builtin_return_address(1); }
NOINLINE void *through(void) { return callers_return(); }
NOINLINE void *from_one_place(void *(*volatile function)(void)) { return OPAQUE(function()); }

int main(void) {
    check_zeroing();
    check_fixed();
#ifndef __mips__ /* whose frames form no chain */
    CHECK(from_one_place(own_return) == from_one_place(through));
#endif
    return failures();
}
