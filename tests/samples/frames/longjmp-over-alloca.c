/* An alloca after setjmp overwrites what lay at the stack pointer, to which longjmp returns. Model-written. */
#include "check.h"
__attribute__((returns_twice)) int _setjmp(void *);
_Noreturn void _longjmp(void *, int);
_Alignas(16) long buffer[256];

NOINLINE void leave(char *room, int size) { memset(OPAQUE(room), 0xFF, size), _longjmp(buffer, 1); }

NOINLINE int jumps(int size) {
    if (!_setjmp(buffer)) leave(__builtin_alloca(size), size);
    return OPAQUE(&strlen)("four");
}

int main(void) { return jumps(OPAQUE(256)) != 4; }
