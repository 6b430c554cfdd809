/* Prints what each supported SSE2 intrinsic gives for seeded vectors that are rich in extremes. Model-written. */
#include "check.h"
#include <emmintrin.h>

static uint64_t state = 1;
static unsigned draw(void) { return (state = state * 6364136223846793005 + 1) >> 33; }

static NOINLINE __m128i vector(void) {
    static const unsigned char edges[] = {0, 0, 0x7F, 0x80, 0xFF, 0xFF, 1};
    unsigned char bytes[16];
    for (int at = 0; at < 16; at++) bytes[at] = draw() % 4 ? edges[draw() % 7] : draw();
    return _mm_loadu_si128((__m128i *)bytes);
}

static NOINLINE void show(__m128i value) {
    print_number(1, value[0], 16, 16), print_number(1, value[1], 16, 16), print(1, "\n");
}

int main(void) {
    for (int round = 0; round < 200; round++) {
        __m128i a = vector(), b = vector();
        int n = round % 70;
        show(_mm_packs_epi32(a, b)), show(_mm_packs_epi16(a, b)), show(_mm_packus_epi16(a, b));
        show(_mm_madd_epi16(a, b)), show(_mm_mulhi_epi16(a, b)), show(_mm_mulhi_epu16(a, b));
        show(_mm_avg_epu8(a, b)), show(_mm_avg_epu16(a, b)), show(_mm_sad_epu8(a, b));
        show(_mm_set_epi32(0, _mm_movemask_epi8(a), _mm_movemask_ps((__m128)a), _mm_movemask_pd((__m128d)a)));
        show(_mm_slli_epi16(a, n)), show(_mm_slli_epi32(a, n)), show(_mm_slli_epi64(a, n));
        show(_mm_srli_epi16(a, n)), show(_mm_srli_epi32(a, n)), show(_mm_srli_epi64(a, n));
        show(_mm_srai_epi16(a, n)), show(_mm_srai_epi32(a, n));
        _mm_pause(), _mm_lfence(), _mm_sfence(), _mm_mfence();
    }
    return !__builtin_ia32_rdtsc();
}
