/* Writing past a buffer must end in the failure routine, and staying within it must not.
   needs: shared-libc
   cflags: -fstack-protector-strong */
#include "check.h"

static int overflowing;

void __stack_chk_fail(void) { _exit(!overflowing || failures()); }

NOINLINE int fill(size_t count) {
    char buffer[16];
    memset(OPAQUE(&buffer[0]), 7, count);
    return strlen(OPAQUE(&"tail"[0]));
}

int main(void) {
    CHECK(fill(16) == 4);
    overflowing = 1;
    fill(24);
    return 2;
}
