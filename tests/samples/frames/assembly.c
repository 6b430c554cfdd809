/* Inline assembly may take the registers that the frame needs. Model-written. */
#include "check.h"
#if defined __riscv
#define SPOIL(r) "li " r ", 0\n\t"
#define FRAME "s0"
#define BASE "s1"
#define OTHER "s2"
#define LOAD "li %0, "
#define ADD "add a0, a0, a1\n\tret"
#elif defined __mips__
#define SPOIL(r) "move " r ", $0\n\t"
#define FRAME "$30"
#define BASE "$23"
#define OTHER "$16"
#define TABLE "$28"
#define LOAD "li %0, "
#define ADD "addu $2, $4, $5\n\tjr $31"
#elif defined __powerpc__
#define SPOIL(r) "li %%" r ", 0\n\t"
#define FRAME "r31"
#define BASE "r29"
#define OTHER "r28"
#ifdef __powerpc64__
#define TABLE "r2"
#else
#define TABLE "r30"
#endif
#define LOAD "li %0, "
#define ADD "add 3, 3, 4\n\tblr"
#elif defined __x86_64__
#define SPOIL(r) "movq $0, %%" r "\n\t"
#define FRAME "rbp"
#define BASE "rbx"
#define OTHER "r14"
#define LOAD ".macro load to, n:vararg\nmovl $(\\n), \\to\n.endm\nload %k0, "
#define ADD "leal (%rdi,%rsi), %eax\n\tretq"
#elif defined __aarch64__
#define SPOIL(r) "mov " r ", #0\n\t"
#define FRAME "x29"
#define BASE "x19"
#define OTHER "x20"
#define LOAD "mov %w0, #"
#define ADD "add w0, w0, w1\n\tret"
#else
#define SPOIL(r) "movs " r ", #0\n\t"
#ifdef __thumb__
#define FRAME "r7"
#else
#define FRAME "r11"
#endif
#define BASE "r6"
#define OTHER "r4"
#define LOAD "movs %0, #"
#define ADD "adds r0, r0, r1\n\tbx lr"
#endif
#define TEN int a, int b, int c, int d, int e, int f, int g, int h, int i, int j
#define ONE_TO_TEN OPAQUE(1), 2, 3, 4, 5, 6, 7, 8, 9, 10

NOINLINE void touch(volatile int *p, int value) { *p = value; }

#define AROUND(name, alignment, length, last, ...)  \
    NOINLINE int name(TEN) {                        \
        _Alignas(alignment) volatile int fixed[4];  \
        volatile int varying[length];               \
        touch(fixed + 2, 30), touch(varying, 2);    \
        __VA_ARGS__;                                \
        return fixed[2] + varying[0] + last;        \
    }
AROUND(base, 4, a, j, __asm__ volatile(SPOIL(BASE) ::: BASE, "cc", "memory"))
AROUND(frame, 4, a, j, __asm__ volatile(SPOIL(FRAME) ::: FRAME, "cc", "memory"))
AROUND(realigned, 64, a, 10, __asm__ volatile(SPOIL(FRAME) ::: FRAME, "cc", "memory"))
AROUND(all, 4, a, j, __asm__ volatile(SPOIL(BASE) SPOIL(FRAME) SPOIL(OTHER) ::: BASE, FRAME, OTHER, "cc", "memory"))
AROUND(named, 4, a, i + (int)out, register long in __asm__(FRAME) = j; register long out __asm__(BASE) = a;
       __asm__ volatile("" : "+r"(in), "+r"(out)::"memory"); out = in - out - 8)
#ifdef TABLE
AROUND(table, 4, 1, outside_variable / 10, __asm__ volatile(SPOIL(TABLE) ::: TABLE, "memory"))
#endif

/* With no register to keep it in, j could be loaded again for the statement, through the pointer that it takes. */
#define FOUR(use, n) use(n##0) use(n##1) use(n##2) use(n##3)
#define CROWD(use) FOUR(use, a) FOUR(use, b) FOUR(use, c) FOUR(use, d) FOUR(use, e) FOUR(use, f)
#define READ(name) int name = *fixed;
#define WRITE(name) *fixed = name;
NOINLINE int crowded(TEN) {
    _Alignas(64) volatile int fixed[4];
    touch(fixed, j);
    CROWD(READ)
    touch(fixed, 32);
    CROWD(WRITE) CROWD(WRITE)
    __asm__ volatile(SPOIL(FRAME) : : "r"(j) : FRAME, "cc", "memory");
    return *fixed + j + 22;
}

#if defined __arm__
NOINLINE long closed(int n) {
    volatile int varying[n];
    touch(varying, 0);
    register long number __asm__("r7") = 6, file __asm__("r0") = -1; /* close gives EBADF */
    __asm__ volatile("svc #0" : "+r"(file) : "r"(number) : "memory");
    return file + varying[0];
}
#endif

struct big { int words[9]; };
__attribute__((naked)) int two(int a, int b) { __asm__(ADD); }
__attribute__((naked)) int ten(TEN) { __asm__(ADD); }
__attribute__((naked)) int listed(int a, int b, ...) { __asm__(ADD); }
__attribute__((naked)) int whole(int a, int b, struct big c) { __asm__(ADD); }

int main(void) {
    CHECK(base(ONE_TO_TEN) == 42);
    CHECK(frame(ONE_TO_TEN) == 42);
    CHECK(realigned(ONE_TO_TEN) == 42);
    CHECK(crowded(ONE_TO_TEN) == 42);
    CHECK(all(ONE_TO_TEN) == 42);
    CHECK(named(ONE_TO_TEN) == 42);
#ifdef TABLE
    CHECK(table(ONE_TO_TEN) == 42);
#endif
#ifdef __arm__
    CHECK(closed(OPAQUE(3)) == -9);
#endif
    static struct big zero;
    CHECK(two(1, 2) == 3 && ten(ONE_TO_TEN) == 3 && listed(1, 2, 1.0) == 3 && whole(1, 2, zero) == 3);
    int bits;
    __asm__(LOAD "1 | 2" : "=r"(bits)::"cc");
    CHECK(bits == 3);
    return failures();
}
