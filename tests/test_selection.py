"""Flags, addressing modes, demanded bits and use counts."""

import itertools
import operator
import re
import struct

import pytest

import backsaw
from backsaw.driver.configure import build_target
from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.ops import Field, Op
from backsaw.select.patterns import Patterns, x, y
from backsaw.select.tables import table_for
from tests.harness.build import ROOT, Build
from tests.harness.machines import MACHINES
from tests.harness.table import Table
from tests.test_legalizer_rules import options_for
from tests.test_machine_ir import run
from tests.test_optimisations import ARM, MIPS, POWERPC, RISCV, THUMB, code, guarded

THUMB1, MIPS64 = "thumbv6-linux-gnueabi", "mips64el-linux-gnuabi64"
EDGES = [0, 1, 2, 7, 255, 256, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFF00, 0xFFFFFFFB, 0xFFFFFFFF]
CHECKED = {"sadd": operator.add, "uadd": operator.add, "ssub": operator.sub, "usub": operator.sub}
# Each gives %out: 5 if the flag is set, else the result.
USERS = {
    "branch": 'br i1 %c, label %yes, label %no|yes:|call void asm sideeffect "", ""()|br label %no|no:'
    "|%out = phi i32 [5, %yes], [%r, %entry]",
    "select": "%out = select i1 %c, i32 5, i32 %r",
    "number": "%n = zext i1 %c to i32|%f = freeze i32 %n|%d = sub i32 5, %r|%m = mul i32 %f, %d|%out = add i32 %r, %m",
}


def signed(number):
    return number - (number >> 31 << 32)


def checked(name, second):
    return f"""%pair = call {{i32, i1}} @llvm.{name}.with.overflow.i32(i32 %a, i32 {second})
        %r = extractvalue {{i32, i1}} %pair, 0
        %c = extractvalue {{i32, i1}} %pair, 1"""


def flag_machines(machine, sweep):
    return [""] * (machine.triple.startswith(("arm", "thumb")) and (machine.main or sweep))


@pytest.mark.cases(choose=flag_machines)
def test_overflow_reaches_each_kind_of_user(build, case):
    table, layout = Table(), "<3I"
    for (name, compute), (user, lines), second in itertools.product(
        CHECKED.items(), USERS.items(), ["%b", "%a", 1, 255, -5, -256, -(1 << 31), 123456789]
    ):
        rows = []
        for a, b in itertools.product(EDGES, EDGES if second == "%b" else [0]):
            other = {"%a": a, "%b": b}.get(second, second) % (1 << 32)
            exact = compute(signed(a), signed(other)) if name[0] == "s" else compute(a, other)
            wrapped = exact % (1 << 32)
            out = wrapped if exact == (signed(wrapped) if name[0] == "s" else wrapped) else 5
            rows.append((f"{a:#x}, {other:#x}", struct.pack(layout, a, b, 0), struct.pack(layout, a, b, out)))
        body = ["%a = load i32, ptr %p", "%q = getelementptr i32, ptr %p, i32 1", "%b = load i32, ptr %q"]
        body += [checked(name, second), *lines.split("|"), "%o = getelementptr i32, ptr %p, i32 2"]
        table.add(f"{name} {second} {user}", [*body, "store i32 %out, ptr %o"], rows)
    table.check(build)


@pytest.mark.parametrize("triple", [ARM, THUMB, THUMB1])
@pytest.mark.parametrize(
    ("name", "branch"), [("sadd", "vs|vc"), ("ssub", "vs|vc"), ("uadd", "hs|lo"), ("usub", "hs|lo")]
)
def test_a_checked_sum_sets_the_flags_for_its_branch(triple, name, branch):
    body = guarded(checked(name, "%b") + "\nstore i32 %r, ptr %p", "call void @g()\nunreachable", "ret i32 %r")
    text = code(triple, "i32 @f(i32 %a, i32 %b, ptr %p)", body)
    assert re.search(rf"{name[1:]}s r\d, r0, r1; str [^;]*; (it \w+; )?bx?({branch})", text), text


@pytest.mark.parametrize(
    ("between", "is_fused"), [("", True), ('call void asm sideeffect "cmp r0, r0", "~{cc}"()', False)]
)
def test_flags_do_not_outlive_what_may_change_them(between, is_fused):
    body = guarded(f"{checked('sadd', '%b')}\n{between}", "call void @g()\nunreachable", "ret i32 %r")
    assert ("adds" in code(ARM, "i32 @f(i32 %a, i32 %b)", body)) == is_fused


@pytest.mark.parametrize(("divisor", "divisions"), [("%b", 1), ("%c", 2)])
def test_a_remainder_follows_its_own_quotient(divisor, divisions):
    body = f"%q = udiv i32 %a, %b\n%r = urem i32 %a, {divisor}\n%s = xor i32 %q, %r\nret i32 %s"
    assert code(MIPS, "i32 @f(i32 %a, i32 %b, i32 %c)", body).count("divu") == divisions


@pytest.mark.parametrize(
    ("triple", "type", "step", "wanted"),
    [
        (ARM, "i32", "i32, ptr %p, i32 %i", r"ldr r0, \[r0, r1, lsl #2\]"),
        (ARM, "i16", "i16, ptr %p, i32 %i", r"lsl r1, r1, #1; ldrh r0, \[r0, r1\]"),
        (THUMB, "i16", "i16, ptr %p, i32 %i", r"ldrh.w r0, \[r0, r1, lsl #1\]"),
        (THUMB, "i32", "[4 x i32], ptr %p, i32 %i", r"lsls r1, r1, #4; ldr r0, \[r0, r1\]"),
        (THUMB1, "i8", "i8, ptr %p, i32 31", r"ldrb r0, \[r0, #31\]"),
        (THUMB1, "i8", "i8, ptr %p, i32 32", r"movs (r\d), #32; ldrb r0, \[r0, \1\]"),
        (POWERPC, "i64", "i8, ptr %p, i32 8", r"ld %r3, 8\(%r3\)"),
        (POWERPC, "i64", "i8, ptr %p, i32 6", r"li (%r\d+), 6; ldx %r3, %r3, \1"),
        (POWERPC, "double", "i8, ptr %p, i32 6", r"lfd %f1, 6\(%r3\)"),
        (MIPS, "float", "i8, ptr %p, i32 %i", r"lwxc1 \$f0, \$5\(\$4\)"),
        (MIPS, "i32", "i8, ptr %p, i32 %i", r"addu .* lw \$2, 0\("),
    ],
)
def test_an_access_takes_the_modes_that_it_has(triple, type, step, wanted):
    body = f"%q = getelementptr {step}\n%v = load {type}, ptr %q\nret {type} %v"
    text = code(triple, f"{type} @f(ptr %p, i32 %i)", body)
    assert re.search(wanted, text), text


@pytest.mark.parametrize(
    ("machine", "reach", "shifts", "steps"),
    [
        ("riscv64", (-2048, 2047), [], False),
        ("powerpc", (-32768, 32767), [0], True),
        ("thumb", (-255, 4095), [0, 1, 2, 3], True),
        ("thumb1", (0, 124), [0], False),
    ],
)
def test_passes_read_the_modes_from_the_instructions(machine, reach, shifts, steps):
    addressing = build_target(options_for(MACHINES[machine], 2)).patterns.addressing
    assert (addressing.lowest_offset, addressing.highest_offset) == reach
    assert [shift for shift in range(8) if addressing.has_index(shift)] == shifts
    assert addressing.can_step() == steps


@pytest.mark.parametrize(("operation", "is_extended"), [("xor", False), ("mul", True)])
def test_a_whole_source_is_extended_though_few_bits_are_read(operation, is_extended):
    body = (
        f"%t = trunc i64 %a to i32\n%r = {operation} i32 %t, %b\n%n = trunc i32 %r to i8\nstore i8 %n, ptr %p\nret void"
    )
    assert ("sll" in code(MIPS64, "void @f(i64 %a, i32 signext %b, ptr %p)", body)) == is_extended


def test_only_a_guard_that_chooses_among_equals_lets_demand_through():
    register = Field("r", type=I32)
    plain, special = (Op(name, [register], [register, register]) for name in ("plain", "special"))
    p = Patterns()
    p.select(G.ADD(x, y), plain(x, y))
    p.select(G.ADD(x, y), plain(y, x), lambda match: match[y].uses == 1)
    p.select(G.ADD(x, y), special(x, y), lambda match: match[y].signed_bits == 1)
    assert [matcher.is_direct for matcher in table_for(p, G.ADD).matchers] == [False, True, True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("p.select(G.BRANCH(x), on(x, lambda condition: BEQ(x, x)))", "the target has none"),
        ("p.test(G.EQ(x, y), 0, G.XOR(x, y))", "the instruction that sets the flags"),
        (
            "p.test(G.EQ(x, y), 0, XOR(x, y)); p.select(G.BRANCH(x), on(x, lambda c: BEQ(x, z)))",
            "`z` is not on the left",
        ),
        ("p.test(G.EQ(x, y), 0, XOR(x, y)); p.select(G.BRANCH(x), on(x, lambda c: BEQ(x)))", "takes 2 operands"),
        ("p.select(G.LOAD(address), LW(x, 0))", "`address` must be the last operand"),
        ("p.select(G.LOAD(address), LW(x, x, address))", "has no base and offset"),
    ],
)
def test_a_faulty_declaration_is_reported_at_its_line(line, message, tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(f"""from backsaw.mir import generic as G
from backsaw.select.patterns import address, on, x, y, z
from backsaw.targets.riscv.instructions import BEQ, LW, XOR
def extend(target):
    p = target.patterns; {line}
""")
    with pytest.raises(backsaw.CompileError) as caught:
        backsaw.compile("", triple=RISCV, plugins=[plugin])
    assert caught.value.line == 5 and message in caught.value.message


RECOUNT = """
from backsaw.mir.code import VIRTUAL


def check(function):
    if function.has_use_counts:
        sources = [arg for block in function.blocks for instr in block.instrs for arg in instr.args]
        counts = {value: 0 for block in function.blocks for instr in block.instrs for value in instr.defs}
        for source in sources:
            assert source.replacement is None
            if source.kind == VIRTUAL:
                counts[source] += 1
        assert all(value.uses == count for value, count in counts.items() if value.kind == VIRTUAL)
        print("checked")


def extend(target):
    for name in "combine conditions loops lift strength select hoist number prune".split():
        target.add_pass(name, check, keeps_uses=True)
"""


@pytest.mark.parametrize("name", ["mips", "powerpc64le", "thumb"])
def test_use_counts_are_right_while_they_are_said_to_be(name, tmp_path, capsys):
    (plugin := tmp_path / "recount.py").write_text(RECOUNT)
    text = Build(MACHINES[name], 2, tmp_path).front_end(ROOT / "tests/budget/kernels.c").read_text()
    run(text, f"--plugin={plugin}", "-j1", machine=MACHINES[name])
    assert capsys.readouterr().out.count("checked") > 50
