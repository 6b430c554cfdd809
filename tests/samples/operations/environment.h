/* glibc's routines and constants, as an independent view of the environment. */
int fesetround(int), fegetround(void), feclearexcept(int), fetestexcept(int);
#if defined __riscv
enum { FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_INEXACT = 1, FE_INVALID = 16, FE_ALL_EXCEPT = 31 };
#elif defined __arm__ || defined __aarch64__
enum { FE_TONEAREST, FE_UPWARD = 1 << 22, FE_DOWNWARD = 2 << 22, FE_TOWARDZERO = 3 << 22 };
enum { FE_INEXACT = 16, FE_INVALID = 1, FE_ALL_EXCEPT = 31 };
#elif defined __mips__
enum { FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD, FE_INEXACT = 4, FE_INVALID = 64, FE_ALL_EXCEPT = 124 };
#else
enum { FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD };
enum { FE_INEXACT = 1 << 25, FE_INVALID = 1 << 29, FE_ALL_EXCEPT = 31 << 25 };
#endif
