"""Bad IR gets an error at the token at fault, which each case here marks with ▶."""

import pytest

from backsaw import CompileError
from backsaw.ir.limits import MAX_INTEGER_BITS, MAX_LANES, MAX_MEMBERS, MAX_NESTING, MAX_VECTOR_BITS
from tests.harness.parsing import parse

DEEP = MAX_NESTING + 1
MODULES = [
    ("▶int main(void) { return 0; }", "expected a definition"),
    ("@x = global i8 0\n▶@x = global i8 1", "defined twice"),
    ("@x = global ptr ▶@y", "'@y' is not defined"),
    ("@x = global ▶%missing zeroinitializer", "no type is named"),
    ("@x = global i8 ▶1.5", "expected a value of type i8"),
    ("@x = global float ▶0.1", "float"),
    ("@x = global i8 0, align ▶3", "power of two"),
    ("@x = global [2 x i8] [i8 1▶]", "too few elements"),
    ("@x = global [1 x i8] [▶i16 1]", "element of type i8"),
    ('@x = global [2 x i8] ▶c"abc"', "[3 x i8]"),
    ('@x = global [3 x i8] ▶c"abc', "no closing quote"),
    ("@x = global i8 0 ▶1", "unexpected '1'"),
    ("@x = global i8 0, ▶comdat", "not defined"),
    ("@x = addrspace(▶1) global i8 0", "address spaces"),
    ("@x = global ▶x86_amx undef", "not supported"),
    ("@x = global ▶<vscale x 4 x i8> undef", "scalable"),
    ('▶@"" = global i8 0', "not a valid name"),
    ('▶@"a\\00b" = global i8 0', "not a valid name"),
    ("▶%loop = type { i8, %loop }", "contains itself"),
    ("%t = type opaque\n▶@x = global %t undef", "no size"),
    ('target datalayout = ▶"e-i32:7"', "'i32:7'"),
    ("declare void @f(▶void)", "a parameter cannot"),
    ("declare ▶internal void @f()", "linkage"),
    ("▶define void @f()", "no body"),
    ("define void @f() ▶{\n  ret void\n", "no closing"),
    ("define void @f() {\n▶}", "terminator"),
    (f"@x = global ▶i{MAX_INTEGER_BITS + 1} 0", f"{MAX_INTEGER_BITS} bits"),
    ("@x = global <4096 x ▶i4096> undef", f"{MAX_VECTOR_BITS} bits"),
    ("declare [4000000000 x i8] @f(▶)", f"{MAX_MEMBERS} members"),
    ("@x = global ▶i0 0", "bits"),
    (f"@x = global <▶{MAX_LANES + 1} x i8> undef", f"{MAX_LANES} lanes"),
    (f"@x = global [▶{'9' * 5000} x i8] undef", "expected a number"),
    (f"@x = global {'[1 x ' * MAX_NESTING}▶{'[1 x ' * 5000}", f"{MAX_NESTING} deep"),
    (f"@x = global i8 {'add (i8 ' * MAX_NESTING}▶{'add (i8 ' * 5000}", f"{MAX_NESTING} deep"),
    ("▶" + "".join(f"%t{i} = type {{ %t{i + 1} }}\n" for i in range(DEEP)) + f"%t{DEEP} = type {{}}", "deep"),
]
# Each goes into a function that has `i32 %n, ptr %p`, and that ends with `ret void`.
BODIES = [
    ("%x = ▶plus i32 1, 2", "expected an instruction"),
    ("%x = add i32 1 ▶2", "expected ','"),
    ("%x = add i64 ▶%n, 1", "'%n' has type i32, not i64"),
    ("%x = add i32 ▶%nowhere, 1", "not defined"),
    ("%x = add i32 ▶%y, 1\n%y = add i8 1, 1", "has type i8"),
    ("▶%x = add float 1.0, 2.0", "needs integers"),
    ("▶%n = add i32 1, 2", "defined twice"),
    ("▶%x = store i32 1, ptr %p", "no result"),
    ("▶%x = zext i32 %n to i8", "cannot zext"),
    ("▶%x = bitcast ptr %p to i64", "cannot bitcast"),
    ("%x = icmp ▶oeq i32 %n, 0", "predicate"),
    ("▶%x = select i1 true, i32 1, i8 2", "type i32"),
    ("▶%x = extractvalue { i8 } undef, 1", "no member 1"),
    ("▶%x = getelementptr { i8 }, ptr %p, i32 0, i32 %n", "number of a field"),
    ("▶%x = shufflevector <1 x i8> undef, <1 x i8> undef, <1 x i32> <i32 2>", "mask"),
    ("%x = load i32, ▶i32 %n", "type ptr"),
    ("%x = load ▶void, ptr %p", "no size"),
    ("%x = load atomic i32, ptr %p ▶release, align 4", "cannot be release"),
    ("▶%x = load atomic i32, ptr %p acquire", "needs an alignment"),
    ("▶%x = atomicrmw add ptr %p, i24 1 monotonic", "i24"),
    ("▶call void (i32) %p(i8 1)", "argument 1"),
    ("call void ▶@nowhere()", "not defined"),
    ("▶%x = call i32 @llvm.ctpop.i32(i32 1, i32 2)", "llvm.ctpop"),
    ("%b = trunc i32 %n to i1\n▶%x = call i32 @llvm.abs.i32(i32 1, i1 %b)", "must be a constant"),
    ("store i32 1, ptr %p, !dbg ▶!9", "not defined"),
    ("ret ▶i32 0\nnext:", "returns void"),
    ("br label ▶%nowhere\nnext:", "not defined"),
    ("br label ▶%n\nnext:", "expected a block"),
    ("▶br label %entry\nnext:", "entry block"),
    ("%x = add i32 1, 2\n▶next:", "terminator"),
    ("switch i32 %n, label %a [ i32 1, label %a ▶i32 1, label %a ]\na:", "twice"),
    ("▶%x = add i32 %x, 1", "dominate"),
    ("br i1 true, label %a, label %b\na:\n%x = add i32 1, 2\nbr label %b\nb:\n▶store i32 %x, ptr %p", "dominate"),
    ("br i1 true, label %a, label %b\na:\nbr label %b\nb:\n▶%x = phi i32 [ 1, %a ]", "each of 2"),
    ("br label %a\na:\n▶%x = phi i32 [ 1, %a ]", "more entries"),
    ("br label %a\na:\nfence seq_cst\n▶%x = phi i32 [ 1, %entry ]", "must come before"),
    ("▶invoke void %p() to label %a unwind label %a\na:", "landingpad"),
    ("▶%x = load [9999 x [9999 x {}]], ptr %p", f"{MAX_MEMBERS} members"),
    ("store [4000000000 x i8] ▶zeroinitializer, ptr %p", f"{MAX_MEMBERS} members"),
    ("▶musttail call void @f(i32 %n, ptr %p)\nfence seq_cst", "must follow a musttail"),
    ("%x = ▶catchswitch", "not supported"),
]
CASES = MODULES + [(f"define void @f(i32 %n, ptr %p) {{\nentry:\n{body}\nret void\n}}\n", why) for body, why in BODIES]
SAVED = {
    "plain": lambda text: text,
    "from Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "among comments": lambda text: '; "a\n\n\t' + text.replace("\n", ' ; } "\n\t'),
}


@pytest.mark.parametrize(("marked", "cause"), CASES, ids=[cause for _, cause in CASES])
def test_error(marked, cause):
    for save in SAVED.values():
        lines = save(marked).removeprefix("\ufeff").partition("▶")[0].split("\n")
        with pytest.raises(CompileError) as caught:
            parse(save(marked).replace("▶", ""))
        assert str(caught.value).startswith(f"in.ll:{len(lines)}:{len(lines[-1]) + 1}: error: ")
        assert cause in caught.value.message


def test_a_message_holds_no_control_character():
    with pytest.raises(CompileError) as caught:
        parse(b"@x = global \x1b[31m\0 0")
    assert caught.value.message == "expected a type, found '\\1B'"
