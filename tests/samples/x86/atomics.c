/* Threads race on each width, and on 16 bytes in a function whose base pointer cmpxchg16b needs. Model-written. */
#include "check.h"
enum { THREADS = 3, ROUNDS = 20000 };
typedef unsigned __int128 wide;
static wide pair;
static unsigned char byte;
static unsigned short half;
static unsigned word, toggled, greatest;

static void *race(void *unused) {
    volatile int dynamic[OPAQUE(3)], fixed = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        __atomic_fetch_add(&pair, (wide)1 << 64 | 3, __ATOMIC_SEQ_CST);
        __atomic_fetch_sub(&byte, 1, __ATOMIC_RELAXED);
        dynamic[1] = __atomic_add_fetch(&half, 1, __ATOMIC_ACQ_REL);
        __atomic_fetch_xor(&toggled, 1 << round % 5, __ATOMIC_RELAXED);
        __atomic_fetch_max(&greatest, round, __ATOMIC_RELAXED);
        for (unsigned old = 0; !__atomic_compare_exchange_n(&word, &old, old + 2, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);) {}
        fixed++;
    }
    CHECK(fixed == ROUNDS);
    return 0;
}

/* When it succeeds, cmpxchg leaves the upper half of rax as it was. */
NOINLINE uint64_t found(unsigned *p, uint64_t expected) { return __sync_val_compare_and_swap(p, expected, 0); }

int main(void) {
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) pthread_create(threads + at, 0, race, 0);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], 0);
    CHECK(__atomic_load_n(&pair, __ATOMIC_SEQ_CST) == ((wide)1 << 64 | 3) * THREADS * ROUNDS);
    CHECK(byte == (unsigned char)(-THREADS * ROUNDS) && half == THREADS * ROUNDS && word == 2 * THREADS * ROUNDS);
    CHECK(toggled == 0 && greatest == ROUNDS - 1);
    CHECK(found(&greatest, OPAQUE(-1ull << 32) + ROUNDS - 1) == ROUNDS - 1 && !greatest);
    return failures();
}
