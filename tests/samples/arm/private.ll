; The address of a private function has the Thumb bit too, wherever it is taken.
@table = internal global ptr @count

define private i32 @count(i32 %n) noinline {
  %slot = alloca ptr
  %done = icmp eq i32 %n, 0
  br i1 %done, label %leave, label %again
again:
  store volatile ptr @count, ptr %slot
  %self = load volatile ptr, ptr %slot
  %less = add i32 %n, -1
  %first = call i32 %self(i32 %less)
  %second = call i32 @count(i32 %less)
  %sum = add i32 %first, %second
  ret i32 %sum
leave:
  ret i32 1
}

define i32 @main() {
  %slot = alloca ptr
  store volatile ptr @count, ptr %slot
  %own = load volatile ptr, ptr %slot
  %listed = load volatile ptr, ptr @table
  %a = call i32 %own(i32 2)
  %b = call i32 %listed(i32 %a)
  %c = call i32 @count(i32 1)
  %sum = add i32 %b, %c
  %wrong = icmp ne i32 %sum, 18
  %status = zext i1 %wrong to i32
  ret i32 %status
}
