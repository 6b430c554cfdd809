/* The constraints that every target has, around one addition and one load. */
#include "check.h"

#if defined(__riscv)
#define ADD(d, a, b) "add " d ", " a ", " b "\n\t"
#define ADD_CONSTANT(d, a, b) "addi " d ", " a ", " b "\n\t"
#define LOAD "lw "
#define STORE "sw "
#define JUMP_IF_ZERO(a, label) "beqz " a ", " label "\n\t"
#define SET(name) "li " name ", 1\n\t"
#define SAVED "s3"
#define ARGUMENT "a2"
#elif defined(__mips__)
#define ADD(d, a, b) "addu " d ", " a ", " b "\n\t"
#define ADD_CONSTANT(d, a, b) "addiu " d ", " a ", " b "\n\t"
#define LOAD "lw "
#define STORE "sw "
#define JUMP_IF_ZERO(a, label) "beqz " a ", " label "\n\tnop\n\t"
#define SET(name) "li " name ", 1\n\t"
#define SAVED "$19"
#define ARGUMENT "$6"
#elif defined(__powerpc__)
#define ADD(d, a, b) "add " d ", " a ", " b "\n\t"
#define ADD_CONSTANT(d, a, b) "addic " d ", " a ", " b "\n\t"
#define LOAD "lwz "
#define STORE "stw "
#define JUMP_IF_ZERO(a, label) "cmpwi " a ", 0\n\tbeq " label "\n\t"
#define SET(name) "li " name ", 1\n\t"
#define SAVED "20"
#define ARGUMENT "5"
#define FLAGS "cc", "xer"
#elif defined(__aarch64__)
#define ADD(d, a, b) "add " d ", " a ", " b "\n\t"
#define ADD_CONSTANT ADD
#define LOAD "ldr "
#define STORE "str "
#define WORD(operand) "%w" #operand
#define JUMP_IF_ZERO(a, label) "tst " a ", #0xffffffff\n\tb.eq " label "\n\t"
#define SET(name) "mov " name ", #1\n\t"
#define SAVED "x19"
#define ARGUMENT "x2"
#elif defined(__x86_64__)
#define ADD(d, a, b) "movd " a ", %%xmm0\n\tmovd " b ", %%xmm1\n\tpaddd %%xmm1, %%xmm0\n\tmovd %%xmm0, " d "\n\t"
#define ADD_CONSTANT(d, a, b) "addl " b ", " d "\n\t"
#define LOAD "load "
#define STORE "movl "
#define JUMP_IF_ZERO(a, label) "testl " a ", " a "\n\tjz " label "\n\t"
#define SET(name) "movl $1, " name "\n\t"
#define SAVED "%ebx"
#define ARGUMENT "%edx"
#define SPELLED(name) "%" name
#define FLAGS "cc", "xmm0", "xmm1"
__asm__(".macro load to, from\nmovl \\from, \\to\n.endm");
#else
#define ADD(d, a, b) "adds " d ", " a ", " b "\n\t"
#define ADD_CONSTANT ADD
#define LOAD "ldr "
#define STORE "str "
#define JUMP_IF_ZERO(a, label) "cmp " a ", #0\n\tbeq " label "\n\t"
#define SET(name) "movs " name ", #1\n\t"
#define SAVED "r4"
#define ARGUMENT "r2"
#define UNIFIED ".syntax unified\n\t"
#endif
#ifndef SPELLED
#define SPELLED(name) name
#endif
#ifndef WORD
#define WORD(operand) "%" #operand
#endif
#ifndef FLAGS
#define FLAGS "cc"
#endif
#ifndef UNIFIED
#define UNIFIED
#endif

__asm__(".pushsection .data\n.balign 4\n.globl from_module\nfrom_module: .4byte 77\n.popsection");
extern int from_module;

NOINLINE static int early(int a, int b) {
    int sum;
    __asm__(UNIFIED ADD("%0", "%1", "%1") ADD("%0", "%0", "%1") ADD("%0", "%0", "%2")
            : "=&r"(sum) : "r"(a), "r"(b) : FLAGS);
    return sum;
}

NOINLINE static int tied(int a) {
    int b = a;
    __asm__(UNIFIED ADD_CONSTANT("%[b]", "%[b]", "%[step]") : [b] "+r"(b) : [step] "i"(5) : FLAGS);
    return a * 100 + b;
}

NOINLINE static int memory(int *from) {
    int copy, scratch;
    __asm__(LOAD WORD(1) ", %2\n\t" STORE WORD(1) ", %0" : "=m"(copy), "=&r"(scratch) : "m"(from[1]));
    return copy;
}

NOINLINE static int named(int a) {
    register int fixed __asm__(ARGUMENT) = a;
    __asm__(UNIFIED ADD(SPELLED(ARGUMENT), SPELLED(ARGUMENT), SPELLED(ARGUMENT)) : "+r"(fixed) : : FLAGS);
    return fixed;
}

NOINLINE static int clobbering(int a, int b, int c) {
    int sum;
    __asm__ volatile(UNIFIED SET(SPELLED(SAVED)) SET(SPELLED(ARGUMENT)) ADD("%0", "%1", "%2")
                     : "=r"(sum) : "r"(c), "r"(a) : SAVED, ARGUMENT, FLAGS);
    return sum + b + c;
}

NOINLINE static int jumping(int a, int b) {
    int sum;
    __asm__ goto(UNIFIED ADD("%0", "%1", "%2") JUMP_IF_ZERO("%1", "%l[first]") JUMP_IF_ZERO("%2", "%l[second]")
                 : "=&r"(sum) : "r"(a), "r"(b) : FLAGS : first, second);
    return sum;
first:
    return 100 + sum;
second:
    return 200 + sum;
}

/* With one label and no output, the statement itself is a branch. This one closes a loop and may store. */
NOINLINE static int branching(int *steps, int count) {
    int total = 0, seen = 0;
    while (count--) {
        int before = seen;
        __asm__ goto(UNIFIED STORE WORD(0) ", %1\n\t" JUMP_IF_ZERO("%0", "%l[skip]")
                     : : "r"(steps[count]), "m"(seen) : "memory", FLAGS : skip);
        total = total * 10 + before;
    skip:;
    }
    __asm__ goto("" : : : : never);
    __asm__ goto(UNIFIED JUMP_IF_ZERO("%0", "%l[next]") : : "r"(total) : FLAGS : next);
next:
    return total;
never:
    return -1;
}

#define THROUGH_REGISTERS(value) ({ __typeof__(value) held = OPAQUE(value); __asm__("" : "+r"(held)); held; })

int main(void) {
    int pair[2] = {8, 9}, steps[5] = {0, 2, 0, 3, 4}, changed = 1;
    CHECK(from_module == 77);
    CHECK(early(OPAQUE(3), OPAQUE(4)) == 13);
    CHECK(tied(OPAQUE(2)) == 207);
    CHECK(memory(OPAQUE(&pair[0])) == 9);
    CHECK(named(OPAQUE(21)) == 42);
    for (int i = 0, total = 0; i < OPAQUE(3); i++) {
        total += clobbering(i, OPAQUE(10), OPAQUE(100));
        CHECK(total == (i + 1) * 210 + i * (i + 1) / 2);
    }
    CHECK(jumping(OPAQUE(1), OPAQUE(2)) == 3);
    CHECK(jumping(OPAQUE(0), OPAQUE(2)) == 102);
    CHECK(jumping(OPAQUE(1), OPAQUE(0)) == 201);
    CHECK(branching(OPAQUE(&steps[0]), OPAQUE(5)) == 40);
    __asm__(".if %c0 != 7\n.err\n.endif" : : "i"(7));
    CHECK(THROUGH_REGISTERS((signed char)-3) == -3);
    CHECK(THROUGH_REGISTERS(0x123456789ABCDEF0ull) == 0x123456789ABCDEF0ull);
    CHECK(THROUGH_REGISTERS(2.5f) == 2.5f);
    __asm__ volatile(STORE WORD(1) ", %0" : : "m"(changed), "r"(6) : "memory");
    CHECK(changed == 6);
    return failures();
}
