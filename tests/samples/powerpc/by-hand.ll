; The va_arg instruction, calls to private functions, a direct musttail call, assembly that clobbers cr2, and a load
; that overstates its alignment.

@counted = private global i32 0
@bytes = internal global [12 x i8] c"\00\01\01\01\01\01\01\01\01\00\00\00", align 4

declare void @expect(i32, i64, i64)
declare i32 @failures()
declare void @llvm.va_start.p0(ptr)

; Sums `count` triples of an i32, an i64 and a double.
define private i64 @sum(i32 %count, ...) noinline {
entry:
  %list = alloca [3 x ptr]
  call void @llvm.va_start.p0(ptr %list)
  br label %loop
loop:
  %left = phi i32 [%count, %entry], [%fewer, %loop]
  %sum = phi i64 [0, %entry], [%total, %loop]
  %word = va_arg ptr %list, i32
  %wide = va_arg ptr %list, i64
  %real = va_arg ptr %list, double
  %a = zext i32 %word to i64
  %b = fptosi double %real to i64
  %c = add i64 %a, %b
  %d = add i64 %c, %wide
  %total = add i64 %sum, %d
  %fewer = sub i32 %left, 1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define private i64 @count_down(i32 %left) noinline {
  %old = load i32, ptr @counted
  %new = add i32 %old, 1
  store i32 %new, ptr @counted
  %done = icmp eq i32 %left, 0
  br i1 %done, label %stop, label %more
stop:
  %wide = zext i32 %new to i64
  ret i64 %wide
more:
  %fewer = sub i32 %left, 1
  %result = musttail call i64 @count_down(i32 %fewer)
  ret i64 %result
}

define private void @clear_fields() noinline {
  call void asm sideeffect "mtcrf 0x38, $0", "r,~{cr2},~{cr3},~{cr4}"(i32 0)
  ret void
}

define i32 @main() {
  %sum = call i64 (i32, ...) @sum(i32 9,
    i32 1, i64 4294967296, double 10.0, i32 2, i64 4294967296, double 20.0, i32 3, i64 4294967296, double 30.0,
    i32 4, i64 4294967296, double 40.0, i32 5, i64 4294967296, double 50.0, i32 6, i64 4294967296, double 60.0,
    i32 7, i64 4294967296, double 70.0, i32 8, i64 4294967296, double 80.0, i32 9, i64 4294967296, double 90.0)
  call void @expect(i32 1, i64 %sum, i64 38654706159)

  %calls = call i64 @count_down(i32 999999)
  call void @expect(i32 2, i64 %calls, i64 1000000)

  call void asm sideeffect "mtcrf 0x38, $0", "r,~{cr2},~{cr3},~{cr4}"(i32 -1)
  call void @clear_fields()
  %fields = call i32 asm sideeffect "mfcr $0", "=r"()
  %kept = and i32 %fields, 16773120
  %wide = zext i32 %kept to i64
  call void @expect(i32 3, i64 %wide, i64 16773120)

  %odd = load i64, ptr getelementptr (i8, ptr @bytes, i32 1), align 8
  call void @expect(i32 4, i64 %odd, i64 72340172838076673)

  %status = call i32 @failures()
  ret i32 %status
}
