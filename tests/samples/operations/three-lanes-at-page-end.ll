; Loads and stores of three or seven lanes touch those lanes only: each ends at the last readable byte,
; and a second pass shows that the bytes after a store are unchanged.
; needs: shared-libc
declare ptr @memalign(ptr, ptr)
declare i32 @mprotect(ptr, ptr, i32)
declare ptr @memset(ptr, i32, ptr)
declare i32 @memcmp(ptr, ptr, ptr)
@want = constant [32 x i8] c"\01\01\01\01\02\02\02\02\02\02\02\02\02\02\04\04\04\04\04\04\08\08\08\08\08\10\10\10\01\01\01\01"
define void @twice(ptr %end) noinline {
  %pa = getelementptr i8, ptr %end, i32 -24
  %a = load <3 x i64>, ptr %pa, align 8
  %a2 = add <3 x i64> %a, %a
  store <3 x i64> %a2, ptr %pa, align 8
  %pb = getelementptr i8, ptr %end, i32 -14
  %b = load volatile <7 x i16>, ptr %pb, align 2
  %b2 = shl <7 x i16> %b, splat (i16 1)
  store volatile <7 x i16> %b2, ptr %pb, align 2
  %pc = getelementptr i8, ptr %end, i32 -12
  %c = load volatile <3 x i32>, ptr %pc, align 4
  %c2 = mul <3 x i32> %c, <i32 1, i32 2, i32 2>
  store volatile <3 x i32> %c2, ptr %pc, align 4
  %pd = getelementptr i8, ptr %end, i32 -3
  %d = load volatile <3 x i8>, ptr %pd, align 1
  %d2 = add <3 x i8> %d, %d
  store volatile <3 x i8> %d2, ptr %pd, align 1
  ret void
}
define i32 @main() {
  %area = call ptr @memalign(ptr inttoptr (i32 65536 to ptr), ptr inttoptr (i32 131072 to ptr))
  %end = getelementptr i8, ptr %area, i32 65536
  call ptr @memset(ptr %area, i32 1, ptr inttoptr (i32 65536 to ptr))
  %locked = call i32 @mprotect(ptr %end, ptr inttoptr (i32 65536 to ptr), i32 0)
  call void @twice(ptr %end)
  %inside = getelementptr i8, ptr %area, i32 32
  call void @twice(ptr %inside)
  %from = getelementptr i8, ptr %area, i32 4
  %order = call i32 @memcmp(ptr %from, ptr @want, ptr inttoptr (i32 32 to ptr))
  %any = or i32 %order, %locked
  %bad = icmp ne i32 %any, 0
  %code = zext i1 %bad to i32
  ret i32 %code
}
