/* AArch64's own constraints, modifiers and register names. Model-written. */
#include "check.h"
typedef int quad __attribute__((vector_size(16)));
typedef short four __attribute__((vector_size(8)));
long variable = 9;
register long pointer __asm__("sp");

NOINLINE static long constants(long x) {
    __asm__("add %0, %0, %1\n\tadd %0, %0, %2\n\teor %w0, %w0, %3\n\torr %0, %0, %4\n\tadd %0, %0, %x5"
            : "+r"(x) : "I"(4096), "J"(-5), "K"(0xF0), "L"(1L << 40), "rZ"(0));
    return x;
}

/* What assembly leaves above a word is no part of it. */
NOINLINE static unsigned long word(void) {
    register unsigned named __asm__("w3");
    unsigned any;
    __asm__("mov x3, #-2\n\tmov %x1, #-3" : "=r"(named), "=r"(any));
    return (unsigned long)named + any;
}

NOINLINE static quad vectors(quad a, four b) {
    register quad high __asm__("v9") = a;
    __asm__("saddw %0.4s, %0.4s, %1.4h" : "+w"(high) : "x"(b));
    return high;
}

/* Its operands are loaded from far up the frame while x16 holds one. */
NOINLINE static double scratch(long n) {
    volatile char gap[70000];
    volatile double far[9000];
    gap[n] = 0, far[8999] = 1.5;
    register long held __asm__("x16") = n;
    __asm__ volatile("" : "+r"(held));
    double result = far[8999];
    __asm__ volatile("scvtf d1, x16\n\tfadd %d0, %d0, d1" : "+w"(result) : "r"(held) : "v1");
    return result;
}

int main(void) {
    CHECK(constants(OPAQUE(5)) == (1L << 40) + 4096 + 0xF0);
    CHECK(word() == 0x1FFFFFFFBul);
    double kept = OPAQUE(2.5);
    quad sum = vectors(OPAQUE(((quad){1, 2, 3, 4})), (four){10, 20, 30, -40});
    CHECK(sum[0] == 11 && sum[3] == -36 && kept == 2.5);
    CHECK(scratch(OPAQUE(2)) == 3.5);
    float single;
    __asm__("fcvt %s0, %h1" : "=w"(single) : "w"((_Float16)OPAQUE(0.5f)));
    CHECK(single == 0.5f);
    long double wide;
    __asm__("ldr %q0, %1" : "=w"(wide) : "Q"((long double){1.25L}));
    CHECK(wide == 1.25L);
    long *address, stack;
    __asm__("adrp %0, %1\n\tadd %0, %0, :lo12:%1" : "=r"(address) : "S"(&variable));
    CHECK(address == &variable);
    __asm__("mov %0, %1" : "=r"(stack) : "r"(pointer));
    CHECK(stack % 16 == 0 && (char *)&address - (char *)stack < 4096);
    return failures();
}
