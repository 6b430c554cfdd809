/* What comparing with GCC one call at a time cannot show: accesses, kept registers, and inline assembly. */
#include <altivec.h>
#include "check.h"

typedef __vector unsigned char Bytes;
typedef __vector unsigned Words;
#define FROM(n) ((Words){n, n + 1, n + 2, n + 3})
#define IS_FROM(v, n) vec_all_eq(v, FROM(n))

static _Alignas(16) unsigned char bytes[64];
static _Alignas(16) unsigned words[16];

static NOINLINE void accesses(int at) {
  for (int i = 0; i < 64; i++) bytes[i] = i, words[i / 4] = 100 + i / 4;
  Bytes joined = vec_perm(vec_ld(at, bytes), vec_ld(at + 15, bytes), vec_lvsl(at, bytes));
  for (int i = 0; i < 16; i++) CHECK(joined[i] == at + i);
  CHECK(vec_lde(at & 12, words)[at / 4] == 100 + at / 4 && vec_lde(at, bytes)[at] == at);
  vec_ste(FROM(7), 16 + at, words);
  for (int i = 0; i < 16; i++) CHECK(words[i] == (i == 4 + at / 4 ? 7 + at / 4 : 100 + i));
  vec_dst(bytes, 0, 1);
  vec_st(joined, 32 + at, bytes);
  CHECK(bytes[31] == 31 && bytes[32] == at && bytes[47] == at + 15 && bytes[48] == 48);
#ifdef __VSX__
  CHECK(vec_xl(at, bytes)[3] == at + 3 && vec_xl_be(0, words)[0] == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 100 : 103));
#endif
#ifdef __POWER9_VECTOR__
  Bytes some = vec_xl_len(bytes + 1, at);
  for (int i = 0; i < 16; i++) CHECK(some[i] == (i < at ? i + 1 : 0));
  vec_xst_len(vec_splat_u8(-1), bytes + 1, at);
  CHECK(bytes[at] == (at ? 255 : 0) && bytes[at + 1] == at + 1 && vec_first_match_index(some, (Bytes){0}) == at);
#endif
}

#define KEPT(f) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)
#define SPOIL(n) __asm__ volatile("vspltisb " #n ", -1" ::: "v" #n);
static NOINLINE void spoils(void) { KEPT(SPOIL) }
static NOINLINE void spoils_in_a_large_frame(void) {
  volatile char large[70000];
  large[0] = 1;
  KEPT(SPOIL)
  __asm__ volatile("li 25, 0\nli 26, 0\nli 27, 0\nli 28, 0" ::: "r25", "r26", "r27", "r28");
}

#define MAKE(n) Words v##n = FROM(n) + (Words){seed, seed, seed, seed}; __asm__ volatile("" : "+v"(v##n));
#define TEST(n) CHECK(IS_FROM(v##n, n + 5));
static NOINLINE void keeps(void (*callee)(void), unsigned seed) {
  KEPT(MAKE) MAKE(40) MAKE(50)
  callee();
  KEPT(TEST) TEST(40) TEST(50)
}

static NOINLINE void operands(Words given) {
  register Words named __asm__("v27") = given;
  Words sum;
  __asm__("vadduwm %0, 27, %2" : "=v"(sum) : "v"(named), "v"(vec_splat_u32(3)));
  CHECK(IS_FROM(sum, 4));
#ifdef __VSX__
  __asm__("xxlor %x0, %x1, %x1" : "=wa"(sum) : "wa"(given));
  CHECK(IS_FROM(sum, 1));
#endif
}

int main(void) {
  for (int at = 0; at < 16; at++) accesses(OPAQUE(at));
  keeps(OPAQUE(&spoils), OPAQUE(5));
  keeps(OPAQUE(&spoils_in_a_large_frame), OPAQUE(5));
  operands(OPAQUE(FROM(1)));
  return failures();
}
