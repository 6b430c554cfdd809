/* The MIPS o32 side of start.c. */
	.option pic0
	.globl __start, system_call, spawn, set_thread_pointer, thread_pointer
__start:
	move $a0, $sp
	addiu $sp, $sp, -32
	la $t9, start
	jalr $t9
set_thread_pointer:
	li $a3, 4283 /* set_thread_area */
system_call:
	move $v0, $a3
	syscall
	jr $ra
spawn:
	li $v0, 4120 /* clone */
	syscall
	beqz $v0, 1f
	jr $ra
1:	move $a0, $a2
	la $t9, run_thread
	jalr $t9
	li $v0, 4001 /* exit */
	syscall
thread_pointer:
	rdhwr $v1, $29
	move $v0, $v1
	jr $ra
	.section .note.GNU-stack, ""
