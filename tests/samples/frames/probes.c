/* Wherever a guard page lies within a frame, the function must hit it. Model-written. */
#include "check.h"
int fork(void), waitpid(int, int *, int), mprotect(void *, size_t, int), getpagesize(void);
char *volatile escaped;
volatile int length = 40000;

NOINLINE void touch(char *p) { *(volatile char *)p = 1; }
NOINLINE void leaf(void) { volatile char local[40000]; local[length - 40000] = 1; }
NOINLINE void fixed(void) { char local[40000]; touch(local); }
NOINLINE void aligned(void) { _Alignas(32768) char local[40000]; touch(local); }
NOINLINE void dynamic(void) { char local[length]; touch(local); }
NOINLINE void dynamic_aligned(void) {
    char *local = __builtin_alloca_with_align(length, 8 * 16384);
    if ((uintptr_t)local % 16384) _exit(1);
    memset(local, 0, 1), escaped = local + length - 1;
}
/* No frame is as large as a page, but two together are. */
NOINLINE void nested(int depth) {
    char local[3900];
    escaped = local;
    if (depth) nested(depth - 1);
    escaped = 0;
}
NOINLINE void nest(void) { nested(10); }

NOINLINE int faults(void (*function)(void), int pages) {
    int status, child = fork();
    if (!child) {
        if (pages) mprotect((void *)(((uintptr_t)&status & -4096) - 4096 * pages), 4096, 0);
        function();
        _exit(0);
    }
    waitpid(child, &status, 0);
    return status != 0;
}

int main(void) {
    void (*functions[])(void) = {leaf, fixed, aligned, dynamic, dynamic_aligned, nest};
    for (int i = 0; i < 6; i++) {
        CHECK(!faults(functions[i], 0));
        for (int pages = 2; pages < 9 && getpagesize() == 4096; pages += 3) expect(i, faults(functions[i], pages), 1);
    }
    return failures();
}
