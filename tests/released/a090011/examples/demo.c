/* Four threads update the four bytes of one word. RISC-V has no byte-sized atomics, so Backsaw turns each update
   into work on a masked lane of the word. `make demo` compiles this file, shows one such loop and runs it. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 100003 };

static _Alignas(4) struct {
  uint8_t count;
  int8_t lowest;
  uint8_t highest, finished;
} shared;

__attribute__((noinline)) void record_lowest(int8_t *lowest, int8_t value) {
  __atomic_fetch_min(lowest, value, __ATOMIC_RELAXED);
}

static void *work(void *argument) {
  int id = (intptr_t)argument;
  for (int round = 0; round < ROUNDS; round++) {
    __atomic_fetch_add(&shared.count, 1, __ATOMIC_RELAXED);
    record_lowest(&shared.lowest, round % 100 - 60 - id);
    __atomic_fetch_max(&shared.highest, round % 200 + id, __ATOMIC_RELAXED);
  }
  __atomic_fetch_or(&shared.finished, 1 << id, __ATOMIC_RELEASE);
  return NULL;
}

static int report(const char *name, int got, int wanted) {
  printf("%-8s %4d  %s\n", name, got, got == wanted ? "right" : "WRONG");
  return got != wanted;
}

int main(void) {
  pthread_t threads[THREADS];
  for (intptr_t id = 0; id < THREADS; id++) pthread_create(&threads[id], NULL, work, (void *)id);
  for (int id = 0; id < THREADS; id++) pthread_join(threads[id], NULL);
  int wrong = report("count", shared.count, THREADS * ROUNDS % 256);
  wrong |= report("lowest", shared.lowest, -60 - (THREADS - 1));
  wrong |= report("highest", shared.highest, 199 + (THREADS - 1));
  return wrong | report("finished", shared.finished, (1 << THREADS) - 1);
}
