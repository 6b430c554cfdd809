// Code that a program writes runs once the cache is cleared, and the steady counter never goes back.
// needs: shared-libc
#include "check.h"

void *memalign(size_t, size_t);
int mprotect(void *, size_t, int);

NOINLINE __attribute__((aligned(16))) static int seven(void) { return 7; }

int main(void) {
  uintptr_t entry = (uintptr_t)OPAQUE(&seven);
  char *page = memalign(65536, 65536);
  CHECK(!mprotect(page, 65536, 7));
  memcpy(page, (void *)(entry & -2), 64);
  __builtin___clear_cache(page, page + 64);
  __builtin___clear_cache(page, page);
  CHECK(((int (*)(void))(page + (entry & 1)))() == 7);
  uint64_t before = __builtin_readsteadycounter();
  CHECK(__builtin_readsteadycounter() >= before);
  return failures();
}
