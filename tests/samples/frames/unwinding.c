/* From any instruction that a signal interrupts, the unwinder finds main's frame. Model-written. */
#include "check.h"
void (*signal(int, void (*)(int)))(int);
unsigned ualarm(unsigned, unsigned);
int _Unwind_Backtrace(int (*)(void *, void *), void *);
uintptr_t _Unwind_GetRegionStart(void *), _Unwind_GetCFA(void *);
volatile int rings, lost, is_spinning, one = 1;
uintptr_t frame_of_main;
int main(void);

static NOINLINE void leaf(volatile char *p) { *p = 1; }
static NOINLINE int early_exits(int n) {
    if (n & 1) return 0;
    char local[40];
    leaf(local);
    if (n & 2) return leaf(local + 1), n;
    return local[0] + n;
}
static NOINLINE void large(int n) { char local[33000]; leaf(local + n); }
static NOINLINE void aligned(int n) { _Alignas(128) char local[8]; leaf(local); }
static NOINLINE void dynamic(int n) {
    for (int i = 0; i < n; i++) { char local[48 * n]; leaf(local); }
}
NOINLINE void each(int n) { early_exits(n), large(one), aligned(n), dynamic(one + 1); }

#ifndef __arm__ /* whose unwind tables hold only at calls */
static int step(void *context, void *found) {
    if (_Unwind_GetRegionStart(context) != (uintptr_t)main) return 0;
    *(uintptr_t *)found = _Unwind_GetCFA(context);
    return 5;
}

static NOINLINE uintptr_t find_main(void) {
    uintptr_t found = 0;
    _Unwind_Backtrace(step, &found);
    return found;
}

static void ring(int number) {
#ifndef __powerpc__
    lost += is_spinning && find_main() != frame_of_main;
#else /* libgcc cannot pass QEMU's signal frame there, but the back chain must be whole */
    uintptr_t *frame = __builtin_frame_address(0);
    for (int depth = 0; depth < 8 && frame && (uintptr_t)frame < frame_of_main; depth++) frame = (uintptr_t *)*frame;
    lost += is_spinning && (uintptr_t)frame != frame_of_main;
#endif
    rings++;
}

static NOINLINE void spin(void) {
    int before = rings;
    ualarm(200, 0);
    is_spinning = 1;
    for (int n = before; rings == before; n++) each(n);
    is_spinning = 0;
}
#endif

int main(void) {
    each(2 * one);
#ifndef __arm__
    frame_of_main = find_main();
    signal(14, ring);
    CHECK(frame_of_main);
    while (rings < 600) spin();
    CHECK(!lost);
#endif
    return failures();
}
