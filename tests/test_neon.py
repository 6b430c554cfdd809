"""NEON on AArch64: its encodings against the assembler, arm_neon.h against GCC, and the forms that idioms select."""

import random
import re

import pytest

import backsaw
from backsaw.errors import CompileError
from backsaw.mir.code import Instr, immediate
from backsaw.mir.encoding import place
from backsaw.mir.template import write_instruction
from backsaw.targets.aarch64.neon import instructions as N
from backsaw.targets.aarch64.neon.unit import unit
from backsaw.targets.aarch64.registers import Q, X
from tests.harness.headers import differing, header
from tests.harness.peer import on

TRIPLE = "aarch64-linux-gnu"


def every_instruction(rng):
    neon = unit()
    for name, row in N.ROWS.items():
        for width in row.widths if name != "frecpx" else []:
            yield N.neon(name, width)
            if width < 64 and not (width == 32 and "s" in row.shapes):
                yield N.neon(name, width, False)
    for width, lanes in N.LANES.items():
        yield from [lanes.splat, lanes.splat_lane, lanes.to_integer, lanes.to_float, lanes.insert, lanes.move]
        yield from (N.by_lane(name, width) for name in ("fmul", "fmla", "fmls") if width > 16)
        for factor in neon.interleavings:
            yield N.interleaved(rng.random() < 0.5, factor, width, width == 64 or rng.random() < 0.5, rng.randrange(28))
    yield from [N.EXT, N.TBL, N.TBX]


@pytest.mark.cases(choose=on("aarch64"))
def test_encodings_are_the_assemblers(build):
    rng, lines, words = random.Random(1), [], []
    for op in every_instruction(rng):
        fields = op.defs + op.args
        values = [
            rng.choice(Q if field.type.bits == 128 else X[:31])
            if field.is_register
            else immediate(rng.randint(field.low, field.high))
            for field in fields
        ]
        write_instruction(Instr(op, values[: len(op.defs)], values[len(op.defs) :], None), pieces := [])
        lines.append("".join(pieces))
        words.append(op.bits | sum(place(field, value.number) for field, value in zip(fields, values, strict=True)))
    obj, raw = build.folder / "all.o", build.folder / "all.bin"
    build.step("assemble", [*build.gcc(), "-c", build.write("all.s", "".join(lines)), "-o", obj])
    build.step("extract", [f"{TRIPLE}-objcopy", "-O", "binary", "-j", ".text", obj, raw])
    theirs = memoryview(raw.read_bytes()).cast("I")
    assert [line for line, own, other in zip(lines, words, theirs, strict=True) if own != other] == []


# arm_neon.h


def prototypes(build):
    """Those of ARMv8.0 that both compilers have. GCC's header gives the types."""
    theirs = header(build, build.gcc(), "arm_neon.h").partition("armv8.2-a")[0]
    basic = re.sub(r'(?s)#pragma GCC target \("\+nothing\+(rdma|crypto)"\).*?pop_options', "", theirs)
    known = set(re.findall(r"\bv\w+(?=\()", header(build, ["clang-22"], "arm_neon.h")))
    found = re.findall(r"inline (\w+)\s+__attribute__ *\(\(.*\)\)\s+(v\w+) *\(([^)]*)\)", basic)
    return [one for one in found if one[1] in known and not re.search(r"float16|poly128|vreinterpret", " ".join(one))]


def immediate_for(result, name, parameters, type, position):
    if type in ("const int", "__const int", "int const", "int"):
        return "3" if "_n_" in name else "0" if "64x1" in result + parameters else "1"
    return None


def shares(machine, sweep):
    return range((16 if sweep else 1) * (machine.name == "aarch64"))


@pytest.mark.cases(choose=shares)
def test_intrinsics_give_what_they_give_with_gcc(build, case):
    chosen = prototypes(build)[case::16]
    assert len(chosen) > 150 and differing(build, "arm_neon.h", chosen, immediate_for) == []


def compiled(body, result="void", parameters="ptr %p", attributes="", **options):
    text = f"define {result} @f({parameters}) {attributes} {{\n{body}\n}}\n"
    return backsaw.compile(text, triple=TRIPLE, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("<4 x i32> @llvm.aarch64.neon.sdot.v4i32.v16i8(<4 x i32> %a)", "llvm.aarch64.neon.sdot is not supported"),
        ("<4 x i32> @llvm.aarch64.neon.sqadd.v4i32(<4 x i32> %a)", r"sqadd.v4i32 is not supported with the type"),
        ("<4 x i32> @llvm.aarch64.neon.pmul.v4i32(<4 x i32> %a, <4 x i32> %a)", "is not supported with the type"),
        ("<4 x i16> @llvm.aarch64.neon.rshrn.v4i16(<4 x i32> %a, i32 17)", "must be a constant from 1 to 16"),
    ],
)
def test_an_intrinsic_that_is_missing_is_a_located_error(call, message):
    with pytest.raises(CompileError, match=rf":2:\d+: .*{message}"):
        compiled(f"%r = call {call}\nret void", parameters="<4 x i32> %a")


# What idioms select


def mnemonics(text):
    return " ".join(re.findall(r"(?m)^\t([a-z]\w*)", text))


def on_bytes(lines, result="<16 x i8>"):
    """`%x` and `%y` are the arguments, extended to i32. `W` is their type."""
    body = f"%x = zext <16 x i8> %a to W; %y = zext <16 x i8> %b to W; {lines}; ret {result} %r"
    return compiled(body.replace("; ", "\n").replace("W", "<16 x i32>"), result, "<16 x i8> %a, <16 x i8> %b")


NARROWED = "%r = trunc W %t to <16 x i8>"


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("%s = add W %x, %y; %t = lshr W %s, splat (i32 1)", "uhadd"),
        ("%u = add W %x, splat (i32 1); %s = add W %u, %y; %t = lshr W %s, splat (i32 1)", "urhadd"),
        ("%s = mul W %x, %y; %t = lshr W %s, splat (i32 8)", "umull umull2 uzp2"),
        ("%s = mul W %x, %y; %t = lshr W %s, splat (i32 7)", "umull umull2 shrn shrn2"),
        ("%s = add W %x, %y; %t = call W @llvm.umin.v16i32(W %s, W splat (i32 255))", "uaddl uaddl2 uqxtn uqxtn2"),
        ("%s = sub W %x, %y; %t = call W @llvm.abs.v16i32(W %s, i1 0)", "uabdl uabdl2 uzp1"),
        ("%c = icmp sgt W %x, %y; %t = select <16 x i1> %c, W %x, W %y", "cmhi bsl"),
    ],
)
def test_an_idiom_takes_its_instructions(lines, wanted):
    assert mnemonics(on_bytes(f"{lines}; {NARROWED}")).replace("mov ", "") == f"{wanted} ret"


def test_a_limit_that_is_not_the_lanes_does_not_saturate():
    assert "uqxtn" not in on_bytes(
        f"%s = add W %x, %y; %t = call W @llvm.umin.v16i32(W %s, W splat (i32 254)); {NARROWED}"
    )


def thirds(count, volatile=""):
    picks = ", ".join(f"i32 {3 * at}" for at in range(16))
    body = f"%v = load {volatile} <{count} x i8>, ptr %p, align 1\n"
    body += f"%r = shufflevector <{count} x i8> %v, <{count} x i8> poison, <16 x i32> <{picks}>\nret <16 x i8> %r"
    return mnemonics(compiled(body, "<16 x i8>"))


def test_fields_are_loaded_apart_only_if_all_the_records_may_be_read():
    assert "ld3" in thirds(48) and "ld3" not in thirds(46) and "ld3" not in thirds(48, "volatile")


SUM = "%v = load <4 x i32>, ptr %p\n%s = add <4 x i32> %v, %v\nstore <4 x i32> %s, ptr %p\nret void"


@pytest.mark.parametrize(
    "without", [{"attributes": "noimplicitfloat"}, {"features": "-neon"}, {"features": "-fp-armv8"}], ids=str
)
def test_the_unit_can_be_forbidden(without):
    assert mnemonics(compiled(SUM)) == "ldr add str ret"
    assert not re.search(r"\b[vqds]\d", compiled(SUM, **without))
