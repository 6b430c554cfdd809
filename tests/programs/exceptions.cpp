// Self-checking C++ exception test; needs no headers. Exit 0 when right.
// With an argument N, runs only case N. Cases from 100 up run only when named.
// needs: c++
extern "C" { int printf(const char *, ...); int atoi(const char *); void _exit(int); }
namespace std { typedef void (*terminate_handler)(); terminate_handler set_terminate(terminate_handler) noexcept; }
#define NI __attribute__((noinline))
#define CHECK(c) ((c) ? (void)0 : (void)(failures++, printf("FAIL line %d\n", __LINE__)))
static int failures, live;
static unsigned trace;
volatile int one = 1;
volatile double half = 0.5;
struct Guard { int id; Guard(int i) : id(i) { live++; } ~Guard() { live--; trace = trace * 10 + id; } };
struct Base { int b = 1; virtual ~Base() {} virtual int kind() const { return 1; } };
struct Other { int o = 77; virtual ~Other() {} };
struct Derived : Base, Other { int kind() const override { return 2; } };
struct Counted { int v; Counted(int x) : v(x) { live++; } Counted(const Counted &c) : v(c.v) { live++; } ~Counted() { live--; } };

NI void raise(int k) {
  switch (k * one) {
  case 1: throw 42;
  case 2: throw 2.5;
  case 3: throw Derived();
  case 4: throw "text";
  case 5: throw Counted(9);
  case 6: throw 1LL << 40;
  }
}
// Overwrites callee-saved registers and then throws, so no epilogue puts them back.
NI void trash_and_throw() {
#if defined(__arm__) && (!defined(__thumb__) || defined(__thumb2__))
  asm volatile("mov r4,#0; mov r5,#0; mov r6,#0; mov r8,#0; mov r9,#0; mov r10,#0" ::: "r4", "r5", "r6", "r8", "r9", "r10");
#elif defined(__arm__)
  asm volatile("movs r4,#0; movs r5,#0; movs r6,#0; mov r8,r4; mov r9,r4; mov r10,r4" ::: "r4", "r5", "r6", "r8", "r9", "r10", "cc");
#endif
#if defined(__arm__) && defined(__ARM_FP)
  asm volatile(".irp n,8,9,10,11,12,13,14,15\n vmov d\\n,%0,%0\n.endr" ::"r"(0) : "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
#endif
  if (one) throw 42;
}
NI void use(void *p) { asm volatile("" ::"r"(p) : "memory"); }

NI int classify(int k) {
  try { raise(k); }
  catch (int i) { return i; }
  catch (double d) { return int(d * 2); }
  catch (Other &o) { return o.o; }
  catch (const char *s) { return s[1]; }
  catch (Counted c) { return c.v; }
  catch (...) { return -1; }
  return 0;
}
NI void by_type() {
  static const int want[] = {0, 42, 5, 77, 'e', 9, -1};
  for (int k = 0; k < 7; k++) CHECK(classify(k) == want[k]);
}
NI void descend(int n) { Guard g(n); if (n == 4) raise(3); else descend(n + 1); trace = 0; }
NI void wrong_handler() { Guard g(9); try { descend(1); } catch (int) { CHECK(false); } }
NI void destructors() {
  try { wrong_handler(); CHECK(false); } catch (Base &b) { CHECK(b.kind() == 2); }
  CHECK(trace == 43219);
}
NI void pass_on() { Guard g(1); try { raise(5); } catch (Counted &c) { Guard h(2); c.v++; throw; } }
NI void rethrow() {
  try {
    try { pass_on(); } catch (Counted &c) {
      CHECK(c.v == 10);
      try { raise(1); } catch (int) { trace = trace * 10 + 3; }
      raise(2);
    }
    CHECK(false);
  } catch (double) { CHECK(trace == 213); }
}
struct Catcher { ~Catcher() { try { raise(2); } catch (double) { trace += 5; } } };
NI void catch_while_unwinding() { try { Catcher c; raise(1); } catch (int i) { trace += i; } CHECK(trace == 47); }
NI void after_try() { try { raise(0); } catch (...) { CHECK(false); } raise(1); } // call site -1
NI void outside_try() { try { after_try(); CHECK(false); } catch (int) {} }
NI void loop_values() {
  int sum = 0; long long wide = 0; double d = 0;
  for (int i = 0; i < 1000 * one; i++)
    try { sum += i; d += half; raise(i % 3); wide += 1LL << 32; }
    catch (int) { sum++; } catch (double) { d += 1; }
  CHECK(sum == 499833); CHECK(d == 833); CHECK(wide == 334LL << 32);
}
NI void swallow() { try { trash_and_throw(); } catch (int) {} }
NI void callee_saved_int() {
  int a = one, b = one * 3, c = one * 5, d = one * 7, e = one * 9, f = one * 11, g = one * 13, h = one * 15;
  swallow();
  CHECK(a == 1 && b == 3 && c == 5 && d == 7 && e == 9 && f == 11 && g == 13 && h == 15);
}
NI void callee_saved_fp() {
  double a = half, b = half * 3, c = half * 5, d = half * 7, e = half * 9, f = half * 11, g = half * 13, h = half * 15;
  swallow();
  CHECK(a == .5 && b == 1.5 && c == 2.5 && d == 3.5 && e == 4.5 && f == 5.5 && g == 6.5 && h == 7.5);
}
NI int arguments(int a, double x, int c, int d, int e, long long f, int g) {
  try { trash_and_throw(); } catch (int i) { return i + a + int(x) + c + d + e + int(f >> 32) + g; }
  return 0;
}
NI int variadic(int n, ...) {
  __builtin_va_list ap; __builtin_va_start(ap, n);
  int s = 0;
  while (n--) try { trash_and_throw(); } catch (int) { s += __builtin_va_arg(ap, int); }
  __builtin_va_end(ap);
  return s;
}
NI void stack_arguments() { CHECK(arguments(one, 2 * one, 3, 4, 5, 6LL << 32, 7) == 70); CHECK(variadic(6, 1, 2, 3, 4, 5, 6) == 21); }
struct Member { Guard g; Member() : g(++trace) { if (live == 3) raise(1); } };
NI void partial_construction() { try { use(new Member[5]); CHECK(false); } catch (int) {} }
NI int flaky() { if (trace++ == 0) raise(1); return 8; }
NI int local_static() { static int v = flaky(); return v; }
NI void static_guard() { try { local_static(); CHECK(false); } catch (int) {} CHECK(local_static() == 8); }
template <int N> __attribute__((always_inline)) inline void sites(int k, int &hit) {
  if constexpr (N > 0) { try { raise(k == N); } catch (int) { hit += N; } sites<N - 1>(k, hit); }
}
NI int pick(int k) { int hit = 0; sites<140>(k, hit); return hit; } // two-byte ULEB128 indices
NI void many_sites() { for (int k = 0; k <= 140; k++) CHECK(pick(k) == k); }
NI void big_frame() {
  char buf[70000]; buf[0] = 3; buf[69999] = 4; use(buf);
  try { trash_and_throw(); } catch (int) { CHECK(buf[0] + buf[69999] == 7); }
}
NI void dynamic_alloca() {
  int x = one;
  char *p = (char *)__builtin_alloca(100 * one); p[99] = 6; use(p);
  try { trash_and_throw(); } catch (int i) { CHECK(p[99] + x + i == 49); }
}
NI void over_aligned() {
  alignas(64) int a[4] = {one, 2}; use(a);
  try { trash_and_throw(); } catch (int i) { CHECK(a[0] + a[1] + i == 45); }
}
NI void aligned_and_alloca() {
  alignas(64) int a[4] = {one, 2}; use(a);
  char *p = (char *)__builtin_alloca(100 * one); p[99] = 6; use(p);
  try { trash_and_throw(); } catch (int i) { CHECK(a[0] + p[99] + i == 49); }
}
NI void promise() noexcept { raise(1); }
NI void terminates() { std::set_terminate([] { _exit(0); }); try { promise(); } catch (...) {} CHECK(false); }
NI void uncaught() { std::set_terminate([] { _exit(0); }); raise(1); CHECK(false); }

int main(int argc, char **argv) {
  static void (*const cases[])() = {by_type, destructors, rethrow, catch_while_unwinding, outside_try,
      loop_values, callee_saved_int, callee_saved_fp, stack_arguments, partial_construction, static_guard,
      many_sites, big_frame, dynamic_alloca, over_aligned, aligned_and_alloca};
  int only = argc > 1 ? atoi(argv[1]) : -1;
  if (only == 100) terminates();
  if (only == 101) uncaught();
  for (int i = 0; i < int(sizeof cases / sizeof *cases); i++)
    if (only < 0 || only == i) { trace = 0; cases[i](); CHECK(live == 0); }
  return failures != 0;
}
