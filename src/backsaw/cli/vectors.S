/* What newlib's start-up lacks on a Cortex-M: the vector table, and turning on the floating-point unit. */
	.syntax unified
	.thumb
	.section .vectors, "ax"
	.globl __backsaw_vectors
__backsaw_vectors:
	.word __backsaw_vectors + 0x8000
	.word reset
	.rept 14
	.word fault
	.endr

	.thumb_func
reset:
#ifdef __ARM_FP
	ldr r0, =0xE000ED88 /* CPACR */
	ldr r1, =0xF << 20
	str r1, [r0]
	dsb
	isb
#endif
	ldr r0, =_start
	bx r0

	.thumb_func
fault:
	movs r0, #0x04 /* SYS_WRITE0 */
	adr r1, message
	bkpt 0xab
	movs r0, #0x20 /* SYS_EXIT_EXTENDED */
	adr r1, status
	bkpt 0xab

	.balign 4
status:
	.word 0x20026, 128 + 11 /* as if by SIGSEGV */
message:
	.asciz "the core took a fault\n"
	.balign 4
