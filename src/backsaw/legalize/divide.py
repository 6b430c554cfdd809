"""Quotients and remainders: from each other, and of wide integers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import integer
from backsaw.legalize import carries, libcalls, memory
from backsaw.legalize.repeat import Repeat
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

MOST_WORDS_IN_REGISTERS: Final = 6


def is_signed(op: Op) -> bool:
    return op is G.SDIV or op is G.SREM


def is_remainder(op: Op) -> bool:
    return op is G.UREM or op is G.SREM


def unsigned_form(op: Op) -> Op:
    return G.UREM if is_remainder(op) else G.UDIV


def without_hardware(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    quotient = G.SDIV if is_signed(instr.op) else G.UDIV
    if is_remainder(instr.op) and b.has(quotient, x.type):
        return b.sub(x, b.mul(b.binary(quotient, x, y), y))
    return libcalls.usual_integer(b, instr)


def wide(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    op = instr.op
    type = x.type
    if is_signed(op) and max(x.unsigned_bits, y.unsigned_bits) < type.bits:
        op = unsigned_form(op)
    # One more bit holds the quotient of the least number and minus one.
    needed = max(x.signed_bits + 1, y.signed_bits) if is_signed(op) else max(x.unsigned_bits, y.unsigned_bits)
    enough = b.word if needed <= b.word.bits else integer(2 * b.word.bits)
    if needed <= enough.bits < type.bits:
        result = b.binary(op, b.convert(G.TRUNC, x, enough), b.convert(G.TRUNC, y, enough))
        return b.convert(G.SEXT if is_signed(op) else G.ZEXT, result, type)
    if type.bits <= 2 * b.word.bits:
        return libcalls.usual_integer(b, instr)
    if not is_signed(op):
        return _shift_and_subtract(b, x, y)[int(is_remainder(op))]
    x_sign, y_sign = b.sign_mask(x), b.sign_mask(y)
    quotient, remainder = _shift_and_subtract(b, _negate_if(b, x, x_sign), _negate_if(b, y, y_sign))
    return _negate_if(b, remainder, x_sign) if is_remainder(op) else _negate_if(b, quotient, b.xor(x_sign, y_sign))


def _negate_if(b: Legalizer, value: Value, mask: Value) -> Value:
    return b.sub(b.xor(value, mask), mask)


def _shift_and_subtract(b: Legalizer, x: Value, y: Value) -> list[Value]:
    """One bit a turn: the dividend's bits leave at the top as the quotient's enter at the bottom."""
    type = x.type
    if b.word_count(type) > MOST_WORDS_IN_REGISTERS:
        return _shift_and_subtract_in_memory(b, x, y)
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


def _shift_and_subtract_in_memory(b: Legalizer, x: Value, y: Value) -> list[Value]:
    """The same, with a loop over the words for each step. The remainder lies above the quotient."""
    size = b.word.bits // 8
    count = x.type.bits // b.word.bits + 1
    roomy = integer(count * b.word.bits)
    zero = b.constant(b.word, 0)
    quotient = memory.spill_words(b, b.words(b.zext(x, roomy)) + [zero] * count)
    remainder, end = b.add(quotient, count * size), b.add(quotient, 2 * count * size)
    divisor = memory.spill_words(b, b.words(b.zext(y, roomy)))
    turns = Repeat(b, [b.constant(b.word, roomy.bits)])
    shifting = Repeat(b, [quotient, zero])
    cell, entering = shifting.values
    word = b.load_aligned(b.word, cell)
    b.store_aligned(b.or_(b.shl(word, 1), entering), cell)
    cell = b.add(cell, size)
    shifting.again_if(b.binary(G.NE, cell, end), [cell, b.lshr(word, b.word.bits - 1)])
    fits = b.xor(_subtract_in_memory(b, remainder, end, divisor, None), 1)
    _subtract_in_memory(b, remainder, end, divisor, b.negate(fits))
    b.store_aligned(b.or_(b.load_aligned(b.word, quotient), fits), quotient)
    left = b.sub(turns.values[0], 1)
    turns.again_if(b.binary(G.NE, left, 0), [left])
    return [b.from_words(memory.load_words(b, start, count), x.type) for start in (quotient, remainder)]


def _subtract_in_memory(b: Legalizer, start: Value, end: Value, other: Value, mask: Value | None) -> Value:
    """Gives the borrow. Without a `mask` for the words of `other`, it stores nothing."""
    loop = Repeat(b, [start, other, b.constant(b.word, 0)])
    cell, source, borrow = loop.values
    amount = b.and_(b.load_aligned(b.word, source), -1 if mask is None else mask)
    difference, borrow = carries.step(b, G.SUB, b.load_aligned(b.word, cell), amount, b.known_boolean(borrow))
    if mask is not None:
        b.store_aligned(difference, cell)
    cell, source = b.add(cell, b.word.bits // 8), b.add(source, b.word.bits // 8)
    loop.again_if(b.binary(G.NE, cell, end), [cell, source, borrow])
    return borrow
