/* The RISC-V side of start.c. */
#ifdef __riscv_32e
#define NUMBER t0
#else
#define NUMBER a7
#endif
	.globl _start, system_call, spawn, set_thread_pointer, thread_pointer
_start:
	.option push
	.option norelax
	lla gp, __global_pointer$
	.option pop
	mv a0, sp
	call start
system_call:
	mv NUMBER, a3
	ecall
	ret
spawn:
	li NUMBER, 220 /* clone */
	ecall
	beqz a0, 1f
	ret
1:	mv a0, a2
	call run_thread
	li NUMBER, 93 /* exit */
	ecall
set_thread_pointer:
	mv tp, a0
	ret
thread_pointer:
	mv a0, tp
	ret
