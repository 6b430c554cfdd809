/* Runs the rows that table.py wrote to the file argv[1]. After a crash, the last line of output names the case. */
#include "check.h"

extern void (*const cases[])(void *);
static _Alignas(64) unsigned char buffer[1 << 16], wanted[1 << 16];
static char title[1024];

static unsigned word(const unsigned char *p) { return p[0] | p[1] << 8 | p[2] << 16 | (unsigned)p[3] << 24; }

static void show(const char *label, const unsigned char *bytes, unsigned from, unsigned size) {
  print(2, label), print_number(2, from, 10, 1), print(2, ":");
  for (unsigned i = from; i < size && i < from + 24; i++) print(2, " "), print_number(2, bytes[i], 16, 2);
  print(2, "\n");
}

int main(int argc, char **argv) {
  int file = open(argv[1], 0);
  unsigned char header[12];
  unsigned rows = 0, announced = -1, reported = -1;
  for (; read(file, header, sizeof header) == sizeof header; rows++) {
    unsigned index = word(header), length = word(header + 4), size = word(header + 8), at = 0;
    read(file, title, length), read(file, buffer, size), read(file, wanted, size);
    title[length] = '\n';
    if (index != announced) write(1, title, length + 1), announced = index;
    cases[index](buffer);
    while (at < size && buffer[at] == wanted[at]) at++;
    if (at == size || index == reported) continue;
    reported = index;
    write(2, title, length + 1);
    show("  got    at byte ", buffer, at & ~7, size), show("  wanted at byte ", wanted, at & ~7, size);
  }
  print_number(1, rows, 10, 1), print(1, " rows\n");
  return reported != -1;
}
