/* Threads contend on the lanes of one word, on counters of each width, and on a lock. No update may be lost. */
/* needs: threads */
#include "check.h"

enum { THREADS = 4, ROUNDS = 20000, ORDER = __ATOMIC_SEQ_CST };

static _Alignas(8) uint8_t own_byte[THREADS];
static _Alignas(8) uint16_t own_half[THREADS];
static _Alignas(8) struct { uint8_t added, toggled; int8_t lowest; uint8_t highest; uint16_t swapped; int16_t peak; } lanes;
static uint32_t word;
static _Alignas(8) uint64_t doubleword;
static uint8_t lock;
static int arrived, guarded;

static void *work(void *argument) {
  int id = (intptr_t)argument;
  __atomic_fetch_add(&arrived, 1, ORDER);
  while (__atomic_load_n(&arrived, __ATOMIC_ACQUIRE) < THREADS) {}
  for (int i = 0; i < ROUNDS; i++) {
    if (__atomic_fetch_add(&own_byte[id], 1, __ATOMIC_RELAXED) != (uint8_t)i) return "a byte changed under its owner";
    if (__atomic_exchange_n(&own_half[id], i + 1, __ATOMIC_RELAXED) != i) return "a halfword changed under its owner";
    __atomic_fetch_add(&lanes.added, 3, __ATOMIC_ACQ_REL);
    __atomic_fetch_xor(&lanes.toggled, 1 << id, __ATOMIC_RELEASE);
    __atomic_fetch_min(&lanes.lowest, (int8_t)(i % 100 - 60 - id), ORDER);
    __atomic_fetch_max(&lanes.highest, (uint8_t)(i % 200 + id), ORDER);
    __atomic_fetch_max(&lanes.peak, (int16_t)(i - 5000 + id), ORDER);
    uint16_t seen = __atomic_load_n(&lanes.swapped, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&lanes.swapped, &seen, seen + 1, 1, ORDER, __ATOMIC_RELAXED)) {}
    __atomic_fetch_sub(&word, 1, ORDER);
    uint64_t old = __atomic_fetch_add(&doubleword, 0x100000001, ORDER);
    if (old >> 32 != (uint32_t)old) return "a doubleword was torn";
    if (i % 64) continue;
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)) {}
    guarded++;
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
  }
  return 0;
}

int main(void) {
  pthread_t threads[THREADS];
  for (intptr_t id = 0; id < THREADS; id++) CHECK(pthread_create(&threads[id], 0, work, (void *)id) == 0);
  for (int id = 0; id < THREADS; id++) {
    void *complaint;
    pthread_join(threads[id], &complaint);
    if (complaint) print(2, complaint), print(2, "\n");
    CHECK(!complaint);
  }
  enum { TOTAL = THREADS * ROUNDS };
  CHECK(lanes.added == (uint8_t)(3 * TOTAL) && lanes.toggled == 0 && lanes.swapped == (uint16_t)TOTAL);
  CHECK(lanes.lowest == -63 && lanes.highest == 202 && lanes.peak == ROUNDS - 5000 + 2);
  CHECK(word == (uint32_t)-TOTAL && doubleword == TOTAL * 0x100000001ull);
  CHECK(guarded == THREADS * ((ROUNDS + 63) / 64));
  return failures();
}
