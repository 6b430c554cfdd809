/* Needs no C library, so a new target can run it as soon as it has integers, memory, calls and atomics. */
void write_line(const char *text, long size);

static char composite[10000];
static _Atomic unsigned short count;

static void print(unsigned long number) {
  char digits[24], *end = digits + sizeof digits, *first = end;
  *--first = '\n';
  do *--first = '0' + number % 10;
  while (number /= 10);
  write_line(first, end - first);
}

int main(void) {
  for (int candidate = 2; candidate < 10000; candidate++) {
    if (composite[candidate]) continue;
    count++;
    for (int multiple = 2 * candidate; multiple < 10000; multiple += candidate) composite[multiple] = 1;
  }
  print(count);
  return 0;
}
