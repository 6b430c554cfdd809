/* Compiled with -fprofile-instr-generate, and run by profile-reader.c. */
__attribute__((noinline)) int halve(int x) {
  if (x & 1) return 3 * x + 1;
  return x / 2;
}
