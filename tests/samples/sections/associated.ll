@live = global i32 1, section "live_data"
@dead = global i32 1, section "dead_data"
@live.note = internal global [4 x i8] c"live", section "notes", align 1, !associated !0
@dead.note = internal global [4 x i8] c"dead", section "notes", align 1, !associated !1
@embedded = private constant [2 x i8] c"BC", section ".llvmbc", !exclude !2
@llvm.compiler.used = appending global [3 x ptr] [ptr @live.note, ptr @dead.note, ptr @embedded], section "llvm.metadata"

define i32 @main() nounwind {
  %value = load i32, ptr @live
  ret i32 %value
}

@__aeabi_unwind_cpp_pr0 = global i32 0

!llvm.commandline = !{!3}
!0 = !{ptr @live}
!1 = !{ptr @dead}
!2 = !{}
!3 = !{!"clang -O2"}
