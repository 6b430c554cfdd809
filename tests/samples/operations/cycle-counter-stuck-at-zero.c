// Where the target has a counter that user code may read, the builtin must read it.
// machines: riscv64 riscv32 powerpc powerpc64le aarch64
int main(void) {
  unsigned long long first = __builtin_readcyclecounter();
  for (volatile int i = 0; i < 3000000; i++)
    if (__builtin_readcyclecounter() != first) return 0;
  return 1;
}
