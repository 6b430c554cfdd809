/* Tests for a single one, which need no count; and misaligned copies, whose bytes need not be joined. */
#include "check.h"

#define TESTS(name, type, count) \
    NOINLINE int name(type x, type y, type z, type w) { \
        return (count(x) == 1) + 2 * (count(y) != 1) + 4 * (count(z) < 2) + 8 * (count(w) > 1); \
    }
TESTS(narrow, unsigned char, __builtin_popcount)
TESTS(word, unsigned, __builtin_popcount)
TESTS(wide, unsigned long long, __builtin_popcountll)

struct __attribute__((packed)) odd { char pad; unsigned long long wide; unsigned word; short half; };

NOINLINE void copy(struct odd *to, const struct odd *from, unsigned char high) {
    to->wide = from->wide;
    to->word = from->word << 16 | (unsigned short)from->half;
    to->half = high << 8 | from->half;
}

int main(void) {
    static const unsigned long long numbers[] = {0, 1, 2, 3, 128, 129, 1ull << 31, 1ull << 32, 1ull << 63, 0x100000001, -1};
    for (int i = 0; i < 11; i++) {
        unsigned long long x = numbers[OPAQUE(i)];
        int ones[65] = {0};
        for (int bit = 0; bit < 64; bit++) ones[bit + 1] = ones[bit] + (OPAQUE(x) >> bit & 1);
#define EXPECTED(bits) (ones[bits] == 0 ? 6 : ones[bits] == 1 ? 5 : 10)
        CHECK(narrow(x, x, x, x) == EXPECTED(8) && word(x, x, x, x) == EXPECTED(32) && wide(x, x, x, x) == EXPECTED(64));
    }
    struct odd from = {1, 0x8182838485868788, 0x91929394, 0x0102}, to;
    copy(OPAQUE(&to), OPAQUE(&from), OPAQUE(0x80));
    CHECK(to.wide == from.wide && to.word == 0x93940102 && to.half == (short)0x8102);
    return failures();
}
