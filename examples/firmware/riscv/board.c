/* QEMU's virt board, in machine mode: the CLINT is the timer, and a 16550 UART the console. */
#include "../board.h"

#define UART (*(volatile uint8_t *)0x10000000)
#define POWER (*(volatile uint32_t *)0x100000)
#define MTIMECMP (*(volatile uint64_t *)0x2004000)
#define MTIME (*(volatile uint64_t *)0x200BFF8)

enum { CLOCK_HERTZ = 10000000, MSTATUS_MIE = 1 << 3, MIE_MTIE = 1 << 7 };

static uint32_t period;

void board_put(char letter) { UART = letter; }

void board_exit(int status) {
    for (;;) POWER = status ? status << 16 | 0x3333 : 0x5555;
}

/* The attribute saves every register that on_tick may change, and returns with mret. */
__attribute__((interrupt("machine"))) static void on_trap(void) {
    long cause;
    __asm__ volatile("csrr %0, mcause" : "=r"(cause));
    if (cause >= 0) board_exit(1); /* an exception */
    MTIMECMP += period;
    on_tick();
}

void board_start_timer(uint32_t hertz) {
    period = CLOCK_HERTZ / hertz;
    MTIMECMP = MTIME + period;
    __asm__ volatile("csrw mtvec, %0" : : "r"(on_trap));
    __asm__ volatile("csrs mie, %0" : : "r"(MIE_MTIE));
    __asm__ volatile("csrs mstatus, %0" : : "r"(MSTATUS_MIE) : "memory");
}

void board_wait_for_interrupt(void) { __asm__ volatile("wfi"); }

__attribute__((section(".vectors"), naked)) void reset(void) {
#ifdef __riscv_flen
    __asm__("li t0, 1 << 13; csrs mstatus, t0"); /* turns the floating-point unit on */
#endif
    __asm__("lla sp, stack_top; tail start");
}
