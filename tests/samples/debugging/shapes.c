/* Each `stop` is a place where the test looks at the variables. */
enum colour { RED, GREEN = 5, BLUE = -2 };
struct shape {
    short sides;
    unsigned filled : 1, layer : 5;
    enum colour colour;
    double area;
    union { int whole; unsigned char bytes[4]; } id;
    const char *name;
};
struct span { int low, high; };

struct shape square = {4, 1, 17, BLUE, 6.25, {0x01010101}, "square"};
static int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
_Thread_local int pad = 1, per_thread = 77;
volatile int seen; volatile long long wide;

__attribute__((noinline)) void stop(void *kept) { __asm__ volatile("" : : "r"(kept) : "memory"); }

static inline __attribute__((always_inline)) int scaled(int amount, int factor) {
    int product = amount * factor;
    stop(grid);
    seen = amount, seen = factor, seen = 2;
    return product + 1;
}

__attribute__((noinline)) long long measure(struct span span, signed char small, long long large, float ratio, double exact) {
    static int calls;
    struct shape copy = square;
    _Alignas(64) int aligned = span.high;
    int total = scaled(span.low, small);
    calls++;
    stop(&aligned), stop(&span);
    for (int round = 0; round < seen; round++) {
        int total = round + seen;
        int row[seen];
        row[0] = row[1] = total;
        stop(row);
        copy.sides += total + round + row[seen - 1] - row[0];
    }
    stop(&copy);
done:
    seen = ratio * exact;
    wide = large, seen = span.low, seen = span.high, seen = small, seen = total;
    return calls + aligned;
}

int main(void) {
    seen = 2;
    struct span span = {seen + 1, seen + 7};
    return measure(span, -seen, seen * 0x100000001, seen / 4.0f, seen + 0.125) != per_thread - 67;
}
