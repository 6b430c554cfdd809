; Each frozen value is one valid value of its type, whatever produced the poison. The exit status names the check.
@two = global i8 2
@seventy = global i64 70
@ones = global i64 -1
@huge = global double 1.0e300
@cell = global i64 0
@never = global i32 0

; What the bits say, after a trip through memory.
define internal i64 @hidden(i64 %x) noinline {
  store volatile i64 %x, ptr @cell
  %again = load volatile i64, ptr @cell
  ret i64 %again
}

define internal i64 @dirty() noinline {
  ret i64 u0x123456789ABCDEF0
}

define internal signext i32 @nothing() noinline {
entry:
  %flag = load volatile i32, ptr @never
  %taken = icmp ne i32 %flag, 0
  br i1 %taken, label %set, label %join
set:
  %real = load volatile i32, ptr @never
  br label %join
join:
  %maybe = phi i32 [ %real, %set ], [ undef, %entry ]
  ret i32 %maybe
}

define internal i1 @loaded_bit() noinline {
  %bit = load volatile i1, ptr @two
  %frozen = freeze i1 %bit
  %wide = zext i1 %frozen to i64
  %seen = call i64 @hidden(i64 %wide)
  %ok = icmp ult i64 %seen, 2
  ret i1 %ok
}

define internal i1 @long_shift() noinline {
  %amount = load volatile i64, ptr @seventy
  %all = load volatile i64, ptr @ones
  %byte = and i64 %all, 255
  %poison = lshr i64 %byte, %amount
  %frozen = freeze i64 %poison
  %small = icmp ult i64 %frozen, 256
  %seen = call i64 @hidden(i64 %frozen)
  %really = icmp ult i64 %seen, 256
  %ok = icmp eq i1 %small, %really
  ret i1 %ok
}

define internal i1 @returned_word() noinline {
  call i64 @dirty()
  %poison = call signext i32 @nothing()
  %frozen = freeze i32 %poison
  %wide = sext i32 %frozen to i64
  %seen = call i64 @hidden(i64 %wide)
  %raised = add i64 %seen, 2147483648
  %ok = icmp ult i64 %raised, 4294967296
  ret i1 %ok
}

define internal i1 @conversion() noinline {
  %huge = load volatile double, ptr @huge
  %poison = fptoui double %huge to i7
  %frozen = freeze i7 %poison
  %wide = zext i7 %frozen to i64
  %seen = call i64 @hidden(i64 %wide)
  %ok = icmp ult i64 %seen, 128
  ret i1 %ok
}

define internal i1 @member(i64 %x) noinline {
  %partial = insertvalue { i64, <2 x i32> } poison, i64 %x, 0
  %frozen = freeze { i64, <2 x i32> } %partial
  %lanes = extractvalue { i64, <2 x i32> } %frozen, 1
  %bits = bitcast <2 x i32> %lanes to i64
  %seen = call i64 @hidden(i64 %bits)
  %kept = extractvalue { i64, <2 x i32> } %frozen, 0
  %same = icmp eq i64 %seen, %bits
  %intact = icmp eq i64 %kept, 77
  %ok = and i1 %same, %intact
  ret i1 %ok
}

; Freezing changes no value that is not poison: here, a signalling NaN.
define internal i1 @signalling(float %x) noinline {
  %frozen = freeze float %x
  %bits = bitcast float %frozen to i32
  %ok = icmp eq i32 %bits, u0x7FA00001
  ret i1 %ok
}

define i32 @main() {
  %ok1 = call i1 @loaded_bit()
  %ok2 = call i1 @long_shift()
  %ok3 = call i1 @returned_word()
  %ok4 = call i1 @conversion()
  %ok5 = call i1 @member(i64 77)
  %ok6 = call i1 @signalling(float bitcast (i32 u0x7FA00001 to float))
  %c6 = select i1 %ok6, i32 0, i32 6
  %c5 = select i1 %ok5, i32 %c6, i32 5
  %c4 = select i1 %ok4, i32 %c5, i32 4
  %c3 = select i1 %ok3, i32 %c4, i32 3
  %c2 = select i1 %ok2, i32 %c3, i32 2
  %c1 = select i1 %ok1, i32 %c2, i32 1
  ret i32 %c1
}
