/* A signal may come at any instruction, and overwrites what lies below the stack pointer. Model-written. */
#include "check.h"
void (*signal(int, void (*)(int)))(int);
unsigned ualarm(unsigned, unsigned);
volatile int rings, size = 256, go = 1, seen;
static void ring(int number) { rings++; }

NOINLINE int *fill(int *p) {
    for (int i = 0; i < 256; i++) ((volatile int *)p)[i] = 1;
    return OPAQUE(p);
}

/* The local is needed on one path only, but its address outlives that path. */
NOINLINE int sum(int *p) {
    int local[256], total = 0;
    if (!p) p = fill(local);
    for (int before = rings; rings == before;) {}
#pragma clang loop unroll(disable) vectorize(disable)
    for (int i = 0; i < 256; i++) total += p[i];
    return total;
}

/* The loads are needed on one path only, but must precede the end of the array. */
NOINLINE void once(int n, int use) {
    int x;
    {
        int array[n];
        fill(array);
        x = array[10] + array[70] + array[90] + array[130] + array[160] + array[200] + array[250];
    }
    if (use) seen = x;
}

int main(void) {
    signal(14, ring);
    ualarm(200, 200);
    CHECK(sum(OPAQUE((int *)0)) == 256);
    for (seen = 7; rings < 500 && seen == 7;) once(size, go);
    CHECK(seen == 7);
    return failures();
}
