// Vector conversions between unsigned or 64-bit integers and floats round once and cover the top half of the range,
// also where the unit only converts signed words. The expected values are folded by the front end.
#include <stdint.h>
#define CONVERT(name, From, To, a, b, c, d)                                                    \
  typedef From name##_in __attribute__((vector_size(4 * sizeof(From))));                       \
  typedef To name##_out __attribute__((vector_size(4 * sizeof(To))));                          \
  static int name(void) {                                                                      \
    static volatile name##_in in = {a, b, c, d};                                               \
    static volatile name##_out out;                                                            \
    static volatile To want[] = {(To)(From)a, (To)(From)b, (To)(From)c, (To)(From)d};          \
    out = __builtin_convertvector(in, name##_out);                                             \
    for (int i = 0; i < 4; i++) {                                                              \
      To got = out[i], wanted = want[i];                                                       \
      if (__builtin_memcmp(&got, &wanted, sizeof got)) return 1;                               \
    }                                                                                          \
    return 0;                                                                                  \
  }
CONVERT(word_float, uint32_t, float, 0, 0xc0000081, 0xe000017f, 0xffffffff)
CONVERT(word_double, uint32_t, double, 0, 0x80000000, 0x7fffffff, 0xffffffff)
CONVERT(long_float, uint64_t, float, 0x8000008000000001, 0x0020000020000001, 0x8000017fffffffff, 0)
CONVERT(signed_float, int64_t, float, 0x4000004000000001, -0x4000004000000001, 0x400000bfffffffff, -1)
CONVERT(long_double, uint64_t, double, 0x8000000000000401, 0x8000000000000bff, 0xffffffffffffffff, 0)
CONVERT(float_word, float, uint32_t, 0.99f, 0x1p31f, 0x1.fffffep31f, 0x1.fffffep30f)
CONVERT(double_word, double, uint32_t, -0.5, 2147483647.75, 2147483648.5, 4294967295.5)
CONVERT(double_long, double, uint64_t, 1.5, 0x1p63, 0x1.fffffffffffffp63, 0x1.fffffffffffffp62)
CONVERT(float_byte, float, uint8_t, 0.5f, 127.5f, 128, 255.5f)
int main(void) {
  return word_float() ? 1 : word_double() ? 2 : long_float() ? 3 : signed_float() ? 4 : long_double() ? 5 :
         float_word() ? 6 : double_word() ? 7 : double_long() ? 8 : float_byte() ? 9 : 0;
}
