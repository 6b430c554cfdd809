"""Generated IR: the small modules that show fixed costs, and the shapes that show how cost grows with size."""

import itertools
import random

HELLO = """@text = private constant [13 x i8] c"hello, world\\00"
declare i32 @puts(ptr)
define i32 @main() {
  %written = call i32 @puts(ptr @text)
  ret i32 0
}
"""
TEN_INSTRUCTIONS = """define i32 @mix(ptr %p, i32 %x, i32 %y) {
  %at = getelementptr i32, ptr %p, i32 %x
  %old = load i32, ptr %at
  %sum = add i32 %old, %y
  %product = mul i32 %sum, %x
  %high = lshr i32 %product, 7
  %mixed = xor i32 %high, %sum
  %less = icmp slt i32 %mixed, %y
  %new = select i1 %less, i32 %mixed, i32 %old
  store i32 %new, ptr %at
  ret i32 %new
}
"""


def function(lines):
    return "\n".join(["declare i32 @outside(i32)", "define i32 @long(ptr %p, i32 %v0) {", "entry:", *lines, "}\n"])


def statements(count, has_allocas):
    """What a small language makes of `if a < b: c = c * a + p[k] else: c = c ^ b`, over eight variables."""
    lines, names, numbers, rng = ["entry:"], ["%x", "%y"] * 4, itertools.count(), random.Random(1)

    def assign(instruction):
        lines.append(f"{(name := f'%t{next(numbers)}')} = {instruction}")
        return name

    def read(variable):
        return assign(f"load i32, ptr %v{variable}") if has_allocas else names[variable]

    def write(variable, value):
        if has_allocas:
            lines.append(f"store i32 {value}, ptr %v{variable}")
        return value

    for variable, value in enumerate(names * has_allocas):
        lines.append(f"%v{variable} = alloca i32")
        write(variable, value)
    while sum(not line.endswith(":") for line in lines) < count:
        i, (a, b, c) = next(numbers), rng.sample(range(8), 3)
        lines += [f"br i1 {assign(f'icmp slt i32 {read(a)}, {read(b)}')}, label %yes{i}, label %no{i}", f"yes{i}:"]
        element = assign(f"load i32, ptr {assign(f'getelementptr i32, ptr %p, i32 {i % 1000}')}")
        yes = write(c, assign(f"add i32 {assign(f'mul i32 {read(c)}, {read(a)}')}, {element}"))
        lines += [f"br label %join{i}", f"no{i}:"]
        no = write(c, assign(f"xor i32 {read(c)}, {read(b)}"))
        lines += [f"br label %join{i}", f"join{i}:"]
        if not has_allocas:
            names[c] = assign(f"phi i32 [ {yes}, %yes{i} ], [ {no}, %no{i} ]")
    total = read(0)
    for variable in range(1, 8):
        total = assign(f"add i32 {total}, {read(variable)}")
    return "\n".join(["define i32 @mix(ptr %p, i32 %x, i32 %y) {", *lines, f"ret i32 {total}", "}\n"])


def many_functions(count):
    return "".join(TEN_INSTRUCTIONS.replace("@mix", f"@mix{i}") for i in range(count))


def many_blocks(count):
    """A chain of triangles, with calls and short loops, across which %v0 and %p stay live."""
    lines = ["br label %head0"]
    for i in range(count // 3):
        lines += [
            f"head{i}:",
            f"%loaded{i} = load volatile i32, ptr %p",
            f"%less{i} = icmp slt i32 %loaded{i}, %v{i}",
            f"br i1 %less{i}, label %side{i}, label %join{i}",
            f"side{i}:",
            f"%got{i} = call i32 @outside(i32 %v{i})" if i % 4 else f"%got{i} = load volatile i32, ptr %p",
            f"%again{i} = icmp eq i32 %got{i}, %v0",
            f"br i1 %again{i}, label %side{i}, label %join{i}",
            f"join{i}:",
            f"%v{i + 1} = phi i32 [ %loaded{i}, %head{i} ], [ %got{i}, %side{i} ]",
            f"br label %head{i + 1}",
        ]
    return function([*lines, f"head{count // 3}:", f"ret i32 %v{count // 3}"])


def many_instructions(count):
    """One block, in which each value is used again 40 steps later: more live values than registers."""
    lines = []
    for i in range(count // 4):
        lines += [
            f"%at{i} = getelementptr i32, ptr %p, i32 {i % 500}",
            f"%loaded{i} = load volatile i32, ptr %at{i}",
            f"%sum{i} = add i32 %loaded{i}, %v{i}",
            f"%v{i + 1} = {('xor', 'mul', 'sub')[i % 3]} i32 %sum{i}, %v{max(i - 40, 0)}",
        ]
    return function([*lines, f"ret i32 %v{count // 4}"])


def many_cases(count):
    """Dense runs far apart, which meet in one phi."""
    lines = ["switch i32 %v0, label %end [", *(f"i32 {i + i // 20 * 1000}, label %case{i}" for i in range(count)), "]"]
    for i in range(count):
        lines += [f"case{i}:", f"%got{i} = call i32 @outside(i32 {i})", "br label %end"]
    entries = "".join(f", [ %got{i}, %case{i} ]" for i in range(count))
    return function([*lines, "end:", f"%result = phi i32 [ 0, %entry ]{entries}", "ret i32 %result"])


def many_live_values(count):
    """Every value is loaded before any is used."""
    lines = [f"%loaded{i} = load volatile i32, ptr %p" for i in range(count // 2)]
    lines += [f"%v{i + 1} = xor i32 %v{i}, %loaded{i}" for i in range(count // 2)]
    return function([*lines, f"ret i32 %v{count // 2}"])


def many_exits(count):
    """Each block may leave for one phi, and each has a select and a local of its own."""
    lines = [f"%local{i} = alloca i32" for i in range(count)] + ["br label %test0"]
    for i in range(count):
        lines += [
            f"test{i}:",
            f"store volatile i32 %v{i}, ptr %local{i}",
            f"%loaded{i} = load volatile i32, ptr %p",
            f"%less{i} = icmp slt i32 %loaded{i}, %v0",
            f"%v{i + 1} = select i1 %less{i}, i32 %loaded{i}, i32 %v{i}",
            f"%done{i} = icmp eq i32 %v{i + 1}, {i * 7919}",
            f"br i1 %done{i}, label %end, label %test{i + 1}",
        ]
    entries = "".join(f", [ {i if i % 2 else f'%loaded{i}'}, %test{i} ]" for i in range(count))
    ending = [f"test{count}:", "br label %end", "end:", f"%result = phi i32 [ 0, %test{count} ]{entries}"]
    return function([*lines, *ending, "ret i32 %result"])


def many_states(count):
    """An interpreter: a switch in a loop, where half the cases only choose a constant."""
    lines = ["br label %loop", "loop:", "%state = phi i32 [ %v0, %entry ], [ %next, %join ]"]
    lines += ["switch i32 %state, label %end [", *(f"i32 {i}, label %case{i}" for i in range(count)), "]"]
    for i in range(count):
        lines += [f"case{i}:", f"%got{i} = {f'call i32 @outside(i32 {i})' if i % 2 else f'add i32 0, {i % 50}'}"]
        lines.append("br label %join")
    entries = ", ".join(f"[ %got{i}, %case{i} ]" for i in range(count))
    return function([*lines, "join:", f"%next = phi i32 {entries}", "br label %loop", "end:", "ret i32 %v0"])


# What grows, its generator, and the smaller of the two sizes.
GROWING = [
    ("functions", many_functions, 1000),
    ("blocks", many_blocks, 2400),
    ("instructions", many_instructions, 8000),
    ("switch cases", many_cases, 2000),
    ("live values", many_live_values, 2000),
    ("exits", many_exits, 1000),
    ("states", many_states, 1000),
]
