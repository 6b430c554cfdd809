/* Built twice: as ours, and with MAIN by GCC. Model-written. */
#include "check.h"
typedef struct { _Float16 a, b, c; } halves;
typedef struct { long double a, b; } quads;
typedef struct { float a, b, c; } singles;
typedef int vector __attribute__((vector_size(16)));
typedef struct { vector a, b; } vectors;
typedef struct { __int128 a; } wide;
typedef struct { long a, b; } pair;
#define SIX(type) type type##1, type type##2, type type##3, type type##4, type type##5, type type##6

double aggregates(SIX(double), halves h, float f, singles s, quads q, halves k, vectors v);
long pairs(SIX(long), int g, pair p, char c, wide w, _Bool b);
long huge(long index), counted(__int128 *counter);

#ifndef MAIN
/* The first that finds too few registers goes to the stack, and so do all after it. */
double aggregates(SIX(double), halves h, float f, singles s, quads q, halves k, vectors v) {
    return double6 + h.a + h.c + f + s.a + s.c + q.a + q.b + k.b + v.a[1] + v.b[3];
}
long pairs(SIX(long), int g, pair p, char c, wide w, _Bool b) { return long6 + g + p.a + p.b + c + (w.a >> 64) + b; }

/* Two additions do not reach across this frame. */
NOINLINE static long within(SIX(long), long g, long h, long index) {
    volatile char near[8], first[17 << 20], second[17 << 20];
    first[index] = 3, second[0] = 4, second[sizeof second - 1] = 5, near[1] = 6;
    return first[index] + second[0] + second[sizeof second - 1] + near[1] + index;
}
long huge(long index) { return (*(typeof(within) *volatile[]){within})(1, 2, 3, 4, 5, 6, 7, 8, index); }

long counted(__int128 *counter) {
    for (int i = 0; i < 3000; i++) {
        __int128 seen = __atomic_load_n(counter, __ATOMIC_ACQUIRE);
        if ((long)seen != (long)(seen >> 64)) return 1;
        __atomic_fetch_add(counter, ((__int128)1 << 64) + 1, __ATOMIC_SEQ_CST);
    }
    return 0;
}
#else
int pthread_attr_init(void *), pthread_attr_setstacksize(void *, size_t);
static __int128 counter;
static void *run(void *unused) { return (void *)(counted(&counter) | (huge(100) != 118)); }

int main(void) {
    vectors v = {{0, 512}, {0, 0, 0, 1024}};
    CHECK(aggregates(0, 0, 0, 0, 0, 1, (halves){2, 0, 4}, 8, (singles){16, 0, 32}, (quads){64, 128}, (halves){0, 256}, v)
          == 2047);
    CHECK(pairs(0, 0, 0, 0, 0, 1, 2, (pair){4, 8}, 16, (wide){(__int128)32 << 64}, 1) == 64);
    long attributes[16];
    pthread_t threads[2];
    void *failed;
    pthread_attr_init(attributes), pthread_attr_setstacksize(attributes, 40 << 20);
    for (int i = 0; i < 2; i++) CHECK(!pthread_create(threads + i, attributes, run, 0));
    for (int i = 0; i < 2; i++) CHECK(!pthread_join(threads[i], &failed) && !failed);
    CHECK(counter == ((__int128)6000 << 64) + 6000);
    return failures();
}
#endif
