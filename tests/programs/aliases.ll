; An alias names its aliasee's storage or code, whatever its linkage, offset or spelling.

@array = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@whole = alias [4 x i32], ptr @array
@third = weak alias i32, getelementptr (i8, ptr @array, i32 8)
@again = internal alias i32, ptr @second
@second = hidden alias i32, getelementptr ([4 x i32], ptr @array, i32 0, i32 1)
@"a name, with spaces" = private alias i32, ptr @array
@same = alias i32 (i32), ptr @double
@weakly = weak alias i32 (i32), ptr @double
@stored = global ptr @weakly

define internal i32 @double(i32 %x) noinline {
  %twice = shl i32 %x, 1
  ret i32 %twice
}

declare void @expect(i32 signext, i64, i64)
declare i32 @failures()

define internal void @equal(i32 %number, i32 %got, i32 %wanted) {
  %a = zext i32 %got to i64
  %b = zext i32 %wanted to i64
  call void @expect(i32 signext %number, i64 %a, i64 %b)
  ret void
}

define i32 @main() {
  %1 = load volatile i32, ptr @third
  call void @equal(i32 1, i32 %1, i32 30)
  store volatile i32 21, ptr @again
  %2 = load volatile i32, ptr getelementptr (i8, ptr @whole, i32 4)
  call void @equal(i32 2, i32 %2, i32 21)
  %3 = load volatile i32, ptr @"a name, with spaces"
  call void @equal(i32 3, i32 %3, i32 10)
  %4 = call i32 @same(i32 4)
  %5 = call i32 @weakly(i32 %4)
  %6 = load volatile ptr, ptr @stored
  %7 = call i32 %6(i32 %5)
  call void @equal(i32 4, i32 %7, i32 32)
  %status = call i32 @failures()
  ret i32 %status
}
