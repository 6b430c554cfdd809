// Every way to reach code through a register, and an exception through signed frames. Model-written.
#define NOINLINE __attribute__((noinline))
extern "C" int _setjmp(long *) __attribute__((returns_twice));
extern "C" [[noreturn]] void _longjmp(long *, int);

static volatile int one = 1, sum;
static long buffer[64];

static NOINLINE int twice(int x) { return 2 * x; }
static int (*volatile pointer)(int) = twice;
static NOINLINE int onward(int x) { return pointer(x + 1); }

static NOINLINE int table(int x) {
    switch (x) {
    case 0: return twice(sum);
    case 1: sum = sum + 3; break;
    case 2: return onward(x) + 1;
    case 3: sum = sum * 5; break;
    case 4: sum = sum - 1; break;
    case 5: return sum;
    }
    return x;
}

static NOINLINE int computed(int x) {
    static void *volatile const labels[] = {&&first, &&second};
    goto *labels[twice(x) / 2];
first:
    return twice(5) + 1;
second:
    return twice(10) + 2;
}

static NOINLINE void raise(int x) { if (x) throw x; }
static NOINLINE int between(int x) { if (x > 1) return twice(x) + 1; raise(x); return twice(x) - 1; }
static NOINLINE int caught() { try { return between(one); } catch (int x) { return 40 + x; } }
static NOINLINE void leave() { _longjmp(buffer, 7); }
static NOINLINE int resumed() { if (_setjmp(buffer)) return 7; leave(); return 0; }
static NOINLINE bool is_plain_address() { return (unsigned long)__builtin_return_address(0) >> 48 == 0; }

extern "C" int guarded() {
    int total = 0;
    for (int i = 0; i < 6 * one; i++) total += table(i);
    return total != 29 || computed(one - 1) != 11 || computed(one) != 22 || caught() != 41 || resumed() != 7 ||
           !is_plain_address();
}
