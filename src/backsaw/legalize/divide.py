"""Quotients and remainders: by a constant, from each other, and of wide integers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import INTEGER, Type, integer
from backsaw.legalize import libcalls
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _is_signed(op: Op) -> bool:
    return op is G.SDIV or op is G.SREM


def _is_remainder(op: Op) -> bool:
    return op is G.UREM or op is G.SREM


def _unsigned(op: Op) -> Op:
    return G.UREM if _is_remainder(op) else G.UDIV


def without_hardware(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    quotient = G.SDIV if _is_signed(instr.op) else G.UDIV
    if _is_remainder(instr.op) and b.has(quotient, x.type):
        return b.sub(x, b.mul(b.binary(quotient, x, y), y))
    return libcalls.usual_integer(b, instr)


def wide(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    op = instr.op
    type = x.type
    if _is_signed(op) and max(x.unsigned_bits, y.unsigned_bits) < type.bits:
        op = _unsigned(op)
    # One more bit holds the quotient of the least number and minus one.
    needed = max(x.signed_bits + 1, y.signed_bits) if _is_signed(op) else max(x.unsigned_bits, y.unsigned_bits)
    enough = b.word if needed <= b.word.bits else integer(2 * b.word.bits)
    if needed <= enough.bits < type.bits:
        result = b.binary(op, b.convert(G.TRUNC, x, enough), b.convert(G.TRUNC, y, enough))
        return b.convert(G.SEXT if _is_signed(op) else G.ZEXT, result, type)
    if type.bits <= 2 * b.word.bits:
        return libcalls.usual_integer(b, instr)
    if not _is_signed(op):
        return _shift_and_subtract(b, x, y)[int(_is_remainder(op))]
    x_sign, y_sign = b.sign_mask(x), b.sign_mask(y)
    quotient, remainder = _shift_and_subtract(b, _negate_if(b, x, x_sign), _negate_if(b, y, y_sign))
    return _negate_if(b, remainder, x_sign) if _is_remainder(op) else _negate_if(b, quotient, b.xor(x_sign, y_sign))


def _negate_if(b: Legalizer, value: Value, mask: Value) -> Value:
    return b.sub(b.xor(value, mask), mask)


def _shift_and_subtract(b: Legalizer, x: Value, y: Value) -> list[Value]:
    """One bit a turn: the dividend's bits leave at the top as the quotient's enter at the bottom."""
    type = x.type
    roomy = integer(type.bits + 1)
    divisor = b.zext(y, roomy)
    loop = Repeat(b, [x, b.constant(roomy, 0), b.constant(b.word, type.bits)])
    quotient, remainder, turns = loop.values
    remainder = b.or_(b.shl(remainder, 1), b.zext(b.lshr(quotient, type.bits - 1), roomy))
    difference = b.sub(remainder, divisor)
    fits = b.binary(G.SGE, difference, 0)
    remainder = b.select(fits, difference, remainder)
    quotient = b.or_(b.shl(quotient, 1), b.zext(fits, type))
    turns = b.sub(turns, 1)
    loop.again_if(b.binary(G.NE, turns, 0), [quotient, remainder, turns])
    return [quotient, b.convert(G.TRUNC, remainder, type)]


def by_constant(b: Legalizer, instr: Instr) -> Value | None:
    """Multiplies by a reciprocal, after Granlund and Montgomery."""
    x, y = instr.args
    op = instr.op
    if _is_signed(op) and x.unsigned_bits < x.type.bits and y.number > 0:
        return b.binary(_unsigned(op), x, y)
    if _is_signed(op) and is_power_of_two(abs(y.number)):
        quotient = _signed_by_power(b, x, y.number)
    elif y.number == 0 or not _multiplying_pays(b, x.type):
        b.perform(b.action_for_type(b.entries[op], x.type), instr)
        return None
    elif x.type.bits > b.word.bits and x.unsigned_bits <= b.word.bits and not _is_signed(op):
        return wide(b, instr)
    elif _is_signed(op):
        quotient = _signed_quotient(b, x, y.number)
    else:
        quotient = _unsigned_quotient(b, x, y.unsigned)
    return b.sub(x, b.mul(quotient, y)) if _is_remainder(op) else quotient


def _multiplying_pays(b: Legalizer, type: Type) -> bool:
    if type.kind != INTEGER or not b.has(G.MUL, b.word) or "minsize" in b.function.source.attributes:
        return False
    if type.bits <= b.word.bits:
        return True
    has_high_half = b.has(G.UMULH, b.word) or b.has(G.UMUL_PAIR, b.word)
    return type.bits <= 2 * b.word.bits and has_high_half and not b.function.prefers_size


def _signed_by_power(b: Legalizer, x: Value, divisor: int) -> Value:
    shift = abs(divisor).bit_length() - 1
    if shift:
        bias = b.lshr(x if shift == 1 else b.sign_mask(x), x.type.bits - shift)
        x = b.ashr(b.add(x, bias), shift)
    return x if divisor > 0 else b.negate(x)


def _reciprocal(divisor: int, bits: int, least_shift: int) -> tuple[int, int]:
    """The m and s, s as small as may be, for which x * m >> s is x // divisor for every x up to 2 ** bits."""
    shift = least_shift
    while -(1 << shift) % divisor << bits >= 1 << shift:
        shift += 1
    return -(-(1 << shift) // divisor), shift


def _computing_type(b: Legalizer, type: Type, high_half: Op, pair: Op) -> Type:
    if b.has(high_half, type) or b.has(pair, type):
        return type
    return b.word if type.bits <= b.word.bits else integer(2 * b.word.bits)


def _unsigned_quotient(b: Legalizer, x: Value, divisor: int) -> Value:
    type = x.type
    if divisor.bit_length() >= x.unsigned_bits:
        return b.zext(b.binary(G.UGE, x, divisor), type)
    if is_power_of_two(divisor):
        return b.lshr(x, divisor.bit_length() - 1)
    computing = _computing_type(b, type, G.UMULH, G.UMUL_PAIR)
    bits = computing.bits
    factor, shift = _reciprocal(divisor, x.unsigned_bits, 0)
    spare = bits - type.bits
    if b.is_legal(type) and spare >= type.bits and b.has(G.UMULH, computing):
        # Shifting to the top is cheaper than extending, and leaves room for any factor.
        factor, shift = _reciprocal(divisor, x.unsigned_bits, type.bits)
        high = b.binary(G.UMULH, b.shl(b.anyext(x, computing), spare), factor)
        return b.convert(G.TRUNC, b.lshr(high, shift - type.bits), type)
    value = b.zext(x, computing)
    if factor.bit_length() + x.unsigned_bits <= bits:
        return b.convert(G.TRUNC, b.lshr(b.mul(value, factor), shift), type)
    factor, shift = _reciprocal(divisor, x.unsigned_bits, bits)
    if factor >> bits and divisor % 2 == 0:
        zeros = (divisor & -divisor).bit_length() - 1
        value = b.lshr(value, zeros)
        factor, shift = _reciprocal(divisor >> zeros, x.unsigned_bits - zeros, bits)
    high = b.binary(G.UMULH, value, factor)
    if factor >> bits:  # its top bit adds the dividend, halved so that the sum fits
        high = b.add(b.lshr(b.sub(value, high), 1), high)
        shift -= 1
    return b.convert(G.TRUNC, b.lshr(high, shift - bits), type)


def _signed_quotient(b: Legalizer, x: Value, divisor: int) -> Value:
    if abs(divisor).bit_length() >= x.signed_bits:
        return b.constant(x.type, 0)
    computing = _computing_type(b, x.type, G.SMULH, G.SMUL_PAIR)
    bits = computing.bits
    value = b.sext(x, computing)
    factor, shift = _reciprocal(abs(divisor), x.signed_bits - 1, 0)
    if factor.bit_length() + x.signed_bits <= bits:
        floor = b.ashr(b.mul(value, factor), shift)
    else:
        factor, shift = _reciprocal(abs(divisor), x.signed_bits - 1, bits)
        high = b.binary(G.SMULH, value, factor)
        floor = b.ashr(b.add(high, value) if factor >> (bits - 1) else high, shift - bits)
    sign = b.sign_mask(value)
    return b.convert(G.TRUNC, b.sub(floor, sign) if divisor > 0 else b.sub(sign, floor), x.type)
