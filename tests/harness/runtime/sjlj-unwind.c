/* libunwind's SjLj unwinder, and the __cxa_end_cleanup that LLVM-compiled code calls in place of
   _Unwind_SjLj_Resume. That takes no argument, so the exceptions whose cleanups are running wait on a stack. */
#define _Unwind_SetGR set_register
#define _Unwind_SjLj_Resume resume
#include "Unwind-sjlj.c"
#undef _Unwind_SetGR
#undef _Unwind_SjLj_Resume

enum { DEEPEST = 64 };
static _Thread_local struct _Unwind_Exception *pending[DEEPEST];
static _Thread_local unsigned depth;

void _Unwind_SetGR(struct _Unwind_Context *context, int index, uintptr_t value) {
  set_register(context, index, value);
  if (index != 1 || value != 0) return; /* selector 0 means a cleanup */
  if (depth == DEEPEST) abort();
  pending[depth++] = (void *)_Unwind_GetGR(context, 0);
}

void _Unwind_SjLj_Resume(struct _Unwind_Exception *exception) {
  if (depth && pending[depth - 1] == exception) depth--;
  resume(exception);
}

void __cxa_end_cleanup(void) {
  if (!depth) abort();
  resume(pending[--depth]);
}
