/* What the program needs of a board, and a board of the program. */
#include <stdint.h>

void board_start_timer(uint32_t hertz); /* from then on, an interrupt calls on_tick */
void board_wait_for_interrupt(void);
void board_put(char letter);
_Noreturn void board_exit(int status);

_Noreturn void start(void); /* prepares memory and calls main; it needs only a stack */
void on_tick(void);
