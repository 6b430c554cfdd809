/* Calls and returns between the two states, on a core with no blx, no clz, and a pop that stays in its state. */
#include "check.h"

typedef int quad __attribute__((vector_size(16)));
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
volatile int three = 3;

#define BOTH(state) \
  __attribute__((target(#state), noinline)) int state##_leaf(int x) { return __builtin_clz(x) + (x == 0); } \
  __attribute__((target(#state), noinline)) int state##_calling(int (*f)(int), int x) { return f(x) * 2 + x; } \
  __attribute__((target(#state), noinline)) int state##_jumping(int (*f)(int), int x) { return f(x + 1); } \
  __attribute__((target(#state), noinline)) quad state##_wide(int (*f)(int)) { return (quad){1, 2, 3, f(three)}; } \
  __attribute__((target(#state), noinline)) int state##_variadic(int n, ...) { \
    __builtin_va_list list; \
    __builtin_va_start(list, n); \
    return arm_leaf(n) + __builtin_va_arg(list, long long) / three; \
  }
BOTH(arm)
BOTH(thumb)

static int compare(const void *a, const void *b) { return thumb_leaf(*(int *)a) - arm_leaf(*(int *)b); }

int main(void) {
  int (*volatile leaves[])(int) = {arm_leaf, thumb_leaf}, numbers[] = {1, 256, 16};
  for (int i = 0; i < 2; i++) {
    CHECK(arm_calling(leaves[i], three) == 63 && thumb_calling(leaves[i], three) == 63);
    CHECK(arm_jumping(leaves[i], three) == 29 && thumb_jumping(leaves[i], three) == 29);
    CHECK(arm_wide(leaves[i])[3] == 30 && thumb_wide(leaves[i])[3] == 30);
  }
  CHECK(arm_variadic(three, 9LL) == 33 && thumb_variadic(three, 9LL) == 33);
  qsort(numbers, 3, sizeof(int), compare);
  CHECK(numbers[0] == 256 && numbers[2] == 1);
  return failures();
}
