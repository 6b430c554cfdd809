/* For the picture in docs/explain.md: wide arithmetic, a cold call that forces spills, and a byte-sized atomic. */
unsigned long long mix(unsigned long long), limit;
unsigned long long digest(const unsigned char *bytes, int count, _Atomic signed char *lowest) {
  unsigned long long sum = 0;
  for (int i = 0; i < count; i++) {
    sum += bytes[i] * 40503ull;
    if (__builtin_expect(sum > limit, 0)) sum = mix(sum);
    if (bytes[i] & 128) __c11_atomic_fetch_min(lowest, bytes[i], __ATOMIC_RELAXED);
  }
  return sum;
}
