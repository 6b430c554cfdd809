/* Sets up memory as link.ld laid it out, for every board. */
#include <string.h>

#include "board.h"

extern char data_start[], data_end[], data_load[], bss_start[], bss_end[];
int main(void);

void start(void) {
    memcpy(data_start, data_load, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    board_exit(main());
}
