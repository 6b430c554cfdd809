"""Shifts of wide integers: whole words move first, then bits funnel between neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import I32
from backsaw.legalize import libcalls, memory
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

MOST_WORDS_IN_REGISTERS: Final = 4


def wide(b: Legalizer, instr: Instr) -> Value:
    value, amount = instr.args
    op = instr.op
    if (called := by_routine(b, instr)) is not None:
        return called
    words = b.words(value, G.ANYEXT if op is G.SHL else G.ZEXT if op is G.LSHR else G.SEXT)
    count = b.words(amount)[0]
    if count.kind == CONSTANT:
        number = min(count.unsigned, value.type.bits - 1)
        words = _left_by_constant(b, words, number) if op is G.SHL else right_by_constant(b, op, words, number)
    elif len(words) <= MOST_WORDS_IN_REGISTERS:
        words = _move_by_selects(b, op, _funnel_all(b, op, words, count), count, _filler(b, op, words))
    else:
        words = _funnel_all(b, op, _move_through_stack(b, op, words, count), count)
    return b.from_words(words, value.type)


def by_routine(b: Legalizer, instr: Instr) -> Value | None:
    """For minsize, a shift of two words by an amount that may be any."""
    value, amount = instr.args
    step = b.word.bits
    if not b.function.minimizes_size or value.type.bits != 2 * step or amount.kind == CONSTANT:
        return None
    stem = "ashl" if instr.op is G.SHL else "lshr" if instr.op is G.LSHR else "ashr"
    name = f"__{stem}{libcalls.mode(b, value.type)}3"
    if amount.unsigned_bits < step.bit_length() or b.function.source.name.startswith(("__ash", "__lsh", "__aeabi_")):
        return None
    return libcalls.call(b, name, value.type, [value, b.convert(G.TRUNC, b.words(amount)[0], I32)], True)


def funnel_pair(b: Legalizer, op: Op, high: Value, low: Value, amount: Value) -> Value:
    """G.FSHL or G.FSHR of two whole words: picks the three words that matter, and funnels between them."""
    words = b.words(low) + b.words(high)
    count = b.words(amount)[0]
    is_low = b.binary(G.NE if op is G.FSHL else G.EQ, b.and_(count, b.word.bits), 0)
    picked = [b.select(is_low, words[index], words[index + 1]) for index in range(2)]
    picked.append(picked[0] if high is low else b.select(is_low, words[2], words[3]))
    return b.from_words([b.apply(op, b.word, [picked[i + 1], picked[i], count]) for i in range(2)], high.type)


def _filler(b: Legalizer, op: Op, words: list[Value]) -> Value:
    return b.sign_mask(words[-1]) if op is G.ASHR else b.constant(b.word, 0)


def _left_by_constant(b: Legalizer, words: list[Value], amount: int) -> list[Value]:
    whole, bits = divmod(amount, b.word.bits)
    kept = words[: len(words) - whole]
    shifted = [_join(b, kept[index], kept[index - 1], b.word.bits - bits) for index in range(1, len(kept))]
    return [b.constant(b.word, 0)] * whole + [b.shl(kept[0], bits)] + shifted


def right_by_constant(b: Legalizer, op: Op, words: list[Value], amount: int) -> list[Value]:
    whole, bits = divmod(amount, b.word.bits)
    shifted = [_join(b, words[index + 1], words[index], bits) for index in range(whole, len(words) - 1)]
    shifted.append(b.binary(op, words[-1], bits))
    return shifted + [_filler(b, op, words)] * whole if whole else shifted


def _join(b: Legalizer, high: Value, low: Value, start: int) -> Value:
    """The word that begins at bit `start` of `low`."""
    if start == 0 or start == b.word.bits:
        return high if start else low
    return b.or_(b.shl(high, b.word.bits - start), b.lshr(low, start))


def _funnel_all(b: Legalizer, op: Op, words: list[Value], count: Value) -> list[Value]:
    """Shifts by `count` modulo the word's width. The neighbour moves in two steps, as the amount may be zero."""
    bits = b.and_(count, b.word.bits - 1)
    rest = b.and_(b.xor(count, -1), b.word.bits - 1)
    if op is G.SHL:
        upper = [b.or_(b.shl(words[i], bits), b.lshr(b.lshr(words[i - 1], 1), rest)) for i in range(1, len(words))]
        return [b.shl(words[0], bits)] + upper
    lower = [b.or_(b.lshr(words[i], bits), b.shl(b.shl(words[i + 1], 1), rest)) for i in range(len(words) - 1)]
    return lower + [b.binary(op, words[-1], bits)]


def _move_by_selects(b: Legalizer, op: Op, words: list[Value], count: Value, filler: Value) -> list[Value]:
    distance = 1
    while distance < len(words):
        moves = b.binary(G.NE, b.and_(count, distance * b.word.bits), 0)
        moved = [filler] * distance + words[:-distance] if op is G.SHL else words[distance:] + [filler] * distance
        words = [b.select(moves, new, old) for new, old in zip(moved, words, strict=True)]
        distance *= 2
    return words


def _move_through_stack(b: Legalizer, op: Op, words: list[Value], count: Value) -> list[Value]:
    padding = [_filler(b, op, words)] * len(words)
    buffer = memory.spill_words(b, padding + words if op is G.SHL else words + padding)
    size = b.word.bits // 8
    # An amount beyond the width may give any value, but must not read outside the buffer.
    distance = b.mul(b.binary(G.UMIN, b.lshr(count, b.word.bits.bit_length() - 1), len(words)), size)
    start = b.sub(b.add(buffer, len(words) * size), distance) if op is G.SHL else b.add(buffer, distance)
    return memory.load_words(b, start, len(words))
