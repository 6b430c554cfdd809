; Most of LLVM IR's syntax, for the parser's tests and as a seed for its fuzzer. It is valid, and is never run.
source_filename = "every thing; {not a comment}.c"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

%node = type { ptr, i32, [2 x %pair] }
%pair = type <{ i8, double }>
%"class.with space" = type { <4 x i16>, {} }
%unknown = type opaque

$shared = comdat any

@text = private unnamed_addr constant [9 x i8] c"a\22;{\\}\FFz\00", align 1
@head = global %node { ptr @head, i32 -1, [2 x %pair] [%pair <{ i8 1, double 2.5e0 }>, %pair zeroinitializer] }
@"caf\C3\A9 au lait" = internal global %"class.with space" { <4 x i16> splat (i16 7), {} undef }, section ".data.x"
@outside = external global %unknown
@local = thread_local(initialexec) global i64 u0xFF, align 8
@floats = constant { float, half, fp128 } { float 0x3FF8000000000000, half 0xH3C00, fp128 0xL00000000000000003FFF000000000000 }
@field = global ptr getelementptr inbounds (%node, ptr @head, i32 0, i32 2, i64 1)
@distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr @field to i64), i64 ptrtoint (ptr @head to i64)) to i32)
@labels = constant [2 x ptr] [ptr blockaddress(@control, %left), ptr blockaddress(@control, %"the end")]
@other = weak alias i32, ptr @head
@0 = private constant i1 true

declare signext i32 @printf(ptr noundef, ...) #0
declare i32 @personality(...)
declare extern_weak void @optional(ptr sret(%node), ptr byval(%pair) align 8, i8 zeroext)

define linkonce_odr hidden i32 @shared(i32 %0, i128 %wide, float %real) #0 comdat {
  %2 = add nuw nsw i32 %0, 1 ; a comment with a "quote and a } brace
  %3 = sdiv exact i32 %2, -7
  %4 = or disjoint i32 %3, 256
  %narrow = trunc i128 %wide to i32
  %less = icmp samesign ult i32 %narrow, %4
  %sum = fadd fast float %real, 1.0
  %negated = fneg float %sum
  %long = fpext float %negated to double
  %ordered = fcmp ord double %long, 0.0
  %both = and i1 %less, %ordered
  %rounded = fptosi double %long to i32
  %chosen = select i1 %both, i32 %rounded, i32 poison
  %frozen = freeze i32 %chosen
  %pair = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %frozen, i32 %0)
  %low = extractvalue { i32, i1 } %pair, 0
  %count = tail call i32 @llvm.ctlz.i32(i32 %low, i1 false)
  ret i32 %count
}

define void @memory(ptr noalias %p, i64 %n, ...) {
entry:
  %list = alloca [4 x ptr], align 16
  %array = alloca i16, i64 %n
  call void @llvm.va_start.p0(ptr %list)
  %next = va_arg ptr %list, i64
  %at = getelementptr inbounds %node, ptr %p, i64 %next, i32 2, i64 1
  %whole = load volatile %pair, ptr %at, align 1
  %changed = insertvalue %pair %whole, i8 3, 0
  store %pair %changed, ptr %at
  call void @llvm.memcpy.p0.p0.i64(ptr align 2 %array, ptr @text, i64 9, i1 false)
  %seen = load atomic i16, ptr %array acquire, align 2
  %old = atomicrmw umin ptr %array, i16 %seen syncscope("singlethread") seq_cst
  %swap = cmpxchg weak ptr %array, i16 %old, i16 0 acq_rel monotonic, align 2
  fence release
  %mine = call ptr @llvm.threadlocal.address.p0(ptr @local)
  store atomic i64 %n, ptr %mine release, align 8
  ret void
}

define <2 x i8> @vectors(<4 x i8> %v, i32 %i) {
  %lane = extractelement <4 x i8> %v, i32 %i
  %with = insertelement <4 x i8> <i8 1, i8 2, i8 undef, i8 4>, i8 %lane, i32 0
  %mixed = shufflevector <4 x i8> %v, <4 x i8> %with, <2 x i32> <i32 7, i32 poison>
  %bits = bitcast <2 x i8> %mixed to <16 x i1>
  %any = call i1 @llvm.vector.reduce.or.v16i1(<16 x i1> %bits)
  %result = select i1 %any, <2 x i8> %mixed, <2 x i8> zeroinitializer
  ret <2 x i8> %result
}

define i32 @control(i8 %key, ptr %target) personality ptr @personality !dbg !3 {
entry:
  switch i8 %key, label %"the end" [
    i8 0, label %left
    i8 -1, label %loop
  ]
loop:
  %i = phi i32 [ 0, %entry ], [ %more, %again ]
  %printed = invoke i32 (ptr, ...) @printf(ptr @text, i32 %i) to label %again unwind label %pad, !dbg !5
again:
  %more = add i32 %i, %printed
    #dbg_value(i32 %more, !7, !DIExpression(), !5)
  %stop = icmp sgt i32 %more, 9
  br i1 %stop, label %jump, label %loop, !prof !6
jump:
  indirectbr ptr %target, [label %left, label %"the end"]
left:
  call void asm sideeffect "nop # {$0}", "r,~{memory}"(i8 %key)
  unreachable
pad:
  %thrown = landingpad { ptr, i32 } cleanup catch ptr @outside filter [1 x ptr] [ptr @head]
  resume { ptr, i32 } %thrown
"the end":
  ret i32 0
}

attributes #0 = { nounwind uwtable(sync) "frame-pointer"="all" "target-features"="+m,+a,+f,+d,+c" }

!llvm.module.flags = !{!0, !8}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "every thing.c", directory: "/")
!3 = distinct !DISubprogram(name: "control", file: !2, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, column: 3, scope: !3)
!6 = !{!"branch_weights", i32 1, i32 2000}
!7 = !DILocalVariable(name: "more", scope: !3)
!8 = !{i32 1, !"target-abi", !"lp64d"}
