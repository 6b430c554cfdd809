/* Finds the counters of profiled.c as compiler-rt would: each record holds the distance to its own. */
#include "check.h"

struct record { unsigned long long name, hash; long counters; };
extern struct record __start___llvm_prf_data[];
int halve(int);

int main(void) {
  for (int x = 6; x != 1;) x = halve(x);
  unsigned long long *counters = (void *)((char *)__start___llvm_prf_data + __start___llvm_prf_data->counters);
  CHECK(counters[0] == 8 && counters[1] == 2);
  return 0;
}
