; Names, sections and strings that assembly text has to quote, and initialisers of odd shapes.
@"a b" = global i32 1
@"caf\C3\A9" = internal global i32 2
@"quote\22back\5Cslash" = private global i32 3
@"1st" = global i32 4, section "odd section"
@0 = private global i32 5
@text = constant [8 x i8] c"\22\5C\0A1\00#;\FF"
@bits = global <4 x i2> <i2 1, i2 2, i2 3, i2 0>
@wide = global { i8, i65, i24 } { i8 1, i65 -2, i24 65793 }
@empty = global {} zeroinitializer
@relative = constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @"caf\C3\A9" to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]

define internal i32 @"add-up;#"() noinline {
  %a = load volatile i32, ptr @"a b"
  %b = load volatile i32, ptr @"caf\C3\A9"
  %c = load volatile i32, ptr @"quote\22back\5Cslash"
  %d = load volatile i32, ptr @"1st"
  %e = load volatile i32, ptr @0
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %abcd = add i32 %ab, %cd
  %sum = add i32 %abcd, %e
  ret i32 %sum
}

define i32 @main() {
  %sum = call i32 @"add-up;#"()
  %ok1 = icmp eq i32 %sum, 15
  %text = load volatile <8 x i8>, ptr @text, align 1
  %text.bits = bitcast <8 x i8> %text to i64
  %wanted = bitcast <8 x i8> <i8 34, i8 92, i8 10, i8 49, i8 0, i8 35, i8 59, i8 255> to i64
  %ok2 = icmp eq i64 %text.bits, %wanted
  %bits = load volatile <4 x i2>, ptr @bits
  %lane = extractelement <4 x i2> %bits, i32 1
  %ok3 = icmp eq i2 %lane, 2
  %wide = load { i8, i65, i24 }, ptr @wide
  %i65 = extractvalue { i8, i65, i24 } %wide, 1
  %i24 = extractvalue { i8, i65, i24 } %wide, 2
  %ok4 = icmp eq i65 %i65, -2
  %ok5 = icmp eq i24 %i24, 65793
  %distance = load volatile i32, ptr @relative
  %found = getelementptr i8, ptr @relative, i32 %distance
  %two = load volatile i32, ptr %found
  %ok6 = icmp eq i32 %two, 2
  %r6 = select i1 %ok6, i32 0, i32 6
  %r5 = select i1 %ok5, i32 %r6, i32 5
  %r4 = select i1 %ok4, i32 %r5, i32 4
  %r3 = select i1 %ok3, i32 %r4, i32 3
  %r2 = select i1 %ok2, i32 %r3, i32 2
  %r1 = select i1 %ok1, i32 %r2, i32 1
  ret i32 %r1
}
