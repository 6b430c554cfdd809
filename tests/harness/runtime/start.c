/* Start-up, system calls, threads and thread-local storage for machines without glibc.
   Each ISA's .S file supplies _start, system_call, spawn and the thread pointer. */
#include "check.h"

#if defined __riscv
enum { EXIT_GROUP = 94, READ = 63, WRITE = 64, OPENAT = 56, YIELD = 124, POINTER_BIAS = 0, OFFSET_BIAS = 0x800 };
#elif defined __mips__
enum { EXIT_GROUP = 4246, READ = 4003, WRITE = 4004, OPENAT = 4288, YIELD = 4162, POINTER_BIAS = 0x7000, OFFSET_BIAS = 0x8000 };
#else
enum { EXIT_GROUP = 234, READ = 3, WRITE = 4, OPENAT = 286, YIELD = 158, POINTER_BIAS = 0x7000, OFFSET_BIAS = 0x8000 };
#endif
enum { THREADS = 32, CLONE_AS_THREAD = 0x50f00, CURRENT_FOLDER = -100, PT_TLS = 7, AT_PHDR = 3, AT_PHNUM = 5 };

struct thread {
  _Alignas(4096) char locals[8192];
  char stack[1 << 16];
  void *(*function)(void *), *value;
  volatile int done;
};

struct segment {
#ifdef __LP64__
  uint32_t type, flags;
#else
  uint32_t type;
#endif
  uintptr_t offset, address, physical, file_size, memory_size;
#ifndef __LP64__
  uint32_t flags;
#endif
  uintptr_t alignment;
};

long system_call(long a, long b, long c, long number);
/* Calls run_thread(thread) on `stack` in a new thread, which then exits. */
void spawn(long flags, void *stack, struct thread *thread);
void set_thread_pointer(char *);
char *thread_pointer(void);
int main(int, char **);

extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
extern void (*__fini_array_start[])(void), (*__fini_array_end[])(void);
static struct thread threads[THREADS];
static struct segment locals;
static int started = 1;

long read(int file, void *bytes, size_t size) { return system_call(file, (long)bytes, size, READ); }
long write(int file, const void *bytes, size_t size) { return system_call(file, (long)bytes, size, WRITE); }
int open(const char *path, int flags, ...) { return system_call(CURRENT_FOLDER, (long)path, flags, OPENAT); }

void _exit(int status) {
  for (;;) system_call(status, 0, 0, EXIT_GROUP);
}

void *__tls_get_addr(const long *index) { return thread_pointer() - POINTER_BIAS + OFFSET_BIAS + index[1]; }

static void adopt(struct thread *thread) {
  memcpy(thread->locals, (void *)locals.address, locals.file_size);
  set_thread_pointer(thread->locals + POINTER_BIAS);
}

void run_thread(struct thread *thread) {
  adopt(thread);
  thread->value = thread->function(thread->value);
  __sync_synchronize();
  thread->done = 1;
}

int pthread_create(pthread_t *id, const void *attributes, void *(*function)(void *), void *argument) {
  if (started == THREADS) return 1;
  struct thread *thread = &threads[*id = started++];
  thread->function = function, thread->value = argument;
  spawn(CLONE_AS_THREAD, thread->stack + sizeof thread->stack - 256, thread);
  return 0;
}

int pthread_join(pthread_t id, void **result) {
  while (!threads[id].done) system_call(0, 0, 0, YIELD);
  __sync_synchronize();
  if (result) *result = threads[id].value;
  return 0;
}

/* `stack` holds argc, the arguments, the environment and the auxiliary vector. */
void start(long *stack) {
  long *auxiliary = stack + stack[0] + 2, count = 0;
  const struct segment *segments = 0;
  while (*auxiliary++) {}
  for (; auxiliary[0]; auxiliary += 2) {
    if (auxiliary[0] == AT_PHDR) segments = (void *)auxiliary[1];
    if (auxiliary[0] == AT_PHNUM) count = auxiliary[1];
  }
  while (count--)
    if (segments[count].type == PT_TLS) locals = segments[count];
  adopt(&threads[0]);
  for (void (**call)(void) = __init_array_start; call != __init_array_end;) (*call++)();
  int status = main(stack[0], (char **)stack + 1);
  for (void (**call)(void) = __fini_array_end; call != __fini_array_start;) (*--call)();
  _exit(status);
}
