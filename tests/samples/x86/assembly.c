/* x86's own constraints, modifiers and flag outputs. Model-written. */
#include "check.h"
typedef int four __attribute__((vector_size(16)));
static int table[2] = {5, 6};

int main(void) {
    uint64_t low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(OPAQUE(1ull << 63)), "rm"(OPAQUE(6ull)) : "cc");
    CHECK(low == 0 && high == 3);

    unsigned char byte = OPAQUE(200);
    _Bool carry, zero;
    __asm__("addb %3, %0" : "+q"(byte), "=@ccc"(carry), "=@ccz"(zero) : "iq"((char)57));
    CHECK(byte == 1 && carry && !zero);
    int less;
    __asm__("cmpw %2, %1" : "=@ccl"(less) : "r"(OPAQUE((short)-1)), "r"(OPAQUE((short)1)));
    CHECK(less == 1);

    uint64_t parts = OPAQUE(0x1122334455667788);
    __asm__("xchgb %b0, %h0\n\trolw $4, %w0" : "+Q"(parts));
    CHECK(parts == 0x1122334455668778);
    __asm__("shll %%cl, %k0" : "+r"(parts) : "c"(OPAQUE(4)));
    CHECK(parts == 0x56687780);

    unsigned dirty;
    __asm__("movq $-1, %q0" : "=r"(dirty));
    CHECK(OPAQUE(1ull) + dirty == 1ull << 32);

    int second, negated;
    __asm__("movl %c2+%a3, %0\n\tmovl $%n2, %1" : "=r"(second), "=r"(negated) : "i"(4), "i"(table) : "memory");
    CHECK(second == 6 && negated == -4);

    four lanes = {OPAQUE(1), 2, 3, 4};
    __asm__("paddd %0, %0" : "+x"(lanes));
    register four fixed __asm__("xmm5") = lanes;
    __asm__("pshufd $27, %%xmm5, %%xmm5" : "+x"(fixed));
    CHECK(fixed[0] == 8 && fixed[3] == 2);
    double root;
    __asm__("sqrtsd %1, %0" : "=x"(root) : "x"(OPAQUE(9.0)));
    CHECK(root == 3);

    long double side = OPAQUE(16.0L), scaled, fraction, exponent;
    float sum = OPAQUE(1.5f);
    int other;
    for (int round = 0; round < 20; round++) { /* a value left on the x87's stack would overflow it */
        __asm__ volatile("fscale" : "=t"(scaled) : "0"(side), "u"(OPAQUE(2.0L)));
        __asm__ volatile("fxtract\n\tmovl $7, %2" : "=t"(fraction), "=u"(exponent), "=r"(other) : "0"(scaled));
        __asm__ volatile("faddp %0, %1" : "+t"(sum) : "u"(OPAQUE(1.0)) : "st(1)");
        __asm__ volatile("fistpl %0" : "=m"(second) : "t"(side) : "st");
    }
    CHECK(scaled == 64 && fraction == 1 && exponent == 6 && other == 7 && sum == 21.5f && second == 16);

    char from[] = "copied", to[7], *source = from, *destination = to;
    size_t count = 7;
    __asm__ volatile("rep movsb" : "+S"(source), "+D"(destination), "+c"(count) : : "memory");
    CHECK(!memcmp(from, to, 7) && destination == to + 7 && !count);
    return failures();
}
