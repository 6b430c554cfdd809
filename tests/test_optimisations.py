"""Each optimisation happens on a small input, and does not on one just past its edge."""

import re
import textwrap

import pytest

import backsaw

RISCV, MIPS, POWERPC = "riscv64-linux-gnu", "mips-linux-gnu", "powerpc64le-linux-gnu"
ARM, THUMB = "armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf"
DECLARATIONS = "\ndeclare void @g()\ndeclare i32 @h(i32)\ndeclare void @use(ptr)\n"


def code(triple, signature, body):
    """The function's labels and instructions, each line ending in a semicolon."""
    text = backsaw.compile(f"define {signature} nounwind {{\n{textwrap.dedent(body)}\n}}{DECLARATIONS}", triple=triple)
    lines = text.partition("\nf:\n")[2].partition(".Lfunc_end")[0].splitlines()
    return " ".join(" ".join(line.split()) + ";" for line in lines if not line.startswith("\t."))


def loop(body, step="1", type="i64"):
    """`body` runs for each %i below %n."""
    return f"""entry:
      br label %loop
    loop:
      %i = phi {type} [0, %entry], [%next, %loop]
      {body}
      %next = add {type} %i, {step}
      %done = icmp eq {type} %next, %n
      br i1 %done, label %exit, label %loop
    exit:
      ret void"""


def guarded(first, then, otherwise="ret i32 0"):
    return f"{first}\n  br i1 %c, label %then, label %otherwise\nthen:\n  {then}\notherwise:\n  {otherwise}"


def stores(*types):
    return "".join(f"store volatile {type} 0, ptr %p\n" for type in types) + "ret i32 0"


def switch(count):
    """HOLE follows the digit of each case."""
    cases = " ".join(f"i32 {n}HOLE, label %case{n}" for n in range(1, count + 1))
    arms = "".join(f"case{n}:\n%r{n} = call i32 @h(i32 {n})\nret i32 %r{n}\n" for n in range(1, count + 1))
    return f"switch i32 %a, label %default [{cases}]\n{arms}default:\nret i32 0"


IN_LOOP = r"(\.LBB\w+):;[^:]*\b{}\b[^:]*\1;"
# The name, the target, the signature, a body with HOLE, what fills it so that the optimisation applies, what fills it
# so that it must not, and a pattern that the code has only in the first case, or after "!" only in the second.
CASES = [
    (
        "fold-extension",
        RISCV,
        "i64 @f(ptr %p)",
        "%v = load i8, ptr %p\n%w = HOLE i8 %v to i64\nret i64 %w",
        "sext",
        "zext",
        r":; lb a0, 0\(a0\); ret;",
    ),
    (
        "drop-mask",
        RISCV,
        "i64 @f(i64 %a)",
        "%s = lshr i64 %a, HOLE\n%m = and i64 %s, 255\nret i64 %m",
        "56",
        "55",
        "!andi|slli",
    ),
    (
        "drop-unread-bits",
        RISCV,
        "void @f(ptr %p, i64 %a)",
        "%m = and i64 %a, HOLE\n%t = trunc i64 %m to i8\nstore i8 %t, ptr %p\nret void",
        "255",
        "127",
        "!andi",
    ),
    (
        "divide-by-multiplying",
        RISCV,
        "i32 @f(i32 %a, i32 %b)",
        "%q = udiv i32 %a, HOLE\nret i32 %q",
        "10",
        "%b",
        "!div",
    ),
    (
        "fold-offset",
        RISCV,
        "i64 @f(ptr %p)",
        "%q = getelementptr i8, ptr %p, i64 HOLE\n%v = load i64, ptr %q, align 8\nret i64 %v",
        "2040",
        "2048",
        "!add",
    ),
    (
        "fold-index",
        ARM,
        "i32 @f(ptr %p, i32 %i)",
        "%q = getelementptr HOLE, ptr %p, i32 %i\n%v = load i32, ptr %q\nret i32 %v",
        "i32",
        "[3 x i32]",
        r"lsl #2\]",
    ),
    (
        "forward-store",
        RISCV,
        "i64 @f(i64 %a)",
        "%s = alloca i64\nstore i64 %a, ptr %s\n%v = load HOLE i64, ptr %s\nret i64 %v",
        "",
        "volatile",
        r"!\bld\b",
    ),
    (
        "number-values",
        RISCV,
        "i64 @f(i64 %a, i64 %b)",
        "%x = mul i64 %a, %b\n%y = mul i64 %a, HOLE\n%z = sdiv i64 %x, %y\nret i64 %z",
        "%b",
        "%a",
        "!mul.*mul",
    ),
    ("delete-unused", RISCV, "void @f(ptr %p)", "%v = load HOLE i64, ptr %p\nret void", "", "volatile", r"!\bld\b"),
    (
        "hoist",
        RISCV,
        "void @f(ptr %p, i64 %n, i64 %a)",
        loop("%fresh = load volatile i64, ptr %p\n%v = mul i64 %a, HOLE\nstore volatile i64 %v, ptr %p"),
        "%a",
        "%fresh",
        "!" + IN_LOOP.format("mul"),
    ),
    (
        "step-pointer",
        RISCV,
        "void @f(ptr %p, i64 %n)",
        loop("%k = xor i64 %i, %n\n%q = getelementptr i32, ptr %p, i64 HOLE\nstore i32 1, ptr %q"),
        "%i",
        "%k",
        "!" + IN_LOOP.format("slli"),
    ),
    (
        "step-in-access",
        ARM,
        "void @f(ptr %p, i32 %n)",
        loop("%q = getelementptr HOLE, ptr %p, i32 %i\nstore volatile i32 1, ptr %q", type="i32"),
        "[3 x i32]",
        "[5000 x i32]",
        r"str r\w+, \[r\w+(\], #12|, #12\]!)",
    ),
    (
        "count-register",
        POWERPC,
        "void @f(ptr %p, i64 %n)",
        loop("store volatile i32 1, ptr %p\nHOLE"),
        "",
        "call void @g()",
        "bdnz",
    ),
    (
        "sink",
        RISCV,
        "i32 @f(i1 zeroext %c, i32 %a)",
        guarded("%m = mul i32 %a, %a", "ret i32 %m", "ret i32 HOLE"),
        "0",
        "%m",
        r"\bb(eq|ne)z?\b.*mul",
    ),
    ("tail-call", RISCV, "i32 @f(i32 %a)", "%r = HOLE call i32 @h(i32 %a)\nret i32 %r", "tail", "notail", "tail h"),
    (
        "shrink-wrap",
        RISCV,
        "i32 @f(i1 zeroext %c)",
        guarded("HOLE", "call void @g()\nret i32 1"),
        "",
        "call void @g()",
        r"\bb(eq|ne)z?\b.*addi sp, sp, -",
    ),
    (
        "merge-tails",
        RISCV,
        "i32 @f(i1 zeroext %c, ptr %p)",
        guarded("", stores("i64", *["i32"] * 6), stores("i8", *["HOLE"] * 6)),
        "i32",
        "i16",
        r"!(\bs[wh] zero.*){7}",
    ),
    ("jump-table", RISCV, "i32 @f(i32 %a)", switch(6), "", "000", r"\bjr\b"),
    (
        "fuse-compare",
        RISCV,
        "i32 @f(i64 %a, i64 %b, ptr %p)",
        guarded("%c = icmp HOLE i64 %a, %b", "store i8 0, ptr %p\nret i32 1"),
        "slt",
        "ult",
        r"\bb(lt|ge) a",
    ),
    (
        "reuse-flags",
        ARM,
        "i32 @f(i32 %a, i32 %b)",
        guarded("%s = sub i32 %a, %b\n%c = icmp eq i32 %s, HOLE", "%r = call i32 @h(i32 %s)\nret i32 %r"),
        "0",
        "5",
        "!cmp",
    ),
    (
        "record-form",
        POWERPC,
        "i32 @f(i64 %a, i64 %b, ptr %p)",
        guarded("%s = and i64 %a, %b\n%c = icmp eq i64 %s, HOLE", "ret i32 1", "store i64 %s, ptr %p\nret i32 0"),
        "0",
        "5",
        r"and\.",
    ),
    (
        "predicate",
        ARM,
        "i32 @f(i32 %a, ptr %p)",
        guarded("%c = icmp eq i32 %a, 3", "store volatile i32 %a, ptr %p\nHOLE\nbr label %otherwise"),
        "",
        "store volatile i32 %a, ptr %p\n" * 12,
        "streq",
    ),
    (
        "pair-loads",
        THUMB,
        "i32 @f(ptr %p)",
        "%q = getelementptr i32, ptr %p, i32 1\n%a = load HOLE i32, ptr %p, align 8\n"
        "%b = load HOLE i32, ptr %q, align 4\n%r = sub i32 %a, %b\nret i32 %r",
        "",
        "volatile",
        "ldrd|ldm",
    ),
    ("short-form", THUMB, "i32 @f(i32 %a)", "%r = add i32 %a, HOLE\nret i32 %r", "7", "4000", "adds r0"),
    (
        "compare-and-branch",
        THUMB,
        "i32 @f(i32 %a)",
        guarded("%c = icmp eq i32 %a, HOLE", "ret i32 7", "call void @g()\ncall void @g()\nret i32 0"),
        "0",
        "1",
        "cbn?z",
    ),
    *(
        (
            f"overwrite-the-source-that-dies-{triple}",
            triple,
            "void @f(ptr %p, i32 %a, i32 %b, i32 %c)",
            "".join(f"store volatile i32 %{name}, ptr %p\n" for name in "abb")
            + f"%t = icmp eq i32 %c, 0\n%r = {operation}\nstore volatile i32 %r, ptr %p\n"
            + "store volatile i32 %a, ptr %p\nstore volatile i32 HOLE, ptr %p\nret void",
            "%c",
            "%b",
            r"!\bmov[es]? ",
        )
        for triple, operation in [
            (ARM, "select i1 %t, i32 %b, i32 %a"),
            (MIPS, "select i1 %t, i32 %b, i32 %a"),
            ("thumbv6m-none-eabi", "and i32 %a, %b"),
        ]
    ),
    (
        "compare-the-source-that-is-overwritten",
        ARM,
        "i32 @f(i32 %a, i32 %b, ptr %p)",
        "%t = icmp slt i32 %a, %b\n%r = select i1 %t, i32 %a, i32 %b\nstore volatile i32 %r, ptr %p\n"
        "store volatile i32 %b, ptr %p\nret i32 HOLE",
        "%r",
        "%a",
        r"!\bmov ",
    ),
    (
        "fill-delay-slot",
        MIPS,
        "void @f(ptr %p)",
        "HOLE\nret void",
        "store i32 0, ptr %p",
        'call void asm sideeffect "sync", ""()',
        r"jr \$ra; sw",
    ),
    (
        "misaligned-copy",
        RISCV,
        "void @f(ptr %p, ptr %q)",
        "%v = load i64, ptr %q, align 1\n%w = add i64 %v, HOLE\nstore i64 %w, ptr %p, align 1\nret void",
        "0",
        "1",
        "!s[lr]li",
    ),
    *(
        (
            f"power-of-two-{test}",
            RISCV,
            "i1 @f(i64 %a)",
            f"%n = call i64 @llvm.ctpop.i64(i64 %a)\n%c = icmp {test} i64 %n, HOLE\nret i1 %c",
            str(count),
            str(count + 1),
            "!srli",
        )
        for test, count in [("eq", 1), ("ult", 2)]
    ),
    (
        "inline-copy",
        RISCV,
        "void @f(ptr %p, ptr %q)",
        "call void @llvm.memcpy.p0.p0.i64(ptr align 8 %p, ptr align 8 %q, i64 HOLE, i1 false)\nret void",
        "32",
        "3200",
        "!memcpy",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_it_happens_and_stops_at_its_edge(case):
    _, triple, signature, body, within, beyond, pattern = case
    for filling, applies in [(within, True), (beyond, False)]:
        text = code(triple, signature, body.replace("HOLE", filling))
        assert bool(re.search(pattern.removeprefix("!"), text)) == (applies != pattern.startswith("!")), text
