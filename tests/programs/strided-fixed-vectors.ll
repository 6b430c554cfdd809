; Lanes that the mask or the length switches off are neither read nor written, and a stride may be negative.
@words = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17]
@wanted = constant [8 x i32] [i32 10, i32 11, i32 12, i32 14, i32 14, i32 12, i32 16, i32 10]

define void @copy(ptr %from, ptr %to, i16 %stride, <4 x i1> %mask, i32 %length) noinline {
  %lanes = call <4 x i32> @llvm.experimental.vp.strided.load(ptr %from, i64 8, <4 x i1> splat (i1 true), i32 4)
  call void @llvm.experimental.vp.strided.store(<4 x i32> %lanes, ptr align 4 %to, i16 %stride, <4 x i1> %mask, i32 %length)
  %none = call <4 x i32> @llvm.experimental.vp.strided.load(ptr null, i64 4, <4 x i1> %mask, i32 0)
  store volatile <4 x i32> %none, ptr @spare, align 4
  ret void
}

@spare = global [4 x i32] zeroinitializer

define i32 @main() {
  %last = getelementptr i32, ptr @words, i32 7
  call void @copy(ptr @words, ptr %last, i16 -8, <4 x i1> splat (i1 true), i32 3)
  call void @copy(ptr @wanted, ptr @words, i16 4, <4 x i1> <i1 true, i1 false, i1 false, i1 false>, i32 4)
  %got = load i256, ptr @words, align 4
  %right = load i256, ptr @wanted, align 4
  %differs = icmp ne i256 %got, %right
  %status = zext i1 %differs to i32
  ret i32 %status
}
