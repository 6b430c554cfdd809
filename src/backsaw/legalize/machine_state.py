"""Counters, caches and the rounding mode, for targets that say nothing more."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.errors import Unsupported
from backsaw.ir.types import I32, I64, VOID, Type
from backsaw.legalize.repeat import Repeat
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

# The rounding modes, as FLT_ROUNDS numbers them.
TOWARD_ZERO: Final = 0
NEAREST: Final = 1
UPWARD: Final = 2
DOWNWARD: Final = 3
NEAREST_AWAY: Final = 4


def read_in_halves(b: Legalizer, low: Op, high: Op) -> Value:
    """Reads a 64-bit counter again if its upper half changed meanwhile."""
    loop = Repeat(b, [])
    upper, lower = b.machine(high), b.machine(low)
    loop.again_if(b.binary(G.NE, b.machine(high), upper), [], 0.01)
    return b.from_words([lower, upper], I64)


def by_instruction(op: Op) -> Rewrite:
    """One instruction with the same sources and results does the work."""

    def rewrite(b: Legalizer, instr: Instr) -> list[Value]:
        return b.build_many(op, [result.type for result in instr.defs], instr.args)

    return rewrite


def by_source_type(ops: dict[Type, Op]) -> Rewrite:
    return lambda b, instr: by_instruction(ops[instr.args[0].type])(b, instr)


def narrow_cycle_counter(op: Op) -> Rewrite:
    """For a target whose only counter has 32 bits."""
    return lambda b, instr: b.zext(b.machine(op, type=I32), I64) if instr.detail == "cycle" else b.default(instr)


def _looked_up(b: Builder, table: list[int], index: Value) -> Value:
    packed = sum([entry << 4 * at for at, entry in enumerate(table)])
    return b.and_(b.lshr(b.constant(I32, packed), b.shl(index, 2)), 7)


def rounding_mode(b: Builder) -> Value:
    """An i32."""
    control = b.target.rules.float_control
    if control is None:
        return b.constant(I32, NEAREST)
    code = b.lshr(b.and_(b.build(G.GET_FLOAT_CONTROL, I32, []), control.rounding_mask), control.shift)
    return _looked_up(b, [control.codes.index(each) for each in range(len(control.codes))], code)


def set_rounding_mode(b: Builder, mode: Value) -> None:
    control = b.target.rules.float_control
    if control is None:
        if not mode.equals(NEAREST):
            raise Unsupported("without a floating-point unit, the only rounding mode is to nearest")
        return
    if mode.kind == CONSTANT and mode.unsigned >= len(control.codes):
        raise Unsupported(f"this target lacks rounding mode {mode.number}, as FLT_ROUNDS numbers them")
    replace_control_bits(b, control.rounding_mask, b.shl(_looked_up(b, control.codes, mode), control.shift))


def replace_control_bits(b: Builder, mask: int, bits: Value) -> None:
    others = b.and_(b.build(G.GET_FLOAT_CONTROL, I32, []), ~mask)
    b.effect(G.SET_FLOAT_CONTROL, [b.or_(others, b.and_(bits, mask))])


def _no_counter(b: Legalizer, instr: Instr) -> Value:
    return b.constant(I64, 0)


def _clear_cache(b: Legalizer, instr: Instr) -> None:
    b.libcall("__clear_cache", VOID, instr.args)


REWRITES: Final[dict[Op, Rewrite]] = {G.READ_COUNTER: _no_counter, G.CLEAR_CACHE: _clear_cache}
