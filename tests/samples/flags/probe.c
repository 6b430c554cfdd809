/* A little of everything that a code-generation flag could change. It is compiled, never run. */
typedef __SIZE_TYPE__ size_t;
struct pair { int low, high; };
struct __attribute__((packed)) odd { char tag; int value; };
enum colour { RED, GREEN };

extern int outside;
extern void use(void *);
extern int step(int);
extern double sqrt(double);
int zeroed[4], set_to_zero = 0, counted = 7;
static int hidden;
const int fixed[3] = {1, 2, 3};
const char *const name = "probe";
__thread int own;
extern __thread int foreign;

__attribute__((constructor)) static void start(void) { hidden = step(0); }
int globals(int i) { return zeroed[i] + counted + fixed[i] + outside + hidden++ + own + foreign; }
int leaf(int a, int b, enum colour c) { return a / b + (a > b ? a * c : b << 3) + __builtin_popcount(a) + 0x12345678; }
int rest(int a, int b) { return a % b; }
int scratch(int x) { volatile int kept = x; return kept; }
double real(double a, double b, float c) { return a * b + c / 3 + sqrt(a) + __builtin_fabs(b) + (long)a; }
long double wide(long double a, long long b) { return a * b; }
struct pair swap(struct pair p) { return (struct pair){p.high, p.low}; }
int packed(struct odd *p) { return p->value; }
int tail(int x) { return step(x + 1); }
int indirect(int (*f)(int), int x) { return f(x) + globals(x); }
void stop(int x) { if (x) __builtin_trap(); }
short update(short *p, int *q) { __atomic_store_n(q, 1, 5); return __atomic_fetch_add(p, 1, 5); }
void small(void) { char buffer[16]; use(buffer); }
void large(void) { char buffer[20000]; use(buffer); }
void sized(size_t n) { char buffer[n]; use(buffer); }
void copy(struct pair *to, struct pair *from) { __builtin_memcpy(to, from, 48); }

int loop(const int *p, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += p[i] * step(sum);
  return sum;
}

int choose(int x) {
  switch (x) {
  case 0: return step(3);
  case 1: return step(5) + 1;
  case 2: use(0); return 2;
  case 3: return outside;
  case 4: return step(9) * 3;
  case 5: counted++;
  }
  return 0;
}

int pressure(volatile int *p) {
  int a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7], i = p[8], j = p[9], k = p[10];
  use(0);
  return p[a] + p[b] + p[c] + p[d] + p[e] + p[f] + p[g] + p[h] + p[i] + p[j] + p[k];
}

#define EIGHT(do, n) do(n##0) do(n##1) do(n##2) do(n##3) do(n##4) do(n##5) do(n##6) do(n##7)
#define ALL(do) EIGHT(do, 1) EIGHT(do, 2) EIGHT(do, 3) EIGHT(do, 4)
#define READ(n) int v##n = *p;
#define WRITE(n) *p = v##n;
void every_register(volatile int *p) { ALL(READ) ALL(WRITE) }

int variadic(int n, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, n);
  return __builtin_va_arg(list, int) + __builtin_va_arg(list, double);
}
