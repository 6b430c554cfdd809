/* Initialisers of every shape, and the addressing of variables: local, outside, weak, far into an array. */
#include "check.h"

struct padded { char c; long long wide; short s; double d; };
struct __attribute__((packed)) packed { char c; int i; short s; long long wide; };
struct bits { unsigned a : 3; int b : 7; unsigned long long c : 41; };
struct node { struct node *next; const char *name; int (*get)(void); };

signed char small = -5;
unsigned short half = 0xfedc;
long long wide = -0x123456789abcdefll;
float single = -1.5f;
double twice = 0x1.23456789abcdep-900;
struct padded padded[2] = {{1, 2, 3, 4.5}, {-1, -2, -3, -4.5}};
struct packed packed = {1, 0x02030405, 0x0607, 0x08090a0b0c0d0e0f};
struct bits bits = {5, -33, 0x1fedcba9876};
union { char c; int i; } either = {.c = 7};
char text[] = "quote \" slash \\ newline \n nul \0" "1 high \377 # ; // end";
const short table[] = {1, -2, 3, -4, 5};
int zeros[100000], sparse[300] = {[0] = 1, [150] = 2, [299] = 3};
_Alignas(256) char aligned[3] = {1};
_Alignas(4096) char aligned_zero[3];
__attribute__((common)) int common;
__attribute__((weak)) int weak = 11;
__attribute__((visibility("hidden"))) int hidden_one = 12;
__attribute__((visibility("protected"))) int protected_one = 13;
extern __attribute__((weak)) int missing_variable;
__attribute__((weak)) int missing_function(void);
__attribute__((section("numbers"), used)) static int first = 20, second = 22;
extern int __start_numbers[], __stop_numbers[];

static int seven(void) { return 7; }
__attribute__((section(".text.elsewhere"), aligned(64), noinline)) int eight(void) { return OPAQUE(8); }
struct node ring[2] = {{&ring[1], "first", seven}, {&ring[0], "second" + 3, eight}};
int *const pointers[] = {&zeros[99999], sparse + 150, &outside_variable, &missing_variable, 0};
uintptr_t as_integer = (uintptr_t)&sparse[1] + 2;

NOINLINE static int count(void) {
  static int calls = 40;
  return ++calls;
}

int main(void) {
  CHECK(small == -5 && half == 0xfedc && wide == -0x123456789abcdefll);
  CHECK(single == -1.5f && twice == 0x1.23456789abcdep-900);
  CHECK(padded[0].wide == 2 && padded[OPAQUE(1)].s == -3 && padded[1].d == -4.5);
  CHECK(packed.i == 0x02030405 && packed.s == 0x0607 && packed.wide == 0x08090a0b0c0d0e0f);
  CHECK(bits.a == 5 && bits.b == -33 && bits.c == 0x1fedcba9876 && either.c == 7);
  CHECK(text[6] == '"' && text[14] == '\\' && text[24] == '\n' && !text[30] && text[31] == '1');
  CHECK((unsigned char)text[38] == 255 && strlen(text + 31) == 19);
  CHECK(table[OPAQUE(3)] == -4 && sparse[149] + sparse[150] + sparse[299] == 5);
  CHECK((uintptr_t)OPAQUE(&aligned[0]) % 256 == 0 && (uintptr_t)OPAQUE(&aligned_zero[0]) % 4096 == 0);
  CHECK(common == 0 && weak == 11 && hidden_one == 12 && protected_one == 13);
  CHECK(!&missing_variable && !missing_function && !pointers[OPAQUE(3)]);
  CHECK(__stop_numbers - __start_numbers == 2 && __start_numbers[0] + __start_numbers[1] == 42);
  CHECK(ring[0].next->next == ring && ring[1].name[0] == 'o' && ring[0].get() + ring[1].get() == 15);
  CHECK((uintptr_t)OPAQUE(&eight) % 64 < 2); /* a Thumb function's address is odd */
  CHECK(as_integer == (uintptr_t)OPAQUE(&sparse[0]) + 6);
  CHECK(count() == 41 && count() == 42);

  /* Offsets on both sides of where a 12- or 16-bit low part changes sign. */
  zeros[511] = 1, zeros[512] = 2, zeros[8191] = 3, zeros[8192] = 4, zeros[99999] = 5, outside_variable += 6;
  int *volatile z = zeros;
  CHECK(z[511] == 1 && z[512] == 2 && z[8191] == 3 && z[8192] == 4 && *pointers[OPAQUE(0)] == 5);
  CHECK(*pointers[OPAQUE(2)] == 106 && OPAQUE(&failures)() == failures());
  packed.wide++, bits.b--, wide ^= 1ll << 40;
  CHECK(OPAQUE(&packed)->wide == 0x08090a0b0c0d0e10 && OPAQUE(&bits)->b == -34 && OPAQUE(&bits)->a == 5);
  CHECK(*OPAQUE(&wide) == (-0x123456789abcdefll ^ 1ll << 40));
  return failures();
}
