// Small functions that throw, clean up and catch, called where an inliner must join their landing pads to the caller's.
// needs: c++
static volatile int limit = 2;
static int cleaned;

struct Cleaner {
  int mark;
  ~Cleaner() { cleaned = cleaned * 10 + mark; }
};

__attribute__((noinline)) static int checked(int x) {
  if (x > limit) throw x;
  if (x < 0) throw 'c';
  return x;
}
static int twice(int x) { return checked(x) + checked(x + 1); }
static int never(int x) { throw x + 40; }
static int quiet(int x) { return x + 1; }
static int cleaning(int x) {
  Cleaner cleaner{1};
  return twice(x);
}
static int swallowing(int x) {
  try { return checked(x); } catch (...) { return checked(x - 2) + 100; }
}
static int choosy(int x) {
  try { return checked(x); } catch (char) { return 200; }
}

template <int (*F)(int)> __attribute__((noinline)) int catching(int x) {
  int stage = 1;
  try {
    Cleaner cleaner{2};
    stage = 2;
    x = F(x);
    stage = 3;
    return x + F(0);
  } catch (int thrown) {
    return -thrown * 10 - stage;
  }
}

__attribute__((noinline)) static int passing(int x) {
  Cleaner cleaner{3};
  return x;
}
__attribute__((noinline)) static int unguarded(int x) {
  int y = cleaning(x);
  Cleaner cleaner{4};
  return passing(y);
}

int main() {
  if (catching<twice>(1) != 4 || catching<twice>(2) != -32 || catching<twice>(5) != -52) return 1;
  if (catching<never>(1) != -412 || catching<quiet>(1) != 3) return 2;
  if (catching<swallowing>(3) != 101 || catching<swallowing>(7) != -52) return 3;
  if (catching<choosy>(-1) != 200 || catching<choosy>(3) != -32) return 4;
  cleaned = 0;
  if (catching<cleaning>(2) != -32 || cleaned != 12) return 5;
  cleaned = 0;
  if (catching<unguarded>(2) != -32 || cleaned != 12 || unguarded(0) != 1 || cleaned != 12134) return 6;
}
