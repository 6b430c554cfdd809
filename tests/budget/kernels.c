/* Small programs of different shapes, model-written. Each function but main has a line in the budgets. */
#include "check.h"

typedef unsigned char u8;
typedef unsigned u32;
typedef unsigned long long u64;

NOINLINE u32 checksum(const u8 *data, int length) {
  u32 crc = ~0u;
  for (int i = 0; i < length; i++) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

NOINLINE void sort(int *items, int count) {
  while (count > 1) {
    int pivot = items[count / 2], low = 0, high = count - 1;
    while (low <= high) {
      while (items[low] < pivot) low++;
      while (items[high] > pivot) high--;
      if (low <= high) {
        int swapped = items[low];
        items[low++] = items[high], items[high--] = swapped;
      }
    }
    sort(items, high + 1);
    items += low, count -= low;
  }
}

NOINLINE void multiply(int n, int *product, const short *a, const short *b) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++) {
      int sum = 0;
      for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
      product[row * n + column] = sum;
    }
}

enum { PUSH, ADD, SUBTRACT, DUPLICATE, SWAP, LOOP, STOP };
NOINLINE int interpret(const signed char *code) {
  int stack[16], *top = stack;
  for (;;) switch (*code++) {
    case PUSH: *++top = *code++; break;
    case ADD: top--, *top += top[1]; break;
    case SUBTRACT: top--, *top -= top[1]; break;
    case DUPLICATE: top++, *top = top[-1]; break;
    case SWAP: { int held = *top; *top = top[-1], top[-1] = held; break; }
    case LOOP: code += *top ? *code : 1; break;
    default: return top[-1];
    }
}

struct entry { struct entry *next; u32 key, count; };
static struct entry entries[64], *buckets[13];
static int used;
NOINLINE u32 tally(u32 key) {
  struct entry **link = &buckets[key % 13];
  while (*link && (*link)->key != key) link = &(*link)->next;
  if (!*link) (*link = &entries[used++])->key = key;
  return ++(*link)->count;
}

NOINLINE u64 mix(u64 state, int rounds) {
  while (rounds--) {
    state ^= state << 13, state ^= state >> 7;
    state = state * 0x2545F4914F6CDD1D + (state > 0x8000000000000000);
  }
  return state;
}

NOINLINE int overflows(const int *items, int count) {
  int sum = 0, times = 0;
  for (int i = 0; i < count; i++)
    if (__builtin_add_overflow(sum, items[i] * 4096, &sum)) sum = 0, times++;
  return times;
}

NOINLINE double filter(double *samples, int count) {
  double last = 0, peak = 0;
  for (int i = 0; i < count; i++) {
    samples[i] = last = last * 0.75 + samples[i] * 0.25;
    if (last > peak) peak = last;
  }
  return peak;
}

struct packet { u32 kind : 3, urgent : 1, length : 12, port : 16; };
NOINLINE int route(struct packet *packets, int count) {
  int total = 0;
  for (struct packet *p = packets; p < packets + count; p++) {
    if (p->kind == 5 && !p->urgent) p->port = p->length + 1;
    total += p->length > 100 ? 100 : p->length;
  }
  return total;
}

#define QUARTER(a, b, c, d) a += b, d ^= a, d = d << 16 | d >> 16, c += d, b ^= c, b = b << 12 | b >> 20
NOINLINE void scramble(u32 *s, int rounds) {
  u32 a = s[0], b = s[1], c = s[2], d = s[3], e = s[4], f = s[5], g = s[6], h = s[7];
  u32 i = s[8], j = s[9], k = s[10], l = s[11], m = s[12], n = s[13], o = s[14], p = s[15];
  while (rounds--) {
    QUARTER(a, e, i, m), QUARTER(b, f, j, n), QUARTER(c, g, k, o), QUARTER(d, h, l, p);
    QUARTER(a, f, k, p), QUARTER(b, g, l, m), QUARTER(c, h, i, n), QUARTER(d, e, j, o);
  }
  s[0] = a ^ e ^ i ^ m, s[1] = b ^ f ^ j ^ n, s[2] = c ^ g ^ k ^ o, s[3] = d ^ h ^ l ^ p;
}

NOINLINE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static u8 bytes[200];
static int numbers[200], product[100];
static short halves[100];
static double samples[200];
static struct packet packets[200];
static u32 state[16];
static const signed char program[] = {PUSH, 0, PUSH, 100, SWAP, PUSH, 3, ADD, SWAP, PUSH, 1, SUBTRACT, LOOP, -9, STOP};

int main(void) {
  u32 seed = OPAQUE(1), tallies = 0;
  for (int i = 0; i < 200; i++) {
    seed = seed * 1103515245 + 12345;
    bytes[i] = '1' + i % 9, numbers[i] = seed >> 14, halves[i / 2] = 2, samples[i] = 8, state[i % 16] = seed;
    packets[i] = (struct packet){i, i / 8, i, 0};
    tallies += tally(i % 50 * 7);
  }
  CHECK(checksum(bytes, OPAQUE(9)) == 0xCBF43926 && checksum(bytes, OPAQUE(200)) && tallies == 500);
  CHECK(overflows(numbers, OPAQUE(200)) > 10);
  sort(numbers, OPAQUE(200));
  multiply(OPAQUE(10), product, halves, halves);
  scramble(state, OPAQUE(20));
  CHECK(numbers[0] <= numbers[1] && numbers[99] <= numbers[100] && product[99] == 40 && state[0]);
  CHECK(interpret(OPAQUE(&program[0])) == 300 && mix(OPAQUE(1), OPAQUE(100)) && filter(samples, OPAQUE(200)) > 7.99);
  CHECK(route(packets, OPAQUE(200)) == 14950 && packets[5].port == 6 && fibonacci(OPAQUE(12)) == 144);
  return failures();
}
