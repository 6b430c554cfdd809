/* Drives the functions that test_by_value.py writes. Each source lies between guard bytes: once against memory that
   may not be read (where there is mprotect), and once at an address with no more alignment than was promised. */
#include "check.h"

struct sample { void (*give)(unsigned char *source); uint32_t size, alignment, leading; };
extern const struct sample samples[];
extern const uint32_t sample_count;
__attribute__((weak)) int mprotect(void *, size_t, int);

enum { PAGE = 1 << 16, ROOM = 2 * PAGE, GUARD = 32, FILLER = 0xee, TRAILING = 0x5a6b7c8d };
static unsigned char memory[ROOM + 2 * PAGE];
static const struct sample *current;
static unsigned inspected;

static unsigned char byte_at(uint32_t index) { return index * 7 + index / 251 + current->size; }

static int is_whole(const unsigned char *bytes) {
  for (uint32_t i = 0; i < current->size; i++)
    if (bytes[i] != byte_at(i)) return 0;
  return 1;
}

void set_guard(unsigned char *guard) { memset(guard, FILLER, GUARD); }

void check_guard(const unsigned char *guard) {
  for (int i = 0; i < GUARD; i++) CHECK(guard[i] == FILLER);
}

/* `leading` has a hexadecimal digit for each argument before the copy; they are 1, 2, 3 and so on. */
void inspect(unsigned char *copy, uint32_t leading, uint32_t trailing) {
  CHECK(leading == 0x12345678ull >> 4 * (8 - current->leading) && trailing == TRAILING);
  CHECK((uintptr_t)copy % (current->alignment < 8 ? current->alignment : 8) == 0 && is_whole(copy));
  memset(copy, 0, current->size);
  inspected++;
}

static void give_from(unsigned char *source, unsigned char *end) {
  memset(source - GUARD, FILLER, end - source + GUARD);
  for (uint32_t i = 0; i < current->size; i++) source[i] = byte_at(i);
  current->give(source);
  CHECK(is_whole(source));
  check_guard(source - GUARD);
  for (unsigned char *after = source + current->size; after < end; after++) CHECK(*after == FILLER);
}

int main(void) {
  unsigned char *end = (unsigned char *)((uintptr_t)memory + ROOM + PAGE & -PAGE);
  if (mprotect) CHECK(mprotect(end, PAGE, 0) == 0);
  for (current = samples; current < samples + sample_count && !failures(); current++) {
    print(1, "@give"), print_number(1, current - samples, 10, 1), print(1, "\n");
    uintptr_t last = (uintptr_t)end - current->size & -(uintptr_t)current->alignment;
    give_from((unsigned char *)last, end);
    give_from((unsigned char *)(last - 2 * GUARD | current->alignment), end);
  }
  CHECK(failures() || inspected == 2 * sample_count);
  return failures();
}
