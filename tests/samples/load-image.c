// Without arguments, prints the addresses in `imports`. With FILE BASE SIZE SEALED FRAMES MAIN POINTER...,
// maps an image as the JIT does, and calls through each pointer in turn; -1 stands for `main`.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

extern void *imports[], *imports_end[];
void register_frame(void *) __asm__("__register_frame");

int main(int count, char **words) {
  if (count == 1) {
    for (void **entry = imports; entry < imports_end; entry++) printf("%lu\n", (unsigned long)*entry);
    return 0;
  }
  char *base = (char *)atol(words[2]);
  long size = atol(words[3]), sealed = atol(words[4]), frames = atol(words[5]);
  if (mmap(base, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != base) return 100;
  fread(base, 1, size, fopen(words[1], "rb"));
  __builtin___clear_cache(base, base + sealed);
  if (mprotect(base, sealed, PROT_READ | PROT_EXEC)) return 101;
  if (frames >= 0) register_frame(base + frames);
  int status = 102;
  for (int i = 7; i < count; i++) {
    if (atol(words[i]) < 0) status = ((int (*)(int, char **))(base + atol(words[6])))(1, words);
    else (*(void (**)(void))(base + atol(words[i])))();
  }
  return status;
}
