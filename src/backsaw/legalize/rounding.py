"""Conversions in integer code that obey a rounding mode, and raise the exceptions that hardware would."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.errors import Unsupported
from backsaw.ir.types import F32, F80, I32, Type
from backsaw.legalize import soft
from backsaw.legalize.formats import format_of
from backsaw.legalize.machine_state import DOWNWARD, NEAREST, NEAREST_AWAY, UPWARD
from backsaw.mir import generic as G
from backsaw.mir.code import Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def pin(b: Legalizer, value: Value) -> Value:
    return b.build(G.PIN, value.type, [value])


def _multiply_for_flags(b: Legalizer, x: Value, y: Value) -> None:
    if b.has(G.FMUL, F32):
        pin(b, b.binary(G.FMUL, pin(b, b.bitcast(x, F32)), b.bitcast(y, F32)))


def _inexact_square_if(b: Legalizer, condition: Value) -> Value:
    """The bits of one, or of the next float."""
    return b.add(b.zext(condition, I32), format_of(F32).power_of_two(0))


def truncate(b: Legalizer, x: Value, type: Type, mode: Value, raises: bool) -> Value:
    """To any narrower format. `mode` is an i32, as in FLT_ROUNDS."""
    if type is F80:
        raise Unsupported(f"rounding to {type} in a given mode is not supported")
    x = soft.with_hidden_bit(b, x)
    source, target = format_of(x.type), format_of(type)
    bits = b.as_integer(x)
    wide = bits.type
    magnitude, is_negative = b.and_(bits, source.sign - 1), b.binary(G.SLT, bits, 0)
    field = b.zext(b.lshr(magnitude, source.fraction_bits), b.word)
    leading = b.shl(b.zext(b.binary(G.NE, field, 0), wide), source.fraction_bits)
    significand = b.or_(b.and_(bits, source.least_normal - 1), leading)
    # One less than the result's exponent field, since the leading bit adds one. Below zero, the result is subnormal.
    exponent = b.add(b.binary(G.UMAX, field, 1), target.bias - source.bias - 1)
    lacking = b.binary(G.SMIN, exponent, 0)
    usual = source.fraction_bits - target.fraction_bits
    dropped = b.zext(b.binary(G.UMIN, b.sub(b.constant(b.word, usual), lacking), source.fraction_bits + 2), wide)
    unit = b.shl(b.constant(wide, 1), dropped)
    rest = b.and_(significand, b.sub(unit, 1))
    below = b.add(b.lshr(significand, dropped), b.shl(b.zext(b.sub(exponent, lacking), wide), target.fraction_bits))

    ties_away = b.binary(G.EQ, mode, NEAREST_AWAY)
    to_nearest = b.or_(b.binary(G.EQ, mode, NEAREST), ties_away)
    outward = b.select(is_negative, b.binary(G.EQ, mode, DOWNWARD), b.binary(G.EQ, mode, UPWARD))
    is_inexact = b.binary(G.NE, rest, 0)
    past_half = b.binary(G.UGT, b.add(rest, b.or_(b.and_(below, 1), b.zext(ties_away, wide))), b.lshr(unit, 1))
    rounded = b.add(below, b.zext(b.select(to_nearest, past_half, b.and_(outward, is_inexact)), wide))
    overflows = b.binary(G.UGE, rounded, target.infinity)
    greatest = b.add(b.zext(b.or_(to_nearest, outward), target.integer), target.infinity - 1)
    result = b.select(overflows, greatest, b.zext(rounded, target.integer))

    is_finite = b.binary(G.ULT, magnitude, source.infinity)
    nan = b.or_(b.and_(b.zext(b.lshr(bits, usual), target.integer), target.least_normal - 1), target.quiet_nan)
    result = b.select(is_finite, result, b.select(b.binary(G.NE, magnitude, source.infinity), nan, target.infinity))
    if raises:
        single = format_of(F32)
        underflows = b.and_(is_inexact, b.binary(G.ULT, below, target.least_normal))
        root = b.select(underflows, b.constant(I32, single.power_of_two(-100)), _inexact_square_if(b, is_inexact))
        root = b.select(is_finite, b.select(overflows, b.constant(I32, single.power_of_two(100)), root), 0)
        _multiply_for_flags(b, root, root)
        if b.has(G.FMUL, F32):
            pin(b, b.binary(G.FUNO, x, x))  # invalid, for a signalling NaN
    return b.bitcast(b.or_(result, b.shl(b.zext(is_negative, target.integer), type.bits - 1)), type)


def to_integer(b: Legalizer, x: Value, type: Type, is_signed: bool) -> Value:
    """Rounds towards zero."""
    x = soft.with_hidden_bit(b, x)
    format = format_of(x.type)
    bits = b.as_integer(x)
    magnitude = b.and_(bits, format.sign - 1)
    width = type.bits - int(is_signed)
    limit = format.power_of_two(width)
    if not is_signed:
        least_invalid = format.power_of_two(0)
    else:  # the least number is valid, and so is all that rounds to it
        least_invalid = min(limit + (1 << max(format.fraction_bits - width, 0)), format.infinity)
    bound = b.select(b.binary(G.SLT, bits, 0), b.constant(bits.type, least_invalid), limit)
    is_valid = b.binary(G.ULT, magnitude, bound)
    field = b.zext(b.lshr(magnitude, format.fraction_bits), b.word)
    places = b.binary(G.SMAX, b.sub(b.constant(b.word, format.bias + format.fraction_bits), field), 0)
    places = b.select(b.binary(G.UGE, field, format.bias), places, x.type.bits - 1)
    fraction = b.and_(magnitude, b.sub(b.shl(b.constant(bits.type, 1), b.zext(places, bits.type)), 1))
    root = _inexact_square_if(b, b.binary(G.NE, fraction, 0))
    _multiply_for_flags(b, b.select(is_valid, root, format_of(F32).infinity), b.select(is_valid, root, 0))
    return soft.to_integer(b, x, type, is_signed)
