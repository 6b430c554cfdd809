/* What a program needs to report from a board under qemu-system, by semihosting. */
#if __ARM_ARCH_PROFILE == 'M'
#define HOST_CALL "bkpt 0xab"
#elif defined __thumb__
#define HOST_CALL "svc 0xab"
#else
#define HOST_CALL "svc 0x123456"
#endif

static inline void host(int operation, const void *argument) {
  register int r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile(HOST_CALL : "+r"(r0) : "r"(r1) : "memory");
}

static inline void finish(const char *text) {
  host(4, text);
  host(0x18, (void *)0x20026);
}

#define QUOTED(line) #line
#define LINE(line) QUOTED(line)
#define CHECK(condition) ((condition) ? (void)0 : finish("line " LINE(__LINE__) ": " #condition "\n"))
#define WORD(address) (*(volatile unsigned *)(address))
