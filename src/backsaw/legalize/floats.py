"""Floating-point operations from their bits, from each other, or from a wider format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import DOUBLE_DOUBLE, F32, F64, I32, Type
from backsaw.legalize import libcalls
from backsaw.legalize.formats import format_of, is_short
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

# The stem of libgcc's routine, and the comparison of its result with zero.
_SOFT_COMPARISONS: Final = {
    G.FOEQ: ("eq", G.EQ),
    G.FOLT: ("lt", G.SLT),
    G.FOLE: ("le", G.SLE),
    G.FOGT: ("gt", G.SGT),
    G.FOGE: ("ge", G.SGE),
    G.FUNO: ("unord", G.NE),
}
_MINIMA: Final = [G.FMINNUM, G.FMINIMUM, G.FMINIMUMNUM]
_MAXIMA: Final = [G.FMAXNUM, G.FMAXIMUM, G.FMAXIMUMNUM]


def promote(b: Legalizer, instr: Instr) -> list[Value]:
    """Computes half and bfloat in a format with more than twice their precision, so rounding twice does no harm."""
    if instr.op is G.FMULADD:
        return [_multiply_add(b, instr)]
    args = [b.convert(G.FPEXT, arg, F32) if is_short(arg.type) else arg for arg in instr.args]
    if instr.op is G.FMA:
        return [b.convert(G.FPTRUNC, short_multiply_add(b, args[0], args[1], args[2]), instr.result.type)]
    types = [F32 if is_short(result.type) else result.type for result in instr.defs]
    results = b.build_many(instr.op, types, args, None, instr.detail)
    return [b.convert(G.FPTRUNC, new, old.type) for old, new in zip(instr.defs, results, strict=True)]


def short_multiply_add(b: Legalizer, x: Value, y: Value, z: Value) -> Value:
    """For floats that hold halves or bfloats: a double that rounds to either as x * y + z does, in any mode."""
    x, y, z = [b.convert(G.FPEXT, each, F64) for each in (x, y, z)]
    product = b.binary(G.FMUL, x, y)
    return b.binary(G.FADD, _within_reach(b, product, z), _within_reach(b, z, product))


def _within_reach(b: Legalizer, x: Value, other: Value) -> Value:
    """A term of 22 bits that is far smaller than the other only breaks ties. It grows until their sum is exact."""
    double = format_of(F64)
    bits = b.as_integer(x)
    magnitude = b.and_(bits, double.sign - 1)
    least = b.sub(b.and_(b.as_integer(other), double.infinity), 28 << double.fraction_bits)
    grows = b.and_(b.binary(G.NE, magnitude, 0), b.binary(G.SLT, magnitude, least))
    return b.bitcast(b.select(grows, b.or_(b.and_(bits, double.sign), least), bits), F64)


def _sign_of(b: Legalizer, value: Value) -> Value:
    """A boolean."""
    return b.binary(G.SLT, b.as_integer(b.lanes(value)[0] if value.type is DOUBLE_DOUBLE else value), 0)


def _change_sign(b: Legalizer, instr: Instr) -> Value:
    op, x = instr.op, instr.args[0]
    if x.type is DOUBLE_DOUBLE:
        flips = b.constant(b.word, 1) if op is G.FNEG else _sign_of(b, x)
        if op is G.FCOPYSIGN:
            flips = b.xor(flips, _sign_of(b, instr.args[1]))
        return b.from_lanes([b.select(flips, b.unary(G.FNEG, half), half) for half in b.lanes(x)], x.type)
    if op is G.FCOPYSIGN and b.has(G.FABS, x.type) and b.has(G.FNEG, x.type):
        magnitude = b.unary(G.FABS, x)
        return b.select(_sign_of(b, instr.args[1]), b.unary(G.FNEG, magnitude), magnitude)
    sign = format_of(x.type).sign
    bits = b.xor(b.as_integer(x), sign) if op is G.FNEG else b.and_(b.as_integer(x), sign - 1)
    if op is G.FCOPYSIGN:
        bits = b.or_(bits, b.and_(b.as_integer(instr.args[1]), sign))
    return b.bitcast(bits, x.type)


def _select(b: Legalizer, instr: Instr) -> Value:
    condition, x, y = instr.args
    if x.type is DOUBLE_DOUBLE:
        return b.from_lanes([b.select(condition, b.lanes(x)[half], b.lanes(y)[half]) for half in (0, 1)], x.type)
    return b.bitcast(b.select(condition, b.as_integer(x), b.as_integer(y)), x.type)


def _classify(b: Legalizer, instr: Instr) -> Value:
    """Each class is a range of bit patterns, and neighbouring ranges are tested as one."""
    x, mask = instr.args[0], instr.args[1].number
    if x.type is DOUBLE_DOUBLE:
        x = b.lanes(x)[0]
    format = format_of(x.type)
    # Zero, subnormal, normal, infinite, signalling, quiet.
    starts = [0, 1, format.least_normal, format.infinity, format.infinity + 1, format.quiet_nan]
    positive = [mask >> bit & 1 for bit in (6, 7, 8, 9, 0, 1)]
    negative = [mask >> bit & 1 for bit in (5, 4, 3, 2, 0, 1)]
    bits = b.as_integer(x)
    if positive == negative:
        bits, wanted, starts = b.and_(bits, format.sign - 1), positive, [*starts, format.sign]
    else:
        wanted, starts = positive + negative, [*starts, *[format.sign + start for start in starts], 2 * format.sign]
    result = b.constant(b.word, 0)
    first = 0
    for index in range(len(wanted)):
        if not wanted[index]:
            first = index + 1
        elif index + 1 == len(wanted) or not wanted[index + 1]:
            result = b.or_(result, b.binary(G.ULE, b.sub(bits, starts[first]), starts[index + 1] - starts[first] - 1))
    return result


def _subtract(b: Legalizer, instr: Instr) -> Value | list[Value]:
    x, y = instr.args
    return b.binary(G.FADD, x, b.unary(G.FNEG, y)) if b.has(G.FADD, x.type) else libcalls.usual(b, instr)


def _multiply_add(b: Legalizer, instr: Instr) -> Value:
    x, y, z = instr.args
    if b.has(G.FMA, x.type):
        return b.apply(G.FMA, x.type, [x, y, z])
    return b.binary(G.FADD, b.binary(G.FMUL, x, y), z)


def _extreme(b: Legalizer, instr: Instr) -> Value:
    op, (x, y) = instr.op, instr.args
    is_minimum = op in _MINIMA
    result = b.select(b.binary(G.FOLT if is_minimum else G.FOGT, x, y), x, y)
    # Of two zeros, the negative one is the lesser.
    tied = b.select(_sign_of(b, x), x, y) if is_minimum else b.select(_sign_of(b, x), y, x)
    result = b.select(b.binary(G.FOEQ, x, y), tied, result)
    if op is G.FMINIMUM or op is G.FMAXIMUM:
        nan = format_of(F64 if x.type is DOUBLE_DOUBLE else x.type).quiet_nan
        return b.select(b.binary(G.FORD, x, y), result, nan)
    return b.select(b.binary(G.FOEQ, y, y), result, x)


def _has_either_way(b: Legalizer, op: Op, type: Type) -> bool:
    return b.has(op, type) or (op.swapped is not None and b.has(op.swapped, type))


def _compare(b: Legalizer, instr: Instr) -> Value:
    op, (x, y) = instr.op, instr.args
    type = x.type
    opposite = G.inverse(op)
    if op.swapped is not None and b.has(op.swapped, type):
        return b.binary(op.swapped, y, x)
    if _has_either_way(b, opposite, type):
        return b.xor(b.binary(opposite, x, y), 1)
    in_hardware = _has_either_way(b, G.FOEQ, type) or _has_either_way(b, G.FUNE, type)
    if op is G.FONE:
        return b.or_(b.binary(G.FOLT, x, y), b.binary(G.FOGT, x, y))
    if op is G.FUNO and in_hardware:
        first = b.binary(G.FOEQ, x, x)
        return b.xor(first if x is y else b.and_(first, b.binary(G.FOEQ, y, y)), 1)
    if (op is G.FOLE or op is G.FOGE) and in_hardware:
        return b.or_(b.binary(G.FOLT if op is G.FOLE else G.FOGT, x, y), b.binary(G.FOEQ, x, y))
    if op not in _SOFT_COMPARISONS:
        return b.xor(b.binary(opposite, x, y), 1)
    if type is DOUBLE_DOUBLE:
        return _compare_halves(b, op, b.lanes(x), b.lanes(y))
    stem, against_zero = _SOFT_COMPARISONS[op]
    return b.binary(against_zero, b.libcall(f"__{stem}{libcalls.mode(b, type)}2", I32, [x, y], True), 0)


def _compare_halves(b: Legalizer, op: Op, x: list[Value], y: list[Value]) -> Value:
    return b.select(b.binary(G.FOEQ, x[0], y[0]), b.binary(op, x[1], y[1]), b.binary(op, x[0], y[0]))


def _tables() -> tuple[dict[Op, Rewrite], dict[Op, Rewrite]]:
    on_bits: dict[Op, Rewrite] = {op: _change_sign for op in [G.FNEG, G.FABS, G.FCOPYSIGN]}
    on_bits.update({G.SELECT: _select, G.FCLASS: _classify})
    others: dict[Op, Rewrite] = {G.FSUB: _subtract, G.FMULADD: _multiply_add}
    others.update({op: _extreme for op in _MINIMA + _MAXIMA})
    others.update({op: _compare for op in G.FLOAT_COMPARISONS})
    return on_bits, others


ON_BITS: Final = _tables()[0]  # these never round, so they suit every format
REWRITES: Final = _tables()[1]
