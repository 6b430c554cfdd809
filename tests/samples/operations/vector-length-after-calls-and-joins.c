// Vector code works after a call, a call that only the back end makes, a system call, or a join with a path that used
// another lane width and count (RISC-V: vl and vtype are not preserved, and even a register copy needs a valid vtype).
// cflags: -fno-math-errno
// needs: shared-libc
int getppid(void);
typedef unsigned words __attribute__((vector_size(32)));
typedef unsigned char bytes __attribute__((vector_size(2)));
static volatile bytes small;
static volatile double real = 9;
static volatile words in = {1, 2, 3, 4, 5, 6, 7, 8}, out;
static void other_shape(void) {
  small += 1;
#ifdef __riscv_vector // leaves vtype illegal, as a system call may
  __asm__ volatile("li t0, -1\n\tvsetvl t0, zero, t0" ::: "t0", "vl", "vtype", "memory");
#endif
}
static void (*volatile call)(void) = other_shape;
static words second(words a, words b) { call(); return b; }
static words (*volatile to_second)(words, words) = second;
__attribute__((noinline)) void walk(unsigned script) {
  words sum = in, previous = sum;
  for (; script; script /= 8) {
    words before = sum;
    switch (script % 8) {
    case 1: call(); break;
    case 2: small += 3; break;
    case 3: real = __builtin_fmod(real, 5); break;
    case 4: getppid(); break;
    case 5: previous = to_second(sum, previous); break;
    }
    sum += previous, previous = before;
  }
  out = sum;
}
static volatile unsigned script = 0625142361; // nine steps: the multiplier is a Fibonacci number
int main(void) {
  walk(script);
  for (int i = 0; i < 8; i++)
    if (out[i] != 89 * (i + 1)) return 1;
  return small[0] != 9 || small[1] != 9 || real != 4 ? 2 : 0;
}
