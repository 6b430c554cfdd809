/* The string routines that compilers call, for machines with no C library. */
#include "check.h"

void *memmove(void *to, const void *from, size_t size) {
  char *t = to;
  const char *f = from;
  if (t < f)
    while (size--) *t++ = *f++;
  else
    while (size--) t[size] = f[size];
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int byte, size_t size) {
  while (size--) ((char *)to)[size] = byte;
  return to;
}

int memcmp(const void *left, const void *right, size_t size) {
  for (const unsigned char *l = left, *r = right; size--; l++, r++)
    if (*l != *r) return *l - *r;
  return 0;
}

int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

size_t strlen(const char *text) {
  size_t size = 0;
  while (text[size]) size++;
  return size;
}
