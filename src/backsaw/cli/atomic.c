/* The atomic routines that zig's runtime lacks on some targets. `backsaw cc` compiles them into the program. */
#include <stdbool.h>
#include <string.h>

#define ROUTINE(name) __asm__(name) __attribute__((weak))

void load(size_t, void *, void *, int) ROUTINE("__atomic_load");
void store(size_t, void *, void *, int) ROUTINE("__atomic_store");
void exchange(size_t, unsigned char *, unsigned char *, unsigned char *, int) ROUTINE("__atomic_exchange");
bool compare_exchange(size_t, void *, void *, void *, int, int) ROUTINE("__atomic_compare_exchange");
int compare_and_swap(int *, int, int) ROUTINE("__sync_val_compare_and_swap_4");
void synchronize(void) ROUTINE("__sync_synchronize");

static int held;

static void lock(void) {
    while (__atomic_exchange_n(&held, 1, __ATOMIC_SEQ_CST)) {}
}

static void unlock(void) { __atomic_store_n(&held, 0, __ATOMIC_SEQ_CST); }

void load(size_t size, void *object, void *result, int order) {
    lock();
    memcpy(result, object, size);
    unlock();
}

void store(size_t size, void *object, void *value, int order) {
    lock();
    memcpy(object, value, size);
    unlock();
}

void exchange(size_t size, unsigned char *object, unsigned char *value, unsigned char *result, int order) {
    lock();
    for (size_t i = 0; i < size; i++) { /* `value` and `result` may be one object */
        unsigned char old = object[i];
        object[i] = value[i];
        result[i] = old;
    }
    unlock();
}

bool compare_exchange(size_t size, void *object, void *expected, void *value, int success, int failure) {
    lock();
    bool equal = memcmp(object, expected, size) == 0;
    memcpy(equal ? object : expected, equal ? value : object, size);
    unlock();
    return equal;
}

int compare_and_swap(int *object, int expected, int value) {
    __atomic_compare_exchange_n(object, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
}

void synchronize(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
