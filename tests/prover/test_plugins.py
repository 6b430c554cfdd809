"""Code that uses a plug-in's instructions."""

import random
import subprocess

import pytest

import backsaw
from backsaw.mir.encoding import place
from backsaw.mir.ops import Field
from backsaw.soundness.fields import numbers_in
from backsaw.targets.arm.fields import modified_immediates, with_sign
from tests.harness.build import ROOT
from tests.prover.tools import BACKSAW, VARIANTS, assemble, function

TARGETS = ["riscv64", "riscv32", "mips", "mips64el", "mips32r6", "powerpc", "powerpc64le", "arm", "thumb"]
ISAS = {"ri": "riscv", "mi": "mips", "po": "powerpc", "ar": "arm", "th": "arm"}
HEAD = """
from backsaw.mir import generic as G
from backsaw.mir.encoding import branch_target
from backsaw.mir.means import UNKNOWN, State, sets
from backsaw.mir.ops import BRANCHES, EFFECTS, LOADS, STORES, Field, Op, opposites
from backsaw.plugins.registers import Pairs
from backsaw.select.patterns import variable, x, y, z
from backsaw.targets.ISA.custom import custom, rd, rs1, rs2

at = rs2.place[0][2]
old = rd.but("old", tied=0)
"""
# An instruction for each kind of operand. The immediates take the four low bits of the second source.
KINDS = """
scaled = Field("scaled", [(2, 1, at + 3), (3, 3, at)], low=-32, high=28, step=4)
count = Field("count", [(0, 4, at)], low=1, high=16, encode=lambda number: 16 - number)
MIX = custom("mix", 1, means=G.XOR(G.AND(rs1, 0xFF), rs2))
GATHER = Op("gather {rd}, {rs1}, {rs2}", [rd], [old, rs1, rs2], custom.bits(2), means=G.OR(old, G.XOR(rs1, rs2)))
FROM = Op("from {rd}, {rs1}, {scaled}", [rd], [rs1, scaled], custom.bits(3), means=G.SUB(scaled, rs1))
SMEAR = Op("smear {rd}, {rs1}, {count}", [rd], [rs1, count], custom.bits(4), means=G.XOR(rs1, G.SHL(rs1, count)))
GET = custom("get", 5, flags=LOADS, means=G.SEXTLOAD(G.XOR(rs1, rs2)).sized(2))
PUT = Op("put {rs1}, {rs2}", [], [rs1, rs2], custom.bits(6), STORES, means=G.STORE(G.CTLZ(rs1), rs2).sized(1))


def extend(target):
    select, word = target.patterns.select, target.word
    target.add_instructions(MIX, GATHER, FROM, SMEAR, GET, PUT)
    select(G.XOR(G.AND(x, 0xFF), y).of(word), MIX(x, y))
    select(G.OR(variable(z), G.XOR(x, y)).of(word), GATHER(z, x, y))
    select(G.SUB(scaled, x).of(word), FROM(x, scaled))
    select(G.XOR(x, G.SHL(x, count)).of(word), SMEAR(x, count))
    select(G.SEXTLOAD(G.XOR(x, y)).sized(2), GET(x, y))
    select(G.STORE(G.CTLZ(x).of(word), y).sized(1), PUT(x, y))
    target.rules.of(G.CTLZ).legal_for(word)
"""
BODIES = {
    "mix": "%t = and W %a, 255; %r = xor W %t, %b",
    "gather": "%t = xor W %a, %b; %r = or W %c, %t",
    "from": "%r = sub W -20, %a",
    "smear": "%t = shl W %a, 16; %r = xor W %a, %t",
    "get": "%t = xor W %a, %b; %p = inttoptr W %t to ptr; %h = load i16, ptr %p; %r = sext i16 %h to W",
    "put": "%t = call W @llvm.ctlz.W(W %a, i1 0); %n = trunc W %t to i8; %p = inttoptr W %b to ptr; "
    "store i8 %n, ptr %p; %r = add W %c, 0",
}
FAULTS = {
    "MIX(x, y))": "MIX(y, x))",
    "GATHER(z, x, y))": "GATHER(x, z, y))",
    "FROM(x, scaled))": "FROM(x, -16))",
    "SMEAR(x, count))": "SMEAR(x, 15))",
    "GET(x, y))": "GET(x, x))",
    "PUT(x, y))": "PUT(y, y))",
}


def define(target, name, body):
    text = f"define W @{name}(W %a, W %b, W %c) nounwind {{; {body}; ret W %r; }};".replace(";", "\n")
    return text.replace("W", "i64" if "64" in target else "i32")


def plugin(folder, target, text):
    path = folder / "plugin.py"
    path.write_text((HEAD + text).replace("ISA", ISAS[target[:2]]))
    return path


def compiled(target, ir, path):
    return backsaw.compile(ir, triple=VARIANTS[target][0], filetype="obj", plugins=[path])


@pytest.mark.parametrize("target", TARGETS)
def test_right_code_is_proved_and_wrong_code_is_not(target, tmp_path):
    ir = "".join(define(target, name, body) for name, body in BODIES.items())
    path = plugin(tmp_path, target, KINDS)
    code = compiled(target, ir, path)
    results = backsaw.verify(ir, code, plugins=[path])
    assert [(each.status, each.trusted) for each in results] == [("proved", [name]) for name in BODIES]
    assert {each.status for each in backsaw.verify(ir, code)} == {"undecided"}

    wrong = KINDS
    for right, fault in FAULTS.items():
        wrong = wrong.replace(right, fault)
    path = plugin(tmp_path, target, wrong)
    for result in backsaw.verify(ir, compiled(target, ir, path), plugins=[path]):
        if result.function == "get":  # a stray read is never a refutation
            assert result.status != "proved"
        else:
            assert result.status == "refuted", str(result)
            assert result.counterexample.replay == f"not replayed: QEMU cannot run a plug-in's {result.function}"


BRANCH = """
from backsaw.targets.ISA import instructions

label, bits = LABEL
sources, common = [rs1, rs2, label], G.AND(rs1, rs2)
NONE = Op("bnone {rs1}, {rs2}, {label}", [], sources, bits[0], BRANCHES, means=G.BRANCH(G.EQ(common, 0)))
SOME = Op("bsome {rs1}, {rs2}, {label}", [], sources, bits[1], BRANCHES, means=G.BRANCH(common))
opposites(NONE, SOME)


def extend(target):
    target.add_instructions(NONE, SOME)
    target.patterns.select(G.BRANCH(G.EQ(G.AND(x, y), 0)), NONE(x, y))
    target.patterns.select(G.BRANCH(G.NE(G.AND(x, y), 0)), SOME(x, y))
"""
LABELS = {
    "riscv": "instructions.near, (0x2B, 0x102B)",
    "mips": "branch_target([(2, 10, 6)]), (custom.bits(0), custom.bits(1))",
    "powerpc": "branch_target([(2, 5, 21), (7, 4, 7)]), (custom.bits(0), custom.bits(1))",
    "arm": "branch_target([(1, 4, 12), (5, 4, 20)]), (custom.bits(0), custom.bits(1))",
}
TWO_WAYS = """%t = and W %a, %b; %z = icmp eq W %t, 0; %n = add W %c, 9; br i1 %z, label %yes, label %end; yes:;
    %p = inttoptr W %a to ptr; store W %b, ptr %p; %m = mul W %n, %b; br label %end; end:;
    %r = phi W [%m, %yes], [%n, %0]"""


@pytest.mark.parametrize("target", ["riscv64", "mips", "mips32r6", "powerpc64le", "arm", "thumb"])
def test_branches(target, tmp_path):
    ir, text = define(target, "f", TWO_WAYS), BRANCH.replace("LABEL", LABELS[ISAS[target[:2]]])
    swapped = text.replace("NONE(x, y)", "T").replace("SOME(x, y)", "NONE(x, y)").replace(" T)", " SOME(x, y))")
    for source, status in [(text, "proved"), (swapped, "refuted")]:
        path = plugin(tmp_path, target, source)
        (result,) = backsaw.verify(ir, compiled(target, ir, path), plugins=[path])
        assert (result.status, len(result.trusted)) == (status, 1), str(result)


def by_hand(folder, target, declarations, body, code):
    """The one instruction that `declarations` give is named OP."""
    path = plugin(folder, target, f"{declarations}\ndef extend(target):\n    BEFORE\n    target.add_instructions(OP)\n")
    path.write_text(path.read_text().replace("BEFORE", "PAIRS.add_to(target)" if "PAIRS" in declarations else "pass"))
    (result,) = backsaw.verify(define(target, "f", body), assemble(target, function(target, "f", code)), plugins=[path])
    return f"{result.status}: {result.reason}"


MIX = 'OP = custom("mix", 0, means=G.XOR(G.AND(rs1, 0xFF), rs2))'
MIX_IF = "%t = and W %a, 255; %m = xor W %t, %b; %z = icmp eq W %c, 0; %r = select i1 %z, W %m, W %a"


@pytest.mark.parametrize(
    ("target", "code", "status"),
    [
        ("arm", "cmp r2,#0; .inst 0x0e000001; bx lr", "proved"),
        ("arm", "cmp r2,#0; .inst 0x1e000001; bx lr", "refuted"),
        ("arm", "cmp r2,#0; .inst 0xee000001; bx lr", "refuted"),
        ("arm", "cmp r2,#0; .inst 0xfe000001; bx lr", "undecided"),
        ("arm", "cmp r2,#0; .inst 0x0e0f0001; bx lr", "undecided: the field rs1 of `mix` names the program counter"),
        ("thumb", "cmp r2,#0; .inst.n 0xbf08; .inst.w 0xee000001; bx lr", "proved"),
        ("thumb", "cmp r2,#0; .inst.n 0xbf18; .inst.w 0xee000001; bx lr", "refuted"),
        ("mips", "beqz $6,1f; .word 0x70851010; move $2,$4; 1: jr $31; nop", "proved"),
        ("mips", "move $2,$4; bnez $6,1f; .word 0x70851010; 1: jr $31; nop", "refuted"),
    ],
)
def test_conditions_and_delay_slots(target, code, status, tmp_path):
    assert by_hand(tmp_path, target, MIX, MIX_IF, code).startswith(status)


def test_a_mips_branch_has_a_slot_before_release_6(tmp_path):
    declaration = 'OP = Op("bx {rs1}, {label}", [], [rs1, branch_target([(2, 5, 6)])], custom.bits(0), BRANCHES, '
    declaration += "means=G.BRANCH(rs1))"
    body, code = "%r = add W %a, 0", ".word 0x70800050; move $2,$4; jr $31; nop"
    assert by_hand(tmp_path, "mips", declaration, body, code).startswith("proved")
    assert by_hand(tmp_path, "mips32r6", declaration, body, code).startswith("refuted")


def word(rd, rs1, rs2):
    return f".insn r 0x2b, 0, 0, {rd}, {rs1}, {rs2}"


def test_two_results(tmp_path):
    declaration = 'OP = Op("pop {rd}, {rs1}, {rs2}", [rd, rs1], [rs1.but(tied=1), rs2], custom.bits(0), LOADS, '
    declaration += "means=[G.LOAD(rs1), G.ADD(rs1, rs2)])"
    body = "%p = inttoptr W %a to ptr; %v = load W, ptr %p; %n = add W %a, %b; %r = sub W %v, %n"
    for code, status in [
        (f"{word('a2', 'a0', 'a1')}; sub a0,a2,a0", "proved"),
        (f"{word('a2', 'a0', 'a1')}; sub a0,a0,a2", "refuted"),
        (word("a0", "a0", "a1"), "undecided: the declaration of `pop` does not allow this register for rs1"),
    ]:
        assert by_hand(tmp_path, "riscv64", declaration, body, f"{code}; ret").startswith(status)


def test_pairs(tmp_path):
    declaration = 'PAIRS = Pairs(64)\nboth = PAIRS.field("both", rd.place)\n'
    declaration += 'OP = Op("grow {both}, {rs1}", [both], [both.but(tied=0), rs1], custom.bits(0), '
    declaration += "means=G.ADD(both, G.ZEXT(rs1)))"
    body = "%s = add W %a, %c; %o = icmp ult W %s, %c; %k = zext i1 %o to W; %r = add W %b, %k"
    for code, status in [
        (f"{word('a0', 'a2', 'x0')}; mv a0,a1", "proved"),
        (word("a0", "a2", "x0"), "refuted"),
        (word("a1", "a2", "x0"), "undecided: the bits in the field both of `grow` stand for no operand"),
    ]:
        assert by_hand(tmp_path, "riscv32", declaration, body, f"{code}; ret").startswith(status)


TWIN = 'twin = Field("twin", rs2.place, low=-16, high=31)\nOP = Op("op {rd}, {rs1}, {twin}", [rd], [rs1, twin], 0x2B, '


@pytest.mark.parametrize(
    ("declaration", "outcome"),
    [
        ('OP = custom("op", 0, means=G.ADD(rs1, rs2))', "proved"),
        ('OP = custom("op", 0)', "undecided: the added instruction `op` has no meaning"),
        ('OP = custom("op", 0, means=G.ADD(rs1, State("sum")))', "undecided: `op` uses sum, which the prover does not"),
        ('OP = custom("op", 0, means=[G.ADD(rs1, rs2), sets(State("c"), 1)])', "undecided: `op` uses c,"),
        ('OP = custom("op", 0, flags=EFFECTS, means=G.ADD(rs1, rs2))', "undecided: `op` has the flag EFFECTS"),
        ('OP = custom("op", 0, means=G.ADD(rs1, UNKNOWN))', "refuted"),
        ('OP = custom("op", 0, means=G.ADD(G.ADD(rs1, rs2), G.SHL(0, rs2)))', "refuted"),  # any value, if too far
        (TWIN + "means=G.ADD(rs1, twin))", "undecided: the bits in the field twin of `op` stand for both -4 and 28"),
    ],
)
def test_what_a_meaning_leaves_open(declaration, outcome, tmp_path):
    code = f"mv t3,a1; {word('a0', 'a0', 't3')}; ret"
    assert by_hand(tmp_path, "riscv64", declaration, "%r = add W %a, %b", code).startswith(outcome)


@pytest.mark.parametrize(
    ("target", "imports", "read", "code"),
    [
        ("arm", "FLAGS", "FLAGS[2]", "cmp r0,r1; .inst 0xee020000; bx lr"),
        ("powerpc", "CA", "CA", "subfc 6,4,3; .long 0x58650000; blr"),
        ("powerpc", "CR0", "G.XOR(CR0[0], 1)", "cmplw 3,4; .long 0x58650000; blr"),
    ],
)
def test_the_targets_own_flags(target, imports, read, code, tmp_path):
    declaration = f"from backsaw.targets.ISA.meanings import {imports}\n"
    declaration += f'OP = custom("op", 0, sources=1, means=G.ADD(rs1, G.AND({read}, 1)))'
    body = "%t = icmp uge W %a, %b; %k = zext i1 %t to W; %r = add W %c, %k"
    assert by_hand(tmp_path, target, declaration, body, code).startswith("proved")
    assert by_hand(tmp_path, target, declaration, body.replace("uge", "ugt"), code).startswith("refuted")


def test_a_standard_instruction_needs_no_meaning(tmp_path):
    declaration = 'OP = Op("andn {rd}, {rs1}, {rs2}", [rd], [rs1, rs2], 0x40007033)'
    body = "%n = xor W %b, -1; %r = and W %a, %n"
    assert by_hand(tmp_path, "riscv64", declaration, body, ".word 0x40b57533; ret").startswith("proved")


def test_every_number_of_a_field_is_found_again():
    rng, codes = random.Random(1), modified_immediates(False)
    fields = [
        Field("split", [(1, 4, 8), (5, 6, 25), (11, 1, 7)], low=-2048, high=2046, step=2),
        Field("wrapping", [(0, 5, 3)], low=1, high=32),
        Field("thirds", [(0, 4, 0)], low=0, high=45, step=3, encode=lambda number: number // 3),
        with_sign("magnitude", [(0, 8, 0)], 255, 23),
        Field("fixed", low=7, high=7),
    ]
    cases = [(field, rng.randrange(field.low, field.high + 1, field.step)) for field in fields for _ in range(50)]
    rotated = Field("rotated", [(0, 12, 0)], accepts=codes.__contains__, encode=codes.__getitem__)
    for field, number in cases + [(rotated, number) for number in rng.sample(sorted(codes), 50)]:
        assert numbers_in(field, place(field, number) | 1 << 40) == [number], field.name


def test_the_command(tmp_path):
    """The plug-in sees the features that it is given."""
    text = KINDS.replace("select, word =", 'if "xmix" not in target.options.features: return\n    select, word =')
    path, ir = plugin(tmp_path, "riscv64", text), define("riscv64", "f", BODIES["mix"])
    (tmp_path / "f.ll").write_text(ir)
    (tmp_path / "f.o").write_bytes(assemble("riscv64", function("riscv64", "f", ".insn r 0x2b,1,0,a0,a0,a1; ret")))
    command = [*BACKSAW, "verify", "f.ll", "f.o", "--plugin", path, "-mattr=+xmix"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "f: proved\n  trusted: the meaning of mix\n")
    assert backsaw.verify(ir, tmp_path / "f.o", plugins=[path])[0].status == "undecided"
    with pytest.raises(backsaw.CompileError, match="cannot read the plug-in"):
        backsaw.verify(ir, tmp_path / "f.o", plugins=["absent.py"])
    with pytest.raises(backsaw.CompileError, match="only for plug-ins"):
        backsaw.verify(ir, tmp_path / "f.o", features="+xmix")


@pytest.mark.parametrize("target", ["riscv64", "riscv32"])
def test_the_thead_example(target):
    bodies = [
        "%t = shl W %b, 2; %r = add W %a, %t",
        "%t = lshr W %a, 7; %r = and W %t, 8191",
        "%r = call W @llvm.ctlz.W(W %a, i1 0)",
        "%t = icmp eq W %a, 0; %r = select i1 %t, W %b, W %c",
        "%t = mul W %a, %b; %r = sub W %c, %t",
        "%p = inttoptr W %a to ptr; %q = getelementptr i16, ptr %p, W %b; %h = load i16, ptr %q; %r = zext i16 %h to W",
        "%p = inttoptr W %a to ptr; %q = getelementptr W, ptr %p, W %b; store W %c, ptr %q; %r = add W %c, 0",
    ]
    ir, path = "".join(define(target, f"f{n}", body) for n, body in enumerate(bodies)), ROOT / "examples/thead.py"
    results = backsaw.verify(ir, compiled(target, ir, path), plugins=path)
    assert [str(each) for each in results if each.status != "proved" or not each.trusted] == []
