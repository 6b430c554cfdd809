/* A loop that ends early must not trade its bound for an end address, which would wrap.
   cflags: -O2 */
#include "check.h"

NOINLINE int sum_to_zero(const int *numbers, size_t most) {
    int sum = 0;
    for (size_t i = 0; i != most && numbers[i]; i++) sum += numbers[i];
    return sum;
}

int main(void) {
    int numbers[] = {1, 2, 3, 0};
    CHECK(sum_to_zero(OPAQUE(&numbers[0]), OPAQUE(SIZE_MAX / 4 + 2)) == 6);
    return failures();
}
