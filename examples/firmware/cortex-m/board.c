/* Any Cortex-M: SysTick is the timer, and the console is the debugger's, by semihosting. */
#include "../board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define CPACR REGISTER(0xE000ED88)

enum { CLOCK_HERTZ = 25000000, SYS_WRITEC = 0x03, SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };

static void ask_debugger(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_put(char letter) { ask_debugger(SYS_WRITEC, &letter); }

void board_exit(int status) {
    for (;;) ask_debugger(SYS_EXIT_EXTENDED, (int[]){APPLICATION_EXIT, status});
}

void board_start_timer(uint32_t hertz) {
    SYST_RVR = CLOCK_HERTZ / hertz - 1;
    SYST_CSR = 7; /* on, with its interrupt, from the core's clock */
}

void board_wait_for_interrupt(void) { __asm__ volatile("wfi"); }

void reset(void) {
#ifdef __ARM_FP
    CPACR |= 0xF << 20;
    __asm__ volatile("dsb; isb" : : : "memory");
#endif
    start();
}

/* The core saves what a C function may change, so a handler is a plain function. */
static void on_fault(void) { board_exit(1); }

extern char stack_top[];
__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void), (*unused[11])(void), (*systick)(void);
} vectors = {stack_top, reset, on_fault, on_fault, .systick = on_tick};
