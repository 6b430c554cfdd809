/* Sleeps between timer interrupts, and reports each of the first three. */
#include "board.h"

static volatile unsigned ticks;
static char report[] = "tick 0\n";

void on_tick(void) { ticks++; }

static void print(const char *text) {
    while (*text) board_put(*text++);
}

int main(void) {
    board_start_timer(100);
    for (unsigned seen = 1; seen <= 3; seen++) {
        while (ticks < seen) board_wait_for_interrupt();
        report[5]++;
        print(report);
    }
    return 0;
}
