"""IBM's `long double`, the sum of two doubles. The runtime does its arithmetic, and converts the wide integers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import DOUBLE_DOUBLE, F32, F64, I32, I64
from backsaw.legalize.rules import Rules
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def declare(rules: Rules, routine: str) -> None:
    """`routine` is the name for add, sub, mul and div, with braces where that word goes."""
    rules.long_double = DOUBLE_DOUBLE
    for op in (G.FADD, G.FSUB, G.FMUL, G.FDIV):
        rules.of(op).libcall_for(DOUBLE_DOUBLE, routine.format(op.name[1:]))
    rules.of(G.SITOFP, G.UITOFP).custom_for(DOUBLE_DOUBLE, _from_word, source=I32)
    rules.of(G.FPTOSI, G.FPTOUI).custom_for(I32, _to_word, source=DOUBLE_DOUBLE)
    rules.of(G.FPTRUNC).custom_for(F32, _to_single, source=DOUBLE_DOUBLE)


def _from_word(b: Legalizer, instr: Instr) -> Value:
    return b.convert(G.FPEXT, b.convert(instr.op, instr.args[0], F64), DOUBLE_DOUBLE)


def _to_word(b: Legalizer, instr: Instr) -> Value:
    return b.convert(instr.op, _rounded_to_odd(b, instr.args[0]), I32)


def _to_single(b: Legalizer, instr: Instr) -> Value:
    return b.convert(G.FPTRUNC, _rounded_to_odd(b, instr.args[0]), F32)


def _rounded_to_odd(b: Legalizer, value: Value) -> Value:
    """The sum as a double whose last bit is set if it is inexact, so that rounding it again does no harm."""
    greater, lesser = b.lanes(value)
    bits = b.as_integer(greater)
    is_inexact = b.binary(G.FONE, lesser, 0)
    is_above = b.and_(is_inexact, b.binary(G.SLT, b.xor(bits, b.as_integer(lesser)), 0))
    return b.bitcast(b.or_(b.sub(bits, b.zext(is_above, I64)), b.zext(is_inexact, I64)), F64)
