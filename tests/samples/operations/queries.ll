; Intrinsics that ask about the program and the frame, and traps that call a routine. The exit status names the check.
@table = internal global [5 x i32] zeroinitializer
@replaceable = weak global [5 x i32] zeroinitializer
@trapped = global i32 0
declare void @_exit(i32)

define void @require(i1 zeroext %holds, i32 %number) noinline {
  br i1 %holds, label %good, label %bad
bad:
  call void @_exit(i32 %number)
  unreachable
good:
  ret void
}

define void @on_check(i8 zeroext %kind) {
  %wide = zext i8 %kind to i32
  store volatile i32 %wide, ptr @trapped
  ret void
}

define void @on_trap() {
  %kind = load volatile i32, ptr @trapped
  %wrong = xor i32 %kind, 200
  call void @_exit(i32 %wrong)
  unreachable
}

; What only a constant could reach is never compiled.
define void @constants(i32 %x) noinline {
entry:
  %literal = call i1 @llvm.is.constant.i32(i32 7)
  call void @require(i1 zeroext %literal, i32 1)
  %address = call i1 @llvm.is.constant.p0(ptr @table)
  %variable = call i1 @llvm.is.constant.i32(i32 %x)
  %either = or i1 %address, %variable
  br i1 %either, label %never, label %done
never:
  call void asm sideeffect "/* $0 */", "i"(i32 %x)
  br label %done
done:
  ret void
}

define void @sizes() noinline {
  %local = alloca [3 x i16]
  %a = call i32 @llvm.objectsize.i32.p0(ptr %local, i1 false, i1 true, i1 false)
  %b = call i32 @llvm.objectsize.i32.p0(ptr @table, i1 true, i1 true, i1 false)
  %c = call i32 @llvm.objectsize.i32.p0(ptr @replaceable, i1 false, i1 true, i1 false)
  %d = call i32 @llvm.objectsize.i32.p0(ptr null, i1 false, i1 false, i1 false)
  %a.ok = icmp eq i32 %a, 6
  %b.ok = icmp eq i32 %b, 20
  %c.ok = icmp eq i32 %c, -1
  %d.ok = icmp eq i32 %d, 0
  call void @require(i1 zeroext %a.ok, i32 2)
  call void @require(i1 zeroext %b.ok, i32 3)
  call void @require(i1 zeroext %c.ok, i32 4)
  call void @require(i1 zeroext %d.ok, i32 5)
  ret void
}

define ptr @entry_pointer() noinline {
  %big = alloca [100 x i32]
  store volatile i32 0, ptr %big
  %sp = call ptr @llvm.sponentry.p0()
  ret ptr %sp
}

define void @stack(i32 %count) noinline {
  %area = alloca i8, i32 %count, align 4
  store volatile i8 0, ptr %area
  %sp = call ptr @llvm.stackaddress.p0()
  %offset = call i32 @llvm.get.dynamic.area.offset.i32()
  %start = getelementptr i8, ptr %sp, i32 %offset
  %callee = call ptr @entry_pointer()
  %place = call ptr @llvm.addressofreturnaddress.p0()
  %stored = load volatile ptr, ptr %place
  %return = call ptr @llvm.returnaddress(i32 0)
  %start.ok = icmp eq ptr %start, %area
  %callee.ok = icmp eq ptr %callee, %sp
  %place.ok = icmp eq ptr %stored, %return
  call void @require(i1 zeroext %start.ok, i32 6)
  call void @require(i1 zeroext %callee.ok, i32 7)
  call void @require(i1 zeroext %place.ok, i32 8)
  ret void
}

define i32 @main() {
  call void @constants(i32 1)
  call void @sizes()
  call void @stack(i32 40)
  %hint = call i1 @llvm.type.test(ptr @table, metadata !"T")
  call void @llvm.assume(i1 %hint)
  %runtime = call i1 @llvm.allow.runtime.check(metadata !"check")
  %ubsan = call i1 @llvm.allow.ubsan.check(i8 1)
  %both = and i1 %runtime, %ubsan
  call void @require(i1 zeroext %both, i32 9)
  call void @llvm.ubsantrap(i8 200) "trap-func-name"="on_check"
  call void @llvm.trap() "trap-func-name"="on_trap"
  unreachable
}
