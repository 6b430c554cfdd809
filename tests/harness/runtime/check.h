/* What a test program may call on every machine. A failed check prints its line and makes the exit status 1. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define NOINLINE __attribute__((noinline))
#define CHECK(condition) check(!!(condition), __LINE__)
/* The same value, hidden from the optimiser. */
#define OPAQUE(value) ({ volatile __typeof__(value) hidden = (value); hidden; })

void check(int passed, int line);
void expect(int number, uint64_t got, uint64_t wanted);
int failures(void); /* 1 if any check failed; `main` returns it */
void print(int file, const char *text);
void print_number(int file, uint64_t value, int base, int digits);
extern int outside_variable;                   /* starts as 100 */
extern _Thread_local int outside_thread_local; /* starts as 200 */

typedef unsigned long pthread_t;
int pthread_create(pthread_t *, const void *, void *(*)(void *), void *);
int pthread_join(pthread_t, void **);
long read(int, void *, size_t);
long write(int, const void *, size_t);
int open(const char *, int, ...);
_Noreturn void _exit(int);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
size_t strlen(const char *);
