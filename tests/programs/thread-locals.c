/* Every thread-local model gives each thread its own initialised copy, and arguments survive the look-up. */
/* needs: threads */
/* cflags: -fPIC */
#include "check.h"

#define MODEL(name) _Thread_local __attribute__((tls_model(name)))
_Thread_local int general = 1;
static MODEL("local-dynamic") short local = 2, other_local;
MODEL("initial-exec") long long initial = 3ll << 40;
static MODEL("local-exec") volatile char far[5000] = {[4999] = 4};
_Thread_local _Alignas(64) double zero;

NOINLINE int update(int a, int b, double c) {
  general += a, local += b, other_local -= b, initial += a, far[4999] += b, zero += c, outside_thread_local += a;
  return a * 10 + b + (int)c;
}

static void *work(void *main_general) {
  CHECK(&general != main_general && (uintptr_t)OPAQUE(&zero) % 64 == 0);
  CHECK(general == 1 && local == 2 && !other_local && initial == 3ll << 40 && far[4999] == 4 && zero == 0);
  CHECK(outside_thread_local == 200 && update(OPAQUE(5), 6, 7) == 63);
  CHECK(general == 6 && local == 8 && other_local == -6 && initial == (3ll << 40) + 5 && far[4999] == 10 && zero == 7);
  CHECK(outside_thread_local == 205);
  return 0;
}

int main(void) {
  work(0);
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, work, &general) == 0);
    pthread_join(thread, 0);
  }
  CHECK(general == 6 && local == 8 && far[OPAQUE(4999)] == 10 && outside_thread_local == 205);
  return failures();
}
