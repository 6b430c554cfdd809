"""Where arguments go, and what is remembered of it from one call to the next."""

import random
import re

import pytest

import backsaw
from backsaw import targets
from backsaw.ir.types import F32, F64, I8, I32, I64, I128, VOID
from backsaw.machine.options import Options
from backsaw.mir.calls import Parameter, Signature
from backsaw.targets.mips.abi import MipsAbi

RISCV, MIPS = "riscv64-linux-gnu", "mips-linux-gnu"
TRIPLES = [RISCV, "riscv32-linux-gnu", MIPS, "mips64-linux-gnuabi64", "powerpc-linux-gnu", "powerpc64le-linux-gnu"]
TRIPLES += ["armv7-linux-gnueabihf", "thumbv6-linux-gnueabi"]


def random_parameter(rng, word):
    type = rng.choice([I8, I32, I32, I64, I128, F32, F64, None])
    parameter = Parameter(type or word, [type or word])
    if type is None:
        parameter.byval, parameter.size, parameter.align = True, rng.randint(1, 40), rng.choice([1, 4, 8])
    return parameter


@pytest.mark.parametrize("triple", TRIPLES)
def test_no_two_arguments_share_a_place_and_all_keep_to_the_convention(triple):
    target, rng = targets.build(Options(triple=triple)), random.Random(triple)
    convention = target.convention("")
    allowed = {unit for register in convention.integers + convention.floats for unit in register.units}
    for _ in range(100):
        parameters = [random_parameter(rng, target.word) for _ in range(rng.randint(1, 20))]
        signature = Signature(parameters, Parameter(VOID, []), False, "")
        signature.convention = convention
        assignment = target.abi.assign(signature)
        units, offsets = [], []
        for parameter, placement in zip(parameters, assignment.parameters, strict=True):
            for piece in placement.pieces:
                units += piece.register.units if piece.register else []
                offsets += [] if piece.register else range(piece.offset, piece.offset + piece.type.bits // 8)
            if parameter.byval and not placement.indirect:
                offsets += range(placement.home, placement.home + parameter.size)
        assert len(units) == len(set(units)) and set(units) <= allowed
        assert len(offsets) == len(set(offsets)) and max(offsets, default=-1) < max(assignment.stack_size, 0)


def calls(*lines):
    body = "".join(f"  call {line}\n" for line in lines)
    return f"define void @caller(i8 %x, ptr %p) nounwind {{\n{body}  ret void\n}}\ndeclare void @f(i8)\n"


def test_calls_of_one_type_keep_their_own_attributes():
    module = calls("void %p(i8 signext %x)", "void %p(i8 zeroext %x)", "void %p(i8 %x)", "void %p(i8 signext %x)")
    before = backsaw.compile(module, triple=RISCV, opt=0).split("jalr")[:-1]
    assert [re.findall(r"srai|andi", text) for text in before] == [["srai"], ["andi"], [], ["srai"]]


def test_calls_of_one_symbol_keep_their_own_conventions():
    module = """define float @caller(float %x) nounwind {
      %a = call float @f(float %x)
      %b = call arm_aapcscc float @f(float %a)
      %c = call float @f(float %b)
      %d = tail call float @f(float %c)
      ret float %d
    }
    declare float @f(float)"""
    text = backsaw.compile(module, triple="armv7-linux-gnueabihf")
    assert re.findall(r"\t(bl?|vmov)\t", text) == ["bl", "vmov", "bl", "vmov", "bl", "b"]


def test_a_target_is_asked_once_how_to_reach_a_symbol(monkeypatch):
    asked, usual = [], MipsAbi.call
    monkeypatch.setattr(MipsAbi, "call", lambda *arguments: asked.append(1) or usual(*arguments))
    text = backsaw.compile(calls(*["void @f(i8 %x)"] * 5), triple=MIPS, pic=True)
    assert text.count("%call16(f)") == 5 and len(asked) == 1
