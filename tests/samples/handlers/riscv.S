/* The RISC-V side of driver.c, for QEMU's virt board. With SUPERVISOR, it runs in that mode. Model-written. */
#if __riscv_xlen == 64
#define STORE sd
#define LOAD ld
#else
#define STORE sw
#define LOAD lw
#endif
#if __riscv_flen == 64
#define FSTORE fsd
#define FLOAD fld
#else
#define FSTORE fsw
#define FLOAD flw
#endif
#ifdef __riscv_32e
#define UPPER
#else
#define UPPER ,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
#endif
#define FLOATS 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
#define LIST 768
#ifdef SUPERVISOR
#define STATUS sstatus
#define MASK sie
#define ENABLE 2
#else
#define STATUS mstatus
#define MASK mie
#define ENABLE 8
#endif
#if defined __riscv_flen || defined __riscv_zfinx
#define HAS_FCSR
#endif

	.option norelax
	.macro save at
	.irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15 UPPER
	STORE x\n, \at + 8 * \n(sp)
	.endr
#ifdef __riscv_flen
	.irp n, FLOATS
	FSTORE f\n, \at + 256 + 8 * \n(sp)
	.endr
#endif
#ifdef HAS_FCSR
	csrr a0, fcsr
	STORE a0, \at + 512(sp)
	LOAD a0, \at + 80(sp)
#endif
	.endm

	.globl _start, interrupt, scramble
	.section .init, "ax"
_start:
	lla gp, __global_pointer$
	lla sp, stack
	li t0, 0x2000 /* the FPU */
	csrs mstatus, t0
#ifdef SUPERVISOR
	li t0, -1
	csrw pmpaddr0, t0
	csrwi pmpcfg0, 0x1f
	csrwi mideleg, 2
	li t0, 0x800
	csrs mstatus, t0
	lla t0, 1f
	csrw mepc, t0
	mret
#endif
1:	call main
	slli a0, a0, 16
	li t0, 0x3333
	bnez a0, 2f
	li t0, 0x5555
2:	or a0, a0, t0
	li t0, 0x100000
	sw a0, 0(t0)
3:	j 3b

	.text
/* The lists lie at sp, and above them our caller's registers. */
interrupt:
	addi sp, sp, -2032
	addi sp, sp, -272
	mv t0, sp
	addi t1, sp, 2 * LIST
1:	sw zero, 0(t0)
	addi t0, t0, 4
	bne t0, t1, 1b
	addi sp, sp, 2 * LIST
	save 0
	addi sp, sp, -2 * LIST
	andi t0, a0, 3
	bnez t0, 2f /* it could not be a vector, so it does not run */
	lla t0, jump /* becomes `j a0` */
	sub a0, a0, t0
	lui t1, 0xff
	and t1, t1, a0
	andi t2, a0, 0x7fe
	slli t2, t2, 20
	or t1, t1, t2
	srli t2, a0, 11
	andi t2, t2, 1
	slli t2, t2, 20
	or t1, t1, t2
	srli t2, a0, 20
	slli t2, t2, 31
	or t1, t1, t2
	ori t1, t1, 0x6f
	sw t1, 0(t0)
	fence.i
	lla t0, vector
	csrsi MASK, ENABLE
#ifdef SUPERVISOR
	csrw stvec, t0
	csrsi sip, 2
#else
	csrw mtvec, t0
	li t0, 0x2000000
	li t1, 1
	sw t1, 0(t0)
#endif
#ifdef HAS_FCSR
	li t0, 0x22 /* round toward zero; underflow */
	csrw fcsr, t0
#endif
#ifdef __riscv_flen
	.irp n, FLOATS
	FLOAD f\n, 256 + 8 * \n(a1)
	.endr
#endif
	.irp n, 1,4,5,6,7,8,9,10,12,13,14,15 UPPER,11
	LOAD x\n, 8 * \n(a1)
	.endr
	save 0
	csrsi STATUS, ENABLE
	csrci STATUS, ENABLE
	save LIST
2:	LOAD a2, 2 * LIST + 96(sp)
	addi t0, sp, 2 * LIST
1:	lw t1, 0(sp)
	sw t1, 0(a2)
	addi sp, sp, 4
	addi a2, a2, 4
	bne sp, t0, 1b
	.irp n, 1,4,8,9 UPPER
	LOAD x\n, 8 * \n(sp)
	.endr
	addi sp, sp, LIST
	ret

/* Masks the interrupt and jumps to the handler, without a register. */
	.p2align 2
	.option push
	.option norvc
vector:
	csrci MASK, ENABLE
jump:
	j .
	.option pop

scramble:
	.irp n, 5,6,7,10,11,12,13,14,15
	li x\n, -1
	.endr
#ifndef __riscv_32e
	.irp n, 16,17,28,29,30,31
	li x\n, -1
	.endr
#endif
#ifdef __riscv_flen
	.irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31
	fmv.w.x f\n, a0
	.endr
#if defined __riscv_float_abi_soft
	.irp n, 8,9,18,19,20,21,22,23,24,25,26,27
	fmv.w.x f\n, a0
	.endr
#endif
#endif
#ifdef HAS_FCSR
	csrsi fflags, 31
#endif
	ret

	.bss
	.p2align 4
	.zero 90000
stack:
