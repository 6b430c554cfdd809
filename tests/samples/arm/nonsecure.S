@ The other side of secure.c, which knows these functions by their addresses.
  .syntax unified
  .arch armv8-m.main
  .arch_extension dsp
  .fpu fpv5-sp-d16
  .thumb
  .macro function name
  .globl \name
  .thumb_func
\name:
  .endm
  .macro record
  push {lr}
  ldr lr, =0x00201000
  stm lr!, {r0-r12}
  mrs r0, apsr
  vmrs r1, fpscr
  stm lr!, {r0, r1}
  vstm lr, {s0-s31}
  pop {lr}
  .endm

  .text
function through
  push {r4, lr}
  adr r4, gateways
  ldr r3, [r4, r3, lsl #2]
  blx r3
  record
  pop {r4, pc}
  .p2align 2
gateways:
  .word narrow, nothing, wide, real

@ It keeps nothing that a callee should.
  .org 0x100
function look
  record
  mov r0, #0xc00000
  vmsr fpscr, r0
  ldr r0, =0x123456fe
  .irp to, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
  mov r\to, r0
  vmov d\to, r0, r0
  .endr
  vmov.f32 s0, #1.0
  bx lr
