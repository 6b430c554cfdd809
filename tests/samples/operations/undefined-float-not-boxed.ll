; A frozen undefined float is one value: if its bits are those of a number, it equals itself. On RISC-V that fails
; when the register still holds a double. Exit bits: 1 frozen where it is made, 2 frozen after a return, 4 after a phi.
@cell = global double 1.0
@flag = global i1 false

define double @dirty() noinline {
  %d = load volatile double, ptr @cell
  ret double %d
}

define float @nothing() noinline {
  ret float poison
}

define i32 @disagrees(float %x, i32 %code) noinline {
  %bits = bitcast float %x to i32
  store volatile i32 %bits, ptr @seen
  %again = load volatile i32, ptr @seen
  %magnitude = and i32 %again, 2147483647
  %nan_by_bits = icmp ugt i32 %magnitude, 2139095040
  %nan = fcmp uno float %x, %x
  %differ = xor i1 %nan, %nan_by_bits
  %r = select i1 %differ, i32 %code, i32 0
  ret i32 %r
}
@seen = global i32 0

define i32 @main() {
entry:
  call double @dirty()
  %a = freeze float poison
  %c1 = call i32 @disagrees(float %a, i32 1)
  call double @dirty()
  %returned = call float @nothing()
  %b = freeze float %returned
  %c2 = call i32 @disagrees(float %b, i32 2)
  call double @dirty()
  %taken = load volatile i1, ptr @flag
  br i1 %taken, label %set, label %join
set:
  %real = load volatile float, ptr @seen
  br label %join
join:
  %maybe = phi float [ %real, %set ], [ undef, %entry ]
  %c = freeze float %maybe
  %c4 = call i32 @disagrees(float %c, i32 4)
  %c3 = or i32 %c1, %c2
  %code = or i32 %c3, %c4
  ret i32 %code
}
