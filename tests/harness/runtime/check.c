/* Reports failed checks. GCC compiles this, so a fault in the compiler under test cannot hide itself. */
#include "check.h"

int outside_variable = 100;
_Thread_local int outside_thread_local = 200;
static int failed;

void print(int file, const char *text) { write(file, text, strlen(text)); }

void print_number(int file, uint64_t value, int base, int digits) {
  char text[24], *start = text + sizeof text;
  for (; value || digits > 0; value /= base, digits--) *--start = "0123456789abcdef"[value % base];
  write(file, start, text + sizeof text - start);
}

void check(int passed, int line) {
  if (passed) return;
  failed = 1;
  print(2, "the check on line "), print_number(2, line, 10, 1), print(2, " failed\n");
}

void expect(int number, uint64_t got, uint64_t wanted) {
  if (got == wanted) return;
  failed = 1;
  print(2, "check "), print_number(2, number, 10, 1);
  print(2, ": got 0x"), print_number(2, got, 16, 1);
  print(2, ", wanted 0x"), print_number(2, wanted, 16, 1), print(2, "\n");
}

int failures(void) { return failed; }
