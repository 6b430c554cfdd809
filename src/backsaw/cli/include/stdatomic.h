/* In a hosted C program, clang's header defers to any later one. On MIPS that is GCC's, which clang cannot compile. */
#pragma push_macro("__STDC_HOSTED__")
#ifndef __cplusplus
#include <stdint.h>
#undef __STDC_HOSTED__
#define __STDC_HOSTED__ 0
#endif
#include_next <stdatomic.h>
#pragma pop_macro("__STDC_HOSTED__")
