// The unwinder gives a handler back its v20 to v31. Compiled once by each of two compilers.
typedef int Words __attribute__((vector_size(16)));
#define KEPT(f) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)
#define SPOIL(n) __asm__ volatile("vspltisb " #n ", -1" ::: "v" #n);
#define MAKE(n) Words v##n = {n, 1, 2, 3}; __asm__ volatile("" : "+v"(v##n));
#define TEST(n) wrong += v##n[0] != n || v##n[3] != 3;

void spoils_and_throws();

#ifdef THROWER
void spoils_and_throws() {
  KEPT(SPOIL)
  throw 1;
}
#else
int main() {
  int wrong = 0;
  KEPT(MAKE)
  try {
    spoils_and_throws();
    wrong++;
  } catch (int) {
  }
  KEPT(TEST)
  return wrong;
}
#endif
