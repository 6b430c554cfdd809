"""The conversions that not every runtime has, in integer code. Those that round do so to nearest, ties to even."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.errors import Unsupported
from backsaw.ir.types import F16, F32, F80, F128, I32, Type, integer
from backsaw.legalize.formats import format_of
from backsaw.mir import generic as G
from backsaw.mir.code import Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def extend_half(b: Legalizer, x: Value, rounds_to_nearest: bool = True) -> Value:
    half, single = format_of(F16), format_of(F32)
    bits = b.anyext(b.as_integer(x), I32)
    magnitude = b.and_(bits, half.sign - 1)
    moved = b.shl(magnitude, single.fraction_bits - half.fraction_bits)
    normal = b.add(moved, (single.bias - half.bias) << single.fraction_bits)
    result = b.select(b.binary(G.ULT, magnitude, half.infinity), normal, b.or_(moved, single.infinity))
    subnormal = _from_subnormal_half(b, magnitude)
    if not rounds_to_nearest:  # rounding downward, a difference of zero is negative
        subnormal = b.and_(subnormal, single.sign - 1)
    result = b.select(b.binary(G.ULT, magnitude, half.least_normal), subnormal, result)
    return b.bitcast(b.or_(result, b.shl(b.and_(bits, half.sign), 16)), F32)


def _from_subnormal_half(b: Legalizer, magnitude: Value) -> Value:
    """The bits of `magnitude` times 2 ** -24."""
    single = format_of(F32)
    if b.has(G.FSUB, F32):  # as the fraction of one half, its lowest bit has just that weight
        one_half = single.power_of_two(-1)
        return b.as_integer(b.binary(G.FSUB, b.bitcast(b.or_(magnitude, one_half), F32), one_half))
    shift = b.sub(b.unary(G.CTLZ, b.and_(magnitude, 0x3FF)), 8)
    bits = b.add(b.shl(magnitude, shift), b.shl(b.sub(b.constant(I32, 125), shift), single.fraction_bits))
    return b.select(b.binary(G.NE, magnitude, 0), bits, 0)


def with_hidden_bit(b: Legalizer, x: Value) -> Value:
    """The same number, in a format that does not spell out its leading bit."""
    return b.convert(G.FPEXT, x, F128) if x.type is F80 else x


def truncate(b: Legalizer, x: Value, type: Type) -> Value:
    """To half or bfloat."""
    x = with_hidden_bit(b, x)
    source, target = format_of(x.type), format_of(type)
    bits = b.as_integer(x)
    magnitude = b.and_(bits, source.sign - 1)
    field = b.zext(b.lshr(magnitude, source.fraction_bits), b.word)
    leading = b.shl(b.zext(b.binary(G.NE, field, 0), bits.type), source.fraction_bits)
    significand = b.or_(b.and_(bits, source.least_normal - 1), leading)
    # One less than the result's exponent field, since the leading bit adds one. Below zero, the result is subnormal.
    exponent = b.add(b.binary(G.UMAX, field, 1), target.bias - source.bias - 1)
    lacking = b.binary(G.SMIN, exponent, 0)
    usual = b.constant(b.word, source.fraction_bits - target.fraction_bits)
    dropped = b.zext(b.binary(G.UMIN, b.sub(usual, lacking), source.fraction_bits + 2), bits.type)
    almost_half = b.sub(b.shl(b.constant(bits.type, 1), b.sub(dropped, 1)), 1)
    is_odd = b.and_(b.lshr(significand, dropped), 1)
    rounded = b.zext(b.lshr(b.add(b.add(significand, almost_half), is_odd), dropped), b.word)
    result = b.binary(G.UMIN, b.add(rounded, b.shl(b.sub(exponent, lacking), target.fraction_bits)), target.infinity)
    payload = b.and_(b.zext(b.lshr(bits, usual.number), b.word), target.least_normal - 1)
    result = b.select(b.binary(G.ULE, magnitude, source.infinity), result, b.or_(payload, target.quiet_nan))
    sign = b.shl(b.binary(G.SLT, bits, 0), type.bits - 1)
    return b.bitcast(b.convert(G.TRUNC, b.or_(result, sign), target.integer), type)


def from_integer(b: Legalizer, x: Value, type: Type, is_signed: bool) -> Value:
    if type is F80:
        raise Unsupported(f"converting {x.type} to {type} is not supported")
    format = format_of(type)
    precision = format.fraction_bits + 1
    words = b.word_count(integer(max(x.type.bits, precision + 1)))
    x = b.convert(G.SEXT if is_signed else G.ZEXT, x, integer(words * b.word.bits))
    width = x.type.bits
    magnitude = b.unary(G.ABS, x) if is_signed else x
    zeros = b.unary(G.CTLZ, magnitude)
    normal = b.shl(magnitude, zeros)
    kept = b.lshr(normal, width - precision)
    rounds_up = b.binary(G.UGT, b.or_(b.shl(normal, precision), b.and_(kept, 1)), 1 << (width - 1))
    # As in `truncate`, the leading bit adds one to the exponent.
    exponent = b.sub(b.constant(b.word, width - 2 + format.bias), b.zext(zeros, b.word))
    bits = b.add(b.shl(b.zext(exponent, format.integer), format.fraction_bits), b.zext(kept, format.integer))
    bits = b.add(bits, b.zext(rounds_up, format.integer))
    if width - 1 > format.bias:
        bits = b.select(b.binary(G.ULT, exponent, 2 * format.bias), bits, format.infinity)
    bits = b.select(b.binary(G.NE, b.zext(zeros, b.word), width), bits, 0)
    if is_signed:
        bits = b.or_(bits, b.shl(b.zext(b.binary(G.SLT, x, 0), format.integer), type.bits - 1))
    return b.bitcast(bits, type)


def to_integer(b: Legalizer, x: Value, type: Type, is_signed: bool) -> Value:
    """Rounds towards zero."""
    x = with_hidden_bit(b, x)
    format = format_of(x.type)
    bits = b.as_integer(x)
    working = integer(max(type.bits, bits.type.bits))
    field = b.zext(b.lshr(b.and_(bits, format.sign - 1), format.fraction_bits), b.word)
    significand = b.or_(b.and_(bits, format.least_normal - 1), format.least_normal)
    scale = b.sub(field, format.bias + format.fraction_bits)
    down = b.binary(G.SMIN, scale, 0)
    whole = b.lshr(significand, b.zext(b.binary(G.UMIN, b.negate(down), format.fraction_bits + 1), bits.type))
    magnitude = b.zext(b.shl(b.zext(whole, working), b.zext(b.sub(scale, down), working)), type)
    if not is_signed:
        return magnitude
    sign = b.sext(b.negate(b.binary(G.SLT, bits, 0)), type)
    return b.sub(b.xor(magnitude, sign), sign)
