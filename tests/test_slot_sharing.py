"""Locals and spills share slots when their lifetimes are disjoint, and only then."""

import random

import pytest

from tests.harness.machines import MACHINES
from tests.harness.passes import functions_before, options_for
from tests.test_frames import SAMPLES, on

DECLARATIONS = """
declare void @use(ptr)
declare i32 @twice(ptr) returns_twice
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
"""
OPTIMISED = "\ndeclare void @mark() local_unnamed_addr\n"  # naive IR shares its slots later, in another way


def start(name, size=-1):
    return f"call void @llvm.lifetime.start.p0(i64 {size}, ptr %{name})\n"


def end(name):
    return f"call void @llvm.lifetime.end.p0(i64 -1, ptr %{name})\n"


def scope(name, inside=""):
    return f"{start(name)}call void @use(ptr %{name})\n{inside}{end(name)}"


def frame_size(body, machine="riscv64"):
    ir = f"{DECLARATIONS}define void @f(i1 %c) {{\n%a = alloca [1000 x i8]\n%b = alloca [1000 x i8]\n{body}ret void\n}}"
    options = options_for(MACHINES[machine])
    (size,) = {next(functions_before("layout", text, options)).frame.size for text in (ir, ir + OPTIMISED)}
    return size


LOOP = "br label %loop\nloop:\n{}br i1 %c, label %loop, label %out\nout:\n"


@pytest.mark.parametrize(
    ("body", "shares"),
    [
        (scope("a") + scope("b"), True),
        (LOOP.format(scope("a") + scope("b")), True),
        ("%p = getelementptr i8, ptr %a, i32 0\n" + scope("p") + scope("b"), True),
        (scope("a", scope("b")), False),
        (LOOP.format(scope("a") + start("b") + "call void @use(ptr %b)\n"), False),
        (scope("a") + "call void @use(ptr %b)\n" + end("b"), False),
        (scope("a") + scope("b").replace(start("b"), start("b", 10)), False),
        (scope("a") + "%p = select i1 %c, ptr %a, ptr %b\n" + scope("b", start("p")), False),
        (scope("a", "call i32 @twice(ptr %a)\n") + scope("b"), False),
    ],
    ids=["in turn", "in a loop", "cast", "nested", "around a loop", "no start", "in part", "unknown", "setjmp"],
)
def test_locals(body, shares):
    assert (frame_size(body) < 2000) == shares


def phases(count, between=""):
    text = ""
    for phase in range(count):
        text += "".join(f"%v{phase}.{at} = load volatile i64, ptr null\n" for at in range(100))
        text += between + "".join(f"store volatile i64 %v{phase}.{at}, ptr null\n" for at in range(100))
    return text


def test_spills():
    assert frame_size(phases(4)) < frame_size(phases(1)) * 1.2
    assert frame_size(phases(4, "call i32 @twice(ptr null)\n")) > frame_size(phases(1)) * 4


@on(usual=["mips", "thumb1"])
def test_recursion_fits_the_stack(build):
    build.level = 2
    build.run(build.link(build.compile(SAMPLES / "disjoint-locals.c")))


def random_function(chance, name):
    """Walks a random graph. Whenever a local is alive, as a bit in %alive says, it must hold its own number."""
    count, blocks = 6, 7
    text = f"define i32 @{name}() noinline {{\n%alive = alloca i32\n%fuel = alloca i32\n"
    text += "".join(f"%l{at} = alloca [{chance.randint(1, 9)} x i32], align {4 << at % 3}\n" for at in range(count))
    text += "store i32 0, ptr %alive\nstore i32 200, ptr %fuel\nbr label %b0\n"
    for block in range(blocks):
        text += f"b{block}:\n"
        mine = chance.sample(range(count), 2)
        lingers = chance.random() < 0.25
        steps = [(mine[0], True), (mine[1], chance.random() < 0.3), (mine[0], lingers), (mine[1], False)]
        for at, starts in steps:
            text += start(f"l{at}") + f"store i32 {at}, ptr %l{at}\n" if starts else ""
            text += f"call void @note(ptr %alive, i32 {at}, ptr %l{at}, i1 {str(starts).lower()})\n"
            text += "" if starts else end(f"l{at}")
        text += f"%way{block} = call i32 @next(ptr %fuel)\n"
        ways = [chance.randrange(blocks) for _ in range(2)]
        text += f"switch i32 %way{block}, label %out [i32 0, label %b{ways[0]} i32 1, label %b{ways[1]}]\n"
    return text + "out:\nret i32 0\n}\n"


CHECKER = """
#include "check.h"
static int *places[8];
void note(int *alive, int number, int *place, _Bool starts) {
    places[number] = place;
    for (int at = 0; at < 8; at++) if (*alive >> at & 1) CHECK(*places[at] == at);
    *alive = (*alive & ~(1 << number)) | starts << number;
}
int next(int *fuel) { static unsigned state; return --*fuel ? (state = state * 1103515245 + 12345) >> 16 & 1 : 2; }
"""


@on(usual=["powerpc"])
def test_random_lifetimes(build, sweep):
    build.level = 2
    names = [f"f{seed}" for seed in range(200 if sweep else 25)]
    ir = (
        DECLARATIONS
        + "declare void @note(ptr, i32, ptr, i1 zeroext)\ndeclare i32 @next(ptr)\ndeclare i32 @failures()\n"
    )
    ir += "".join(random_function(random.Random(name), name) for name in names).replace(", i1 ", ", i1 zeroext ")
    assert any(function.frame.homes for function in functions_before("legalize", ir, options_for(build.machine)))
    calls = "".join(f"call i32 @{name}()\n" for name in names)
    ir += f"define i32 @main() {{\n{calls}%failed = call i32 @failures()\nret i32 %failed\n}}\n"
    checker = build.compile_with_gcc(build.write("checker.c", CHECKER))
    for text in (ir, ir + OPTIMISED):
        build.run(build.link(build.compile(build.write("lifetimes.ll", text)), checker))
