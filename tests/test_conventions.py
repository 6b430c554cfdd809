"""tailcc, preserve_most and preserve_all, alone and beside llc's code."""

import random

import pytest

import backsaw
from tests.harness.machines import MACHINES
from tests.harness.peer import llc_build, on

TYPES = ["i32", "i32", "i64", "i8", "float", "double"]
ROUNDS = 3


def constant(rng, type):
    return f"{rng.randint(-100, 100)}{'.0' * (type in ('float', 'double'))}"


def checks(number, arguments):
    """Compares each %aN with its constant."""
    lines = []
    for index, (type, value) in enumerate(arguments):
        compare = "fcmp oeq" if type in ("float", "double") else "icmp eq"
        lines += [f"%is{index} = {compare} {type} %a{index}, {value}", f"%ok{index} = zext i1 %is{index} to i32"]
        lines += [f"call void @check(i32 %ok{index}, i32 {100 * number + index})"]
    return lines


def ring(seed, convention, size=6, calls_out=True):
    """Functions that tail call each other in a ring, and the text that defines each, or declares it."""
    rng = random.Random(seed)
    counts = [rng.choice([0, 1, 3, 7, 12, 20]) for _ in range(size)]
    lists = [[(type, constant(rng, type)) for type in rng.choices(TYPES, k=count)] for count in counts]
    definitions, declarations = [], []
    for number, arguments in enumerate(lists):
        following = (number + 1) % size
        head = f"{convention} i32 @f{number}(i32 %left{''.join(f', {t} %a{i}' for i, (t, _) in enumerate(arguments))})"
        passed = []
        for type, value in lists[following]:  # our own arguments move to other places
            own = [f"%a{index}" for index, (other, _) in enumerate(arguments) if other == type]
            passed.append((type, value, rng.choice(own) if own and following else None))
        for index, (_, _, source) in enumerate(passed):
            if source:
                lists[following][index] = arguments[int(source[2:])]
        sent = "".join(f", {type} {source or value}" for type, value, source in passed)
        room = rng.choice(["i8, i32 8", "i8, i32 5000", "i8, i32 %left", "i8, i32 8, align 64"])
        callee = rng.choice([f"@f{following}", "%pointer"])
        body = [f"%room = alloca {room}", "call void @touch(ptr %room)", *checks(number, arguments)]
        body = body if calls_out and rng.random() < 0.8 else []
        body += ["%done = icmp eq i32 %left, 1", "br i1 %done, label %stop, label %on"]
        body += ["stop:", "call void @finish()", "ret i32 77", "on:", "%fewer = sub i32 %left, 1"]
        body += [f"%pointer = load volatile ptr, ptr @to{number}"]
        body += [f"%result = tail call {convention} i32 {callee}(i32 %fewer{sent})", "ret i32 %result"]
        table = f"@to{number} = internal global ptr @f{following}\n"
        definitions.append(f"{table}define {head} {{\n" + "\n".join(body) + "\n}\n")
        declarations.append(f"declare {head}\n")
    sent = "".join(f", {type} {value}" for type, value in lists[0])
    start = f"""define i32 @start(i32 %left) {{
  %first = call {convention} i32 @f0(i32 %left{sent})
  %second = call {convention} i32 @f0(i32 %left{sent})
  %sum = add i32 %first, %second
  ret i32 %sum
}}
define i32 @catching(i32 %left) personality ptr @__gxx_personality_v0 {{
entry:
  br label %again
again:
  %round = phi i32 [0, %entry], [%next, %pad]
  %result = invoke {convention} i32 @f0(i32 %left{sent}) to label %done unwind label %pad
pad:
  %caught = landingpad {{ ptr, i32 }} catch ptr null
  %thrown = extractvalue {{ ptr, i32 }} %caught, 0
  call ptr @__cxa_begin_catch(ptr %thrown)
  call void @__cxa_end_catch()
  %next = add i32 %round, 1
  br label %again
done:
  %total = add i32 %result, %round
  ret i32 %total
}}
"""
    return definitions, declarations, start


OUTSIDE = """declare void @check(i32, i32)
declare void @touch(ptr)
declare void @finish()
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
"""
DRIVER = """extern "C" {
void check(int, int);
int failures(void), start(int), catching(int);
static char *depths[8];
static int finished, throws;
void touch(char *room) { *room = 1; }
void finish(void) {
  depths[finished++] = (char *)__builtin_frame_address(0);
  if (throws && throws--) throw 1;
}
}
int main() {
  check(start(2) == 154 && start(602) == 154, 1);
  for (int i = 1; i < 4; i++) check(depths[0] - depths[i] < 64 && depths[i] - depths[0] < 64, 2);
  throws = 3;
  check(catching(%d) == 80, 3);
  for (int i = 5; i < 8; i++) check(depths[i] == depths[4], 4);
  return failures();
}
"""


def seeds(machine, sweep):
    return (range(8) if sweep else [list(MACHINES).index(machine.name)]) if machine.supports("c++") else []


def run_ring(build, seed, *objects):
    driver = build.compile_with_gcc(build.write("driver.cpp", DRIVER % (seed % 6 + 7)))
    build.run(build.link(*objects, driver, cxx=True))


@pytest.mark.both_levels
@pytest.mark.cases(choose=seeds)
def test_tailcc_jumps_whatever_the_arguments(build, case):
    """The stack is as deep after 600 calls as after none, and is put back after a return or an exception."""
    definitions, _, start = ring(case, "tailcc")
    run_ring(build, case, build.compile(build.write("ring.ll", OUTSIDE + start + "".join(definitions))))


@pytest.mark.cases(choose=lambda machine, sweep: range(6 if sweep else 2) if machine.name in ("arm", "thumb") else [])
def test_tailcc_beside_llc(build, case):
    """Only on ARM does llc implement it."""
    definitions, declarations, start = ring(case, "tailcc", calls_out=False)
    ours, theirs = definitions[::2] + declarations[1::2], definitions[1::2] + declarations[::2]
    objects = [
        build.compile(build.write("ours.ll", OUTSIDE + start + "".join(ours))),
        llc_build(build).compile(build.write("theirs.ll", OUTSIDE + "".join(theirs))),
    ]
    run_ring(build, case, *objects)


@pytest.mark.parametrize(
    ("triple", "arguments", "reason"),
    [
        ("riscv64-linux-gnu", ["i64"] * 200, "too much of the stack"),
        ("powerpc-linux-gnu", ["i64"] * 40, "too much of the stack"),
        ("riscv32-linux-gnu", ["i256"], "address of a copy"),
    ],
)
def test_a_tailcc_call_that_cannot_jump_is_refused(triple, arguments, reason):
    module = f"""declare tailcc void @g({", ".join(arguments)})
define tailcc void @f() {{
  tail call tailcc void @g({", ".join(f"{type} 1" for type in arguments)})
  ret void
}}"""
    with pytest.raises(backsaw.CompileError, match=reason) as raised:
        backsaw.compile(module, triple=triple)
    assert raised.value.line == 3


def keeping(convention, seed):
    """A callee that calls C, and a caller with more live values than C's conventions keep."""
    rng = random.Random(seed)
    values = [(type, constant(rng, type)) for type in ["i32"] * 26 + ["double"] * 24]
    callee = f"""define {convention} void @rare(i32 %a, double %b) noinline {{
  call void @spoil(i32 %a, double %b)
  ret void
}}
define {convention} i32 @giving(i32 %a) noinline {{
  call void @spoil(i32 5, double 2.5)
  %b = add i32 %a, 1
  ret i32 %b
}}
"""
    cells = "".join(f"@cell{index} = global {type} {value}\n" for index, (type, value) in enumerate(values))
    body = [f"%a{index} = load volatile {type}, ptr @cell{index}" for index, (type, _) in enumerate(values)]
    body += [f"call {convention} void @rare(i32 5, double 2.5)", f"%a50 = call {convention} i32 @giving(i32 8)"]
    body += [f"store volatile {type} %a{index}, ptr @cell{index}" for index, (type, _) in enumerate(values)]
    body += [*checks(1, [*values, ("i32", 9)]), "%status = call i32 @failures()", "ret i32 %status"]
    caller = cells + "define i32 @main() {\n" + "\n".join(body) + "\n}\n"
    return callee, caller, f"declare {convention} void @rare(i32, double)\ndeclare {convention} i32 @giving(i32)\n"


SPOIL = """#include "check.h"
void spoil(int a, double b) {
  CHECK(a == 5 && b == 2.5);
#ifdef __riscv
  __asm__ volatile(".irp r,t0,t1,t2,t3,t4,t5,t6,a0,a1,a2,a3,a4,a5,a6,a7\\n li \\\\r, 0\\n.endr\\n"
                   ".irp r,ft0,ft1,ft2,ft3,ft4,ft5,ft6,ft7,ft8,ft9,ft10,ft11,fa0,fa1,fa2,fa3,fa4,fa5,fa6,fa7\\n"
                   " fcvt.d.w \\\\r, zero\\n.endr");
#elif defined __aarch64__
  __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\\n mov x\\\\n, #0\\n.endr\\n"
                   ".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\\n"
                   " movi d\\\\n, #0\\n.endr");
#endif
}
"""
HELPERS = "declare void @spoil(i32, double)\ndeclare void @check(i32, i32)\ndeclare i32 @failures()\n"


def preserving(machine, sweep):
    is_usual = machine.isa in ("riscv", "arm", "x86", "aarch64")
    return ["preserve_mostcc", "preserve_allcc"] * (machine.main and (sweep or is_usual))


@pytest.mark.cases(choose=preserving)
def test_preserved_registers(build, case):
    callee, caller, declared = keeping(case, 1)
    spoil = build.compile_with_gcc(build.write("spoil.c", SPOIL))
    together = HELPERS + callee.replace("define", "define internal") + caller
    build.run(build.link(build.compile(build.write("together.ll", together)), spoil))
    ours = build.compile(build.write("callee.ll", HELPERS + callee))
    apart = build.write("caller.ll", HELPERS + declared + caller)
    build.run(build.link(ours, build.compile(apart), spoil))
    if build.machine.isa != "riscv" or case == "preserve_mostcc":  # llc refuses the other there
        build.run(build.link(ours, llc_build(build).compile(apart), spoil))


@pytest.mark.cases(choose=on("riscv64"))
def test_calling_llcs_preserve_most(build):
    """It keeps no float register. It also restores a0 over its result, so that function stays ours."""
    callee, caller, _ = keeping("preserve_mostcc", 2)
    rare, giving = callee.split("}\n", 1)
    spoiling = rare.replace("  ret", '  call void asm sideeffect "fcvt.d.w fs0, zero", "~{f8}"()\n  ret') + "}\n"
    theirs = llc_build(build).compile(build.write("rare.ll", HELPERS + spoiling))
    ours = HELPERS + "declare preserve_mostcc void @rare(i32, double)\n" + giving + caller
    spoil = build.compile_with_gcc(build.write("spoil.c", SPOIL))
    build.run(build.link(build.compile(build.write("caller.ll", ours)), theirs, spoil))


def test_a_caller_of_preserve_most_saves_nothing_but_its_return_address():
    module = """define internal preserve_mostcc void @rare() noinline {
  ret void
}
define i64 @f(i64 %a, i64 %b) {
  call preserve_mostcc void @rare()
  %sum = add i64 %a, %b
  ret i64 %sum
}"""
    assert backsaw.compile(module, triple="riscv64-linux-gnu").count("\tsd\t") == 1
