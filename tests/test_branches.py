"""Selects, branches and the order of blocks follow their costs and the IR's hints, and keep their meaning."""

import math
import operator
import random
import re
import struct

import pytest

import backsaw
from tests.test_optimisations import RISCV, code, guarded, loop

X86, AARCH64 = "x86_64-linux-gnu", "aarch64-linux-gnu"
UNPREDICTABLE = ", !unpredictable !{}"
RISCV_BRANCH = r"\bb(eq|ne|lt|ge|le|gt)"
THREE = "i64 @f(i64 %a, i64 %b, i64 %d)"
POWERPC64, DOUBLES = "powerpc64le-linux-gnu", "double @f(double %a, double %b, double %d)"
FLOAT_CHOICE = "%c = fcmp ole double %a, %b\n%r = select i1 %c, double %d, double {}\nret double %r"
LATE_TERM = """%x = load i64, ptr %p
  %late = mul i64 %x, %a
  %t = xor i64 %late, %b
  %y = mul i64 %late, HOLE
  %u = xor i64 %t, HOLE
  store i64 %y, ptr %p
  ret i64 %u"""
SMALL_SUM = """%x = load i32, ptr %p
  %y = load i8, ptr %q
  %small = lshr i32 %x, HOLE
  %byte = zext i8 %y to i32
  %sum = add i32 %small, %byte
  %r = zext i32 %sum to i64
  ret i64 %r"""


def weights(*numbers):
    return ', !prof !{!"branch_weights", ' + ", ".join(f"i32 {number}" for number in numbers) + "}"


def choice(first, second, hint="", before="%c = icmp ult i64 %a, %b"):
    return f"{before}\n%r = select i1 %c, i64 {first}, i64 {second}{hint}\nret i64 %r"


def diamond(test, hint="", work="add i64 %b, %d"):
    return f"""{test}
      br i1 %c, label %x, label %y{hint}
      x: %p = {work}
      br label %join
      y: %q = lshr i64 %b, 3
      br label %join
      join: %r = phi i64 [%p, %x], [%q, %y]
      ret i64 %r"""


def look_ups(last_row):
    """Three from rows of one table, in a long block."""
    lines = ["%v0 = add i64 %a, 1"]
    for n, row in enumerate([1024, 1024, last_row, 0, 0]):
        lines.append(f"""%s{n} = lshr i64 %v{n}, 3
          %i{n} = and i64 %s{n}, 248
          %p{n} = getelementptr i8, ptr %p, i64 %i{n}
          %q{n} = getelementptr i8, ptr %p{n}, i64 {row}
          %x{n} = load i64, ptr %q{n}
          %v{n + 1} = xor i64 %x{n}, %v{n}""")
    return "\n".join([*lines, "ret i64 %v5"])


def sides(first, hint=""):
    """The call with 1 is on the true side."""
    calls = [f"call i32 @h(i32 {number})\nret i64 {number}0" for number in (1, 2)]
    return guarded(first, *calls).replace("label %otherwise", f"label %otherwise{hint}")


def cases(value, hint=""):
    table = " ".join(f"i64 {n}, label %case{n}" for n in range(1, 8))
    arms = "".join(f"case{n}:\ncall i32 @h(i32 {n})\nret i64 {n}0\n" for n in range(1, 8))
    return f"switch i64 {value}, label %default [{table}]{hint}\n{arms}default:\nret i64 0"


LOW_BIT = "%s = HOLE i64 %a, %d\n%bit = and i64 %s, 1\n%c = icmp eq i64 %bit, 0"
LESS = "%c = icmp ult i64 %a, %b"
EXPECT = f"{LESS}\n%w = zext i1 %c to i64\n".replace("%c", "%t") + "%e = call i64 HOLE\n%c = icmp ne i64 %e, 0"
SECOND_FIRST = r"li a0, 2;.*li a0, 1;"
TRIANGLE = f"""entry: {LESS}
  br i1 %c, label %side, label %join HOLE
  side: store volatile i64 0, ptr null
  br label %join
  join: call void @g()
  call void @g()
  call void @g()
  ret i64 0"""
HASH = "%h = phi i64 [0, %entry], [%s, %loop]\n%v = load volatile i64, ptr %p\n%m = mul i64 HOLE, 33\n"
HASH += "%w = load volatile i64, ptr %p\n%s = add i64 %m, %w\nstore volatile i64 %s, ptr %p"
ROW = "%b = load volatile i8, ptr %p\n%k = zext i8 %b to i64\n%e = getelementptr i32, ptr %p, i64 %k\n"
ROW += "%f = getelementptr i8, ptr %e, i64 HOLE\nload volatile i32, ptr %f"
STORE = "store volatile i64 %i, ptr %p\n"
LOOP = "void @f(ptr %p, i64 %n)"

# As in test_optimisations.py.
CASES = [
    ("mask-for-zero", RISCV, THREE, choice("%d", "HOLE"), "0", "5", f"!{RISCV_BRANCH}"),
    ("mask-for-ones", RISCV, THREE, choice("HOLE", "%d"), "-1", "-2", f"!{RISCV_BRANCH}"),
    ("mask-unless-lopsided", RISCV, THREE, choice("%d", 0, "HOLE"), weights(1, 9), weights(1, 99), f"!{RISCV_BRANCH}"),
    ("mask-if-unpredictable", RISCV, THREE, choice("%d", "%a", "HOLE"), UNPREDICTABLE, "", f"!{RISCV_BRANCH}"),
    (
        "mask-for-a-stirred-bit",
        RISCV,
        THREE,
        choice("%b", "%x", before=f"{LOW_BIT}\n%x = xor i64 %b, 77"),
        "xor",
        "add",
        f"!{RISCV_BRANCH}",
    ),
    (
        "constant-before-its-branch",
        RISCV,
        THREE,
        choice("HOLE", "%d", before=f"store i64 %d, ptr null\n{LESS}"),
        "7",
        "%a",
        r"li \w+, 7;[^:]* bltu",
    ),
    ("branch-if-lopsided", X86, THREE, choice("%d", "%a", "HOLE"), weights(99, 1), weights(9, 1), "!cmov"),
    (
        "branch-round-a-division",
        AARCH64,
        THREE,
        choice("%q", "%a", before=f"%q = HOLE i64 %d, %b\n{LESS}"),
        "udiv",
        "mul",
        r"b\.\w+ .*udiv",
    ),
    ("select-if-unpredictable", X86, THREE, diamond(LESS, "HOLE"), UNPREDICTABLE, "", "cmov"),
    ("select-for-a-stirred-bit", AARCH64, THREE, diamond(LOW_BIT), "xor", "add", "csel"),
    ("no-division-speculated", X86, THREE, diamond(LESS, UNPREDICTABLE, "HOLE i64 %b, %d"), "sub", "udiv", "cmov"),
    (
        "one-branch-if-unpredictable",
        RISCV,
        THREE,
        sides("%u = icmp ult i64 %a, %b\n%v = icmp ult i64 %a, %d\n%c = and i1 %u, %v", "HOLE"),
        UNPREDICTABLE,
        "",
        "sltu",
    ),
    (
        "second-test-takes-its-load",
        X86,
        "i64 @f(i64 %a, ptr %p)",
        sides("%l = load i64, ptr %p\nHOLE\n%u = icmp ult i64 %a, 9\n%v = icmp eq i64 %l, 4\n%c = and i1 %u, %v"),
        "",
        "store i64 %a, ptr %p",
        r"cmpq \$4, \(",
    ),
    (
        "float-mask",
        X86,
        "double @f(double %a, double %b, double %d)",
        "%c = fcmp ole double %a, %b\n%r = select i1 %c, double %d, double %a HOLE\nret double %r",
        "",
        weights(1, 999),
        "andnps",
    ),
    ("vsx-mask", POWERPC64, DOUBLES, FLOAT_CHOICE.format("%a HOLE"), "", weights(1, 999), "xxsel"),
    (
        "vsx-skips-division",
        POWERPC64,
        DOUBLES,
        "%q = HOLE double %a, %d\n" + FLOAT_CHOICE.format("%q"),
        "fmul",
        "fdiv",
        "xxsel",
    ),
    ("vsx-relation", POWERPC64, DOUBLES, FLOAT_CHOICE.format("%a").replace("ole", "HOLE"), "ugt", "one", "xxsel"),
    ("shared-row", POWERPC64, "i64 @f(ptr %p, i64 %a)", look_ups("HOLE"), "1024", "2048", r"addi %r\d+, %r3, 1024"),
    (
        "late-term-last",
        POWERPC64,
        "i64 @f(ptr %p, i64 %a, i64 %b, i64 %d)",
        LATE_TERM,
        "%d",
        "%late",
        r"xor %r\d+, %r5, %r6",
    ),
    ("small-sum", POWERPC64, "i64 @f(ptr %p, ptr %q)", SMALL_SUM, "2", "0", "!clrldi"),
    ("weights-order", RISCV, THREE, sides(LESS, "HOLE"), weights(1, 9), weights(9, 1), SECOND_FIRST),
    (
        "expect",
        RISCV,
        THREE,
        sides(EXPECT),
        "@llvm.expect.i64(i64 %w, i64 0)",
        "@llvm.expect.i64(i64 %w, i64 1)",
        SECOND_FIRST,
    ),
    (
        "expect-with-probability",
        RISCV,
        THREE,
        sides(EXPECT),
        "@llvm.expect.with.probability.i64(i64 %w, i64 1, double 0.25)",
        "@llvm.expect.with.probability.i64(i64 %w, i64 1, double 0.75)",
        SECOND_FIRST,
    ),
    ("rare-side-apart", RISCV, THREE, TRIANGLE, weights(1, 50), weights(2, 3), r"ret;.*sd zero"),
    (
        "favourite-case",
        RISCV,
        THREE,
        cases("%a", weights(1, 1, 1, 1, 1, "HOLE", 1, 1)),
        "90",
        "5",
        r"li (\w+), 5;[^:]* b(eq|ne) a0, \1",
    ),
    (
        "expected-case",
        RISCV,
        THREE,
        "%e = call i64 @llvm.expect.i64(i64 %a, i64 HOLE)\n" + cases("%e"),
        "5",
        "50",
        r"li (\w+), 5;[^:]* b(eq|ne) a0, \1",
    ),
    ("hash-by-shift", X86, LOOP, loop(HASH), "%h", "%v", "!imul"),
    (
        "table-row",
        AARCH64,
        LOOP,
        loop(ROW),
        "1024",
        "8",
        r"ldr w\d+, \[x\d+, x\d+, lsl #2\]",
    ),
    (
        "table-index",
        RISCV,
        "i64 @f(i64 %a)",
        "%s = lshr i64 %a, 16\n%m = and i64 %s, 255\n%r = shl i64 %m, HOLE\nret i64 %r",
        "3",
        "4",
        "!slli",
    ),
]


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_it_happens_and_stops_at_its_edge(case):
    _, triple, signature, body, within, beyond, pattern = case
    for filling, applies in [(within, True), (beyond, False)]:
        text = code(triple, signature, body.replace("HOLE", filling))
        assert bool(re.search(pattern.removeprefix("!"), text)) == (applies != pattern.startswith("!")), text


@pytest.mark.parametrize(("stores", "wanted"), [(2, True), (30, False)])
def test_only_short_loops_are_aligned(stores, wanted):
    text = backsaw.compile(f"define {LOOP} {{\n{loop(STORE * stores)}\n}}", triple=X86)
    assert (".p2align" in text.partition("\nf:\n")[2]) == wanted


ORDERS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt}
ORDERS["ge"] = operator.ge
STEPS = {"add": operator.add, "sub": operator.sub, "or": operator.or_, "xor": operator.xor}
HINTS = ["", "", UNPREDICTABLE, UNPREDICTABLE, weights(1, 999), weights(999, 1), weights(0, 0)]
SAMPLE = ["riscv64", "riscv32", "x86_64", "aarch64", "thumb1"]


def signed(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def integer_test(rng, bits):
    """Its IR, and what it computes."""
    kind, order, bit = rng.randrange(4), rng.choice(list(ORDERS)), 1 << rng.choice([0, 0, 3, bits - 1])
    mixed = f"%m = xor i{bits} %a, %b\n"
    if kind == 0:
        test = f"%t = and i{bits} %m, {bit}\n%c = icmp {'eq' if order < 'h' else 'ne'} i{bits} %t, 0"
        return mixed + test, lambda a, b: ((a ^ b) & bit == 0) == (order < "h")
    sign = "" if order in ("eq", "ne") else "s" if kind < 3 else "u"
    if kind == 1:
        return f"{mixed}%c = icmp {sign}{order} i{bits} %m, 0", lambda a, b: ORDERS[order](a ^ b, 0)
    wrap = (lambda number: number % (1 << bits)) if sign == "u" else int
    return f"%c = icmp {sign}{order} i{bits} %a, %b", lambda a, b: ORDERS[order](wrap(a), wrap(b))


def integer_choice(rng):
    bits = rng.choice([8, 32, 32, 64, 64])
    type, (test, holds), step, hint = f"i{bits}", integer_test(rng, bits), rng.choice(list(STEPS)), rng.choice(HINTS)
    shift, scale = rng.randrange(4, bits), rng.randint(1, 3)
    work = f"%x = {step} {type} %a, %b\n%y = {step} {type} %b, %a\n"
    work += f"%high = lshr {type} %a, {shift}\n%field = and {type} %high, 63\n%z = shl {type} %field, {scale}\n"
    arms = {"%a": lambda a, b: a, "%b": lambda a, b: b, "%x": STEPS[step], "%y": lambda a, b: STEPS[step](b, a)}
    arms["%z"] = lambda a, b: (a % (1 << bits) >> shift & 63) << scale
    arms |= {str(number): lambda a, b, number=number: number for number in (0, -1, 64)}
    first, second = rng.sample(rng.choice([list(arms), ["%a", "%x", "%y"], ["%b", "0", "-1"]]), 2)
    end = f"%r = select i1 %c, {type} {first}, {type} {second}{hint}"
    if rng.random() < 0.3:
        end = f"br i1 %c, label %yes, label %no{hint}\nyes:\nbr label %join\nno:\nbr label %join\njoin:\n"
        end += f"%r = phi {type} [{first}, %yes], [{second}, %no]"
    edges = [0, -1, 1, 1 << bits - 1, (1 << bits - 1) - 1, *(rng.getrandbits(bits) for _ in range(4))]
    rows = [[signed(rng.choice(edges), bits) for _ in range(2)] for _ in range(6)]
    rows = [(a, b, signed(arms[first if holds(a, b) else second](a, b), bits)) for a, b in rows]
    return type, type, f"{work}{test}\n{end}", rows


def float_choice(rng):
    type, bits, form = rng.choice([("float", "i32", "fi"), ("double", "i64", "dq")])
    order, unordered = rng.choice(list(ORDERS)), rng.random() < 0.5
    first, second = rng.sample(["%a", "%b", "0.0", "-0.0", "2.5"], 2)
    body = f"%c = fcmp {'u' if unordered else 'o'}{order} {type} %a, %b\n"
    body += f"%s = select i1 %c, {type} {first}, {type} {second}{rng.choice(HINTS)}\n%r = bitcast {type} %s to {bits}"
    rows = []
    for _ in range(6):
        a, b = (rng.choice([0.0, -0.0, 1.5, -3.0, math.nan]) for _ in range(2))
        chosen = first if (unordered if math.isnan(a + b) else ORDERS[order](a, b)) else second
        result = a if chosen == "%a" else b if chosen == "%b" else float(chosen)
        spelt = [f"0x{struct.pack('>d', number).hex()}" for number in (a, b)]
        rows.append((*spelt, struct.unpack(form[1], struct.pack(form[0], result))[0]))
    return type, bits, body, rows


@pytest.mark.cases(choose=lambda machine, sweep: list("123456") if sweep else ["1"] * (machine.name in SAMPLE))
def test_every_form_of_choice_gives_the_chosen_value(build, case):
    build.level = 2
    rng, functions, checks = random.Random(f"{build.machine}{case}"), [], []
    for number in range(60):
        type, result, body, rows = (float_choice if number % 4 == 0 else integer_choice)(rng)
        functions.append(f"define {result} @f{number}({type} %a, {type} %b) {{\n{body}\nret {result} %r\n}}")
        for row, (a, b, wanted) in enumerate(rows):
            name = f"n{number}.{row}"
            checks += [f"%{name} = call {result} @f{number}({type} {a}, {type} {b})"]
            checks += [f"%{name}.ok = icmp eq {result} %{name}, {wanted}"]
            checks += [f"br i1 %{name}.ok, label %{name}.on, label %wrong{number}\n{name}.on:"]
    wrong = [f"wrong{number}:\nret i32 {number + 1}" for number in range(len(functions))]
    text = "\n".join([*functions, "define i32 @main() noinline optnone {", *checks, "ret i32 0", *wrong, "}"])
    build.run(build.link(build.compile(build.write("choices.ll", text))))


@pytest.mark.parametrize(("triple", "selects"), [(POWERPC64, True), ("powerpc-linux-gnu", False)])
def test_an_absolute_value_takes_isel_where_there_is_one(triple, selects):
    text = code(triple, "i32 @f(i32 %a)", "%r = call i32 @llvm.abs.i32(i32 %a, i1 0)\nret i32 %r")
    assert ("isel" in text) == selects
    assert ("srawi" in text) != selects
