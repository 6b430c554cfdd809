/* Calls two builds of the same functions with the same arguments and memory. */
#include "check.h"

typedef unsigned (*function)(unsigned, unsigned, unsigned, unsigned *);
extern function ours[], theirs[];

static unsigned draw(void) {
  static const unsigned edges[] = {0, 1, 7, 255, 256, 0xFFFF, 0x7FFFFFFF, 0x80000000, -1u, -256u};
  static unsigned state = 1;
  state = state * 1664525 + 1013904223;
  return state >> 30 ? state ^ state >> 13 : edges[(state >> 8) % 10];
}

int main(void) {
  for (int number = 0; ours[number]; number++)
    for (int round = 0; round < 60; round++) {
      unsigned a = draw(), b = round % 5 ? draw() : a, c = draw(), first[64], second[64], differences;
      for (int i = 0; i < 64; i++) first[i] = second[i] = draw();
      differences = ours[number](a, b, c, first + 32) ^ theirs[number](a, b, c, second + 32);
      for (int i = 0; i < 64; i++) differences |= first[i] ^ second[i];
      expect(number, differences, 0);
      if (differences) break;
    }
  return failures();
}
