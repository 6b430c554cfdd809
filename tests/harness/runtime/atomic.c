/* libatomic's interface behind one lock, for machines without glibc. */
#include "check.h"

#if defined __riscv && !defined __riscv_atomic
#define LOCKED(work) work /* such a machine runs no threads */
#else
static int lock;
#define LOCKED(work)                                           \
  while (__atomic_exchange_n(&lock, 1, __ATOMIC_SEQ_CST)) {}   \
  work;                                                        \
  __atomic_exchange_n(&lock, 0, __ATOMIC_SEQ_CST)
#endif

/* The real names are built into GCC, so each routine gets its own through an assembler label. */
#define ROUTINE(result, name, ...) result name(__VA_ARGS__) __asm__("__atomic_" #name); result name(__VA_ARGS__)

ROUTINE(void, load, size_t size, void *cell, void *old) { LOCKED(memcpy(old, cell, size)); }
ROUTINE(void, store, size_t size, void *cell, void *new) { LOCKED(memcpy(cell, new, size)); }

ROUTINE(void, exchange, size_t size, char *cell, char *new, char *old) {
  LOCKED(while (size--) { char byte = cell[size]; cell[size] = new[size]; old[size] = byte; });
}

ROUTINE(_Bool, compare_exchange, size_t size, void *cell, void *expected, void *new) {
  _Bool same;
  LOCKED((same = !memcmp(cell, expected, size)) ? memcpy(cell, new, size) : memcpy(expected, cell, size));
  return same;
}

#define UPDATE(name, T, result) ROUTINE(T, name, T *cell, T x) { T old; LOCKED((old = *cell, *cell = result)); return old; }
#define SIZE(n, T)                                                                                                     \
  ROUTINE(T, load_##n, T *cell) { T old; LOCKED(old = *cell); return old; }                                            \
  ROUTINE(_Bool, compare_exchange_##n, T *cell, T *expected, T new) { return compare_exchange(n, cell, expected, &new); } \
  UPDATE(store_##n, T, x) UPDATE(exchange_##n, T, x) UPDATE(fetch_add_##n, T, old + x) UPDATE(fetch_sub_##n, T, old - x) \
  UPDATE(fetch_and_##n, T, old & x) UPDATE(fetch_or_##n, T, old | x) UPDATE(fetch_xor_##n, T, old ^ x)                 \
  UPDATE(fetch_nand_##n, T, ~(old & x))

SIZE(1, uint8_t)
SIZE(2, uint16_t)
SIZE(4, uint32_t)
SIZE(8, uint64_t)
#ifdef __SIZEOF_INT128__
SIZE(16, unsigned __int128)
#endif
