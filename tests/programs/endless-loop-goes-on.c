/* A loop that steps over its bound never ends. It writes to a volatile, so the compiler may not assume otherwise.
   Another thread ends the program once the counter is well past the bound.
   cflags: -O2 -fno-unroll-loops -fno-finite-loops
   needs: threads */
#include "check.h"

static volatile unsigned port;

static void *watch(void *nothing) {
  while (port < 1000) {}
  _exit(0);
}

NOINLINE void pulse(unsigned end) {
  for (unsigned i = 0; i != end; i += 2) port = i;
}

int main(void) {
  pthread_t watcher;
  pthread_create(&watcher, 0, watch, 0);
  pulse(OPAQUE(7));
  return 1;
}
