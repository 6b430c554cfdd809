@ The other side of handlers.c, for a Cortex-A15. Each mode's stack starts off its alignment.
  .syntax unified
  .arm
  .macro function name
  .globl \name
  .type \name, %function
\name:
  .endm

  .section .vectors, "ax"
function _start
  b reset
  .irp number, 1, 2, 3, 4, 5, 6, 7
  ldr pc, .Lvectors + 4 * \number
  .endr
  .globl vectors
vectors:
.Lvectors:
  .zero 32

reset:
  adr r0, _start
  mcr p15, 0, r0, c12, c0, 0
  mov r0, #0xf00000
  mcr p15, 0, r0, c1, c0, 2
  isb
  mov r0, #1 << 30
  vmsr fpexc, r0
  ldr r0, =0x40100004
  .irp mode, 0x11, 0x12, 0x13, 0x17, 0x1b
  cps #\mode
  mov sp, r0
  add r0, #0x4000
  .endr
  cps #0x1f
  bic sp, r0, #7
  b main

  .text
function around
  push {r0, r1, r4-r12, lr}
  vpush {d8-d15}
  mov lr, r0
  adr r0, pattern + 64
  vldm r0!, {d0-d15}
  vldm r0, {d16-d31}
  adr r0, pattern
  ldrd r2, r3, [r0, #52]
  msr apsr_nzcvqg, r2
  vmsr fpscr, r3
  ldm r0, {r0-r12}
  blx lr
  ldr lr, [sp, #68]
  stm lr!, {r0-r12}
  mrs r0, apsr
  vmrs r1, fpscr
  stm lr!, {r0-r2}
  vstm lr!, {d0-d15}
  vstm lr, {d16-d31}
  mov r0, #0
  vmsr fpscr, r0
  vpop {d8-d15}
  pop {r0, r1, r4-r12, pc}

function raise_svc
function call_svc
  svc #1
  bx lr
function raise_undefined
  udf #0
  bx lr
function raise_abort
  ldr r0, [r0]  @ where there is no memory
  bx lr
function raise_interrupt
  cpsie if
  isb
  cpsid if
  bx lr

@ Changes all that a C function may, and stops if the stack is not aligned.
function spoil
  tst sp, #7
  bne .
  mvn r0, #0
  .irp to, r1, r2, r3, r12
  mov \to, r0
  .endr
  .irp to, 0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15
  vdup.32 q\to, r0
  .endr
  msr apsr_nzcvqg, r0
  vmrs r0, fpscr
  eor r0, #0xf0000000
  vmsr fpscr, r0
  bx lr

  .globl pattern
  .p2align 3
pattern:
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
  .word 0x7e000010 + 0x10100 * \number
  .endr
  .word 0x50050000, 0xa0400002, 0
  .rept 64
  .word 0x12345 * (. - pattern)
  .endr
