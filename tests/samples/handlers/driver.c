/* Has each handler interrupt code that holds a known value in every register. Model-written. */
enum { WORDS = 96 };
extern void (*const handlers[])(void);
extern volatile int ran;
/* Fills the registers from `seeds`, then lists them before and after the interrupt. */
void interrupt(void (*handler)(void), const unsigned long long *seeds, unsigned long long lists[2][WORDS]);

/* The exit status: 0, or 1 more than the place of a register that changed, or 100 + the handler that did not run. */
int main(void) {
  static unsigned long long seeds[WORDS], lists[2][WORDS];
  unsigned state = 1;
  for (int n = 0; handlers[n]; n++) {
    for (unsigned byte = 0; byte < sizeof seeds; byte++) {
      state ^= state << 13, state ^= state >> 17, state ^= state << 5;
      ((char *)seeds)[byte] = state;
    }
    interrupt(handlers[n], seeds, lists);
    if (ran != n + 1) return 100 + n;
    for (int word = 0; word < WORDS; word++)
      if (lists[0][word] != lists[1][word]) return 1 + word;
  }
  return 0;
}
