; An early exit needs no frame, but may share its last block with a path that holds a value in a saved register.

@cell = internal global i32 0

define internal i32 @next(i32 %x) noinline {
  store volatile i32 %x, ptr @cell
  %y = add i32 %x, 1
  ret i32 %y
}

define internal i32 @maybe(i32 %x, i1 zeroext %wanted) noinline {
entry:
  br i1 %wanted, label %work, label %done
work:
  %first = call i32 @next(i32 %x)
  %second = call i32 @next(i32 9)
  %third = call i32 @next(i32 %second)
  br label %done
done:
  %value = phi i32 [ undef, %entry ], [ %first, %work ]
  %scaled = mul i32 %value, 3
  store volatile i32 %scaled, ptr @cell
  ret i32 0
}

define i32 @main() {
  call i32 @maybe(i32 4, i1 zeroext false)
  call i32 @maybe(i32 4, i1 zeroext true)
  %stored = load volatile i32, ptr @cell
  %wrong = icmp ne i32 %stored, 15
  %status = zext i1 %wrong to i32
  ret i32 %status
}
