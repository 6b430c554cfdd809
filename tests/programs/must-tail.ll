; Five million musttail calls, direct and indirect, fit in the stack.
; needs: tail-calls

@next = internal global ptr @even

define internal i32 @even(i32 %left, i32 %sum) noinline {
  %done = icmp eq i32 %left, 0
  br i1 %done, label %stop, label %more
stop:
  ret i32 %sum
more:
  %fewer = sub i32 %left, 1
  %result = musttail call i32 @odd(i32 %sum, i32 %fewer)
  ret i32 %result
}

define internal i32 @odd(i32 %sum, i32 %left) noinline {
  %slot = alloca i32
  store volatile i32 %sum, ptr %slot
  %old = load volatile i32, ptr %slot
  %new = add i32 %old, 3
  %to = load volatile ptr, ptr @next
  %result = musttail call i32 %to(i32 %left, i32 %new)
  ret i32 %result
}

define i32 @main() {
  %sum = call i32 @even(i32 2500000, i32 0)
  %wrong = icmp ne i32 %sum, 7500000
  %status = zext i1 %wrong to i32
  ret i32 %status
}
