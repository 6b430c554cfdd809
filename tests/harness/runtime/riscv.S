/* The RISC-V side of start.c. */
	.globl _start, system_call, spawn, set_thread_pointer, thread_pointer
_start:
	.option push
	.option norelax
	lla gp, __global_pointer$
	.option pop
	mv a0, sp
	call start
system_call:
	mv a7, a3
	ecall
	ret
spawn:
	li a7, 220 /* clone */
	ecall
	beqz a0, 1f
	ret
1:	mv a0, a2
	call run_thread
	li a7, 93 /* exit */
	ecall
set_thread_pointer:
	mv tp, a0
	ret
thread_pointer:
	mv a0, tp
	ret
