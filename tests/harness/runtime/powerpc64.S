/* The PowerPC ELFv2 side of start.c. */
	.abiversion 2
	.globl _start, system_call, spawn, set_thread_pointer, thread_pointer
_start:
	lis 2, .TOC.@ha
	addi 2, 2, .TOC.@l
	mr 3, 1
	clrrdi 1, 1, 4
	stdu 1, -128(1)
	bl start
	nop
system_call:
	mr 0, 6
	sc
	blr
spawn:
	li 0, 120 /* clone */
	sc
	cmpdi 3, 0
	bnelr
	mr 3, 5
	bl run_thread
	nop
	li 0, 1 /* exit */
	sc
set_thread_pointer:
	mr 13, 3
	blr
thread_pointer:
	mr 3, 13
	blr
	.section .note.GNU-stack, ""
