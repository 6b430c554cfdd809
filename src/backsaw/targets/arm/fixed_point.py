"""What fixed-point arithmetic in plain C comes to: clamps, saturated results and the high word of a product."""

from backsaw.ir.types import I32
from backsaw.legalize.legalizer import Legalizer
from backsaw.legalize.rules import Rules
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op
from backsaw.select.matcher import Match
from backsaw.select.patterns import Patterns, constant, other_constant, w, x, y, z
from backsaw.stdlib import cache, partial
from backsaw.targets.arm.fields import register
from backsaw.targets.arm.instructions import Wide
from backsaw.targets.arm.isa import may_set_q


class Bounded(dict[Value, tuple[Op, Value, int]]):
    """The results of a minimum or a maximum with a constant, which the legalizer has already made selects."""


def add_rules(rules: Rules, isa: Wide) -> None:
    if isa.core.version >= 6:
        rules.of(G.SMIN, G.SMAX, G.UMIN).custom_for(I32, partial(_clamp, isa))


def _clamp(isa: Wide, b: Legalizer, instr: Instr) -> Value | list[Value]:
    value, bound = instr.args
    if bound.kind != CONSTANT or not may_set_q(b.function):
        return b.default(instr)
    known = b.function.record(Bounded)
    first, source, other = known.get(value, (instr.op, value, 0))
    low, high = (bound.number, other) if instr.op is G.SMAX else (other, bound.number)
    # An unsigned minimum serves only once the value is known not to be negative.
    is_clamp = {first, instr.op} == {G.SMIN, G.SMAX} or (first is G.SMAX and instr.op is G.UMIN and not low)
    if is_clamp and high > 0 and is_power_of_two(high + 1) and low in (0, ~high):
        bits = high.bit_length() + (low < 0)
        clamped = b.machine(_saturate(isa, low < 0), source, bits)
        facts.assume(clamped, 32 if low else bits, high.bit_length() + 1)
        return clamped
    result = b.default(instr)[0]
    if result.kind == VIRTUAL:
        known[result] = (instr.op, value, bound.number)
    return result


@cache
def _saturate(isa: Wide, is_signed: bool) -> Op:
    width = Field("bits", [(0, 5, isa.pick(16, 0))], low=1, high=31 + is_signed, encode=lambda bits: bits - is_signed)
    bits = isa.pick(0xE6A00010, 0xF3000000) if is_signed else isa.pick(0xE6E00010, 0xF3800000)
    syntax = f"{'ssat' if is_signed else 'usat'} {{rd}}, #{{bits}}, {{rn}}"
    return isa.declare(Op(syntax, [isa.rd], [register("rn", isa.pick(0, 16)), width], bits))


def add_patterns(p: Patterns, isa: Wide) -> None:
    with_sign = isa.alu("eor", "asr")
    for test, kept in [(G.SLT(x, 0), other_constant), (G.SGT(x, -1), constant), (G.SGE(x, 0), constant)]:
        p.select(G.SELECT(test, constant, other_constant).of(I32), with_sign(kept, x, 31), _are_opposite)
    if isa.core.has_dsp:
        p.select(G.ADD(z, G.SMULH(x, y)), isa.smmla(x, y, z))
        p.select(G.ADD(z, G.SMUL_PAIR(x, y).second(w)), isa.smmla(x, y, z), lambda match: not match[w].uses)


def _are_opposite(match: Match) -> bool:
    return match[constant].number == ~match[other_constant].number
