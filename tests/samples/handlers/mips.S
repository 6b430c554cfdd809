/* The MIPS side of driver.c, for QEMU's Malta board. `scramble` raises a second interrupt inside the first. Model-written. */
#ifdef __mips64
#define STORE sd
#define LOAD ld
#define ADD daddiu
#define ADDRESS dla
#define MODE 0x040000e0
#else
#define STORE sw
#define LOAD lw
#define ADD addiu
#define ADDRESS la
#define MODE (__mips_fpr == 64) * 0x04000000
#endif
#if __mips_fpr == 64
#define FLOATS 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
#else
#define FLOATS 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30
#endif
#define INTEGERS 1,2,3,4,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,28,30,31,5
#define LIST 768
#define UNITS 0x21000000 /* the FPU and the DSP */

	.macro keep read, at, from:vararg
	\read $26 \from
	STORE $26, \at($sp)
	.endm

	.macro save at
	.irp n, INTEGERS,29
	STORE $\n, \at + 8 * \n($sp)
	.endr
	keep mfc0, \at+512, ,$12
	li $26, MODE | UNITS | 0x300
	mtc0 $26, $12
	ehb
#ifdef __mips_hard_float
	.irp n, FLOATS
	sdc1 $f\n, \at + 256 + 8 * \n($sp)
	.endr
	keep cfc1, \at+520, ,$31
#endif
#if __mips_isa_rev < 6
	keep mfhi, \at+528
	keep mflo, \at+536
#endif
#ifdef __mips_dsp
	.irp n, 1,2,3
	keep mfhi, \at+528+16*\n, ,$ac\n
	keep mflo, \at+536+16*\n, ,$ac\n
	.endr
	keep rddsp, \at+592
#endif
	.endm

	.macro fill_states from
#if __mips_isa_rev < 6
	mthi \from
	mtlo \from
#endif
#ifdef __mips_dsp
	.irp n, 1,2,3
	mthi \from, $ac\n
	mtlo \from, $ac\n
	.endr
	wrdsp \from
#endif
	.endm

	.macro units_off
	li $26, MODE | 0x300
	mtc0 $26, $12
	ehb
	.endm

	.set noat
	.globl __start, interrupt, scramble
	.p2align 12
vectors:
	.zero 0x180
	mfc0 $26, $13
	andi $27, $26, 0x7c
	bnez $27, fault
	andi $27, $26, 0x200
	mtc0 $0, $13
	ehb
	ADDRESS $26, nested
	bnez $27, 1f
	ADDRESS $26, current
	LOAD $26, 0($26)
1:	jr $26
nested:
	eret
fault:
	li $2, 99
	b exit

__start:
	ADDRESS $sp, stack
	li $26, MODE | UNITS
	mtc0 $26, $12
	ADDRESS $26, vectors
	mtc0 $26, $15, 1
	li $26, -1 /* keeps the timer and the board's interrupt controller quiet */
	mtc0 $26, $11
	lui $27, 0xb800
	sb $26, 0x21($27)
	ehb
	jal main
exit:
	move $4, $2
	li $25, 1
	sdbbp 1

/* The lists lie at $sp, and above them our caller's registers. The interrupt finds the FPU and the DSP off. */
interrupt:
	ADD $sp, $sp, -3 * LIST
	move $8, $sp
	ADD $9, $sp, 2 * LIST
1:	sw $0, 0($8)
	ADD $8, $8, 4
	bne $8, $9, 1b
	save 2*LIST
	ADDRESS $8, current
	STORE $4, 0($8)
	li $8, 0x100
	mtc0 $8, $13
#ifdef __mips_hard_float
	cfc1 $8, $31
	ori $8, 9 /* round toward zero; underflow */
	ctc1 $8, $31
	.irp n, FLOATS
	ldc1 $f\n, 256 + 8 * \n($5)
	.endr
#endif
	.irp n, INTEGERS
	LOAD $\n, 8 * \n($5)
	.endr
	fill_states $1
	units_off
	save 0
	units_off
	ei
	ehb
	di
	ehb
	save LIST
	LOAD $6, 2 * LIST + 48($sp)
	ADD $8, $sp, 2 * LIST
1:	lw $9, 0($sp)
	sw $9, 0($6)
	ADD $sp, $sp, 4
	ADD $6, $6, 4
	bne $sp, $8, 1b
	.irp n, 16,17,18,19,20,21,22,23,28,30,31
	LOAD $\n, 8 * \n($sp)
	.endr
	ADD $sp, $sp, LIST
	jr $31

scramble:
	mfc0 $2, $12
	andi $2, 0x307
	xori $2, STATUS
	bnez $2, fault
	li $2, 0x200
	mtc0 $2, $13
	ehb
	mtc0 $0, $13
	.irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,24,25
	li $\n, -1
	.endr
#ifdef LOSES_GP
	li $28, -1
#endif
	fill_states $2
#ifdef __mips_hard_float
	.irp n, FLOATS
#ifdef __mips64
	.if \n < 24
#else
	.if \n < 20 || \n % 2
#endif
	ldc1 $f\n, 0($sp)
	.endif
	.endr
	cfc1 $2, $31
	ori $2, 0x7c
	ctc1 $2, $31
#endif
	jr $31

	.bss
	.p2align 4
current:
	.zero 90000
stack:
	.zero 32
