/* Linked as a shared library, so its thread-local variables are found at run time. */
#include "check.h"

_Thread_local int exported = 1;
static _Thread_local int own[2] = {2, 3};
static _Thread_local int early __attribute__((tls_model("initial-exec"))) = 4;

NOINLINE static void *work(void *step) {
  exported += (long)step, own[1] += (long)step, early += (long)step, outside_thread_local += (long)step;
  return (void *)(long)(exported + own[OPAQUE(0)] + own[1] + early + outside_thread_local);
}

int main(void) {
  pthread_t thread;
  void *result;
  CHECK(work((void *)10) == (void *)250);
  pthread_create(&thread, 0, work, (void *)1);
  pthread_join(thread, &result);
  CHECK(result == (void *)214 && work(0) == (void *)250);
  return failures();
}
