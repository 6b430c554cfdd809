/* Prints the name of each case whose two builds write different bytes. See headers.py. */
#include "check.h"

typedef void Case(const void *, void *);
extern Case *const ours[], *const theirs[];
extern const char *const names[];
static _Alignas(32) unsigned char in[4][3][256], out[2][256]; /* for each argument: integers, floats, doubles */

int main(void) {
  uint32_t state = 1;
  for (int round = 0; round < 12; round++) {
    for (int at = 0; at < 4 * 256; at++) {
      state = state * 1664525 + 1013904223;
      int small = (state >> 20) % 40 - 12;
      unsigned char(*row)[256] = in[at / 256];
      row[0][at % 256] = round % 4 == 0 ? small : round % 4 > 1 ? state >> 24 : at % 8 ? 0 : small & 31;
      ((float *)row[1])[at % 64] = ((double *)row[2])[at % 32] = small / 4.0 + 0.125 * (round % 2);
    }
    for (int i = 0; names[i]; i++) {
      memset(out, 0, sizeof out);
      ours[i](in, out[0]), theirs[i](in, out[1]);
      if (memcmp(out[0], out[1], 256)) print(1, names[i]), print(1, "\n");
    }
  }
  return 0;
}
