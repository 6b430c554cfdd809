"""Computes a wide integer word by word. The last word may be partly used, and its upper bits are then unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.legalize import carries, divide, multiply, shifts
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_UNSIGNED: Final = {G.SLT: G.ULT, G.SLE: G.ULE, G.SGT: G.UGT, G.SGE: G.UGE}
_STRICT: Final = {G.SLE: G.SLT, G.SGE: G.SGT, G.ULE: G.ULT, G.UGE: G.UGT}


def _bitwise(b: Legalizer, instr: Instr) -> Value:
    pairs = zip(b.words(instr.args[0]), b.words(instr.args[1]), strict=True)
    return b.from_words([b.binary(instr.op, x, y) for x, y in pairs], instr.result.type)


def _select(b: Legalizer, instr: Instr) -> Value:
    pairs = zip(b.words(instr.args[1]), b.words(instr.args[2]), strict=True)
    return b.from_words([b.select(instr.args[0], x, y) for x, y in pairs], instr.result.type)


def _add(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    op = instr.op
    if op is G.ADD and y.kind == CONSTANT and y.number < 0:  # the upper words of its negation are zero
        op, y = G.SUB, b.constant(y.type, -y.number)
    return b.from_words(carries.chain(b, op, b.words(x), b.words(y)), x.type)


def _extend(b: Legalizer, instr: Instr) -> Value:
    words = b.words(instr.args[0], instr.op)
    missing = b.word_count(instr.result.type) - len(words)
    if missing:
        words += [b.sign_mask(words[-1]) if instr.op is G.SEXT else b.constant(b.word, 0)] * missing
    return b.from_words(words, instr.result.type)


def _truncate(b: Legalizer, instr: Instr) -> Value:
    return b.from_words(b.words(instr.args[0]), instr.result.type)


def _sign_extend_in_register(b: Legalizer, instr: Instr) -> Value:
    value, bits = instr.args
    whole = (bits.unsigned - 1) // b.word.bits
    words = b.words(value)
    top = b.extend_in_register(G.SEXT, words[whole], bits.unsigned - whole * b.word.bits)
    return b.from_words(words[:whole] + [top] + [b.sign_mask(top)] * (len(words) - whole - 1), value.type)


def _significant_words(b: Legalizer, x: Value, y: Value, op: Op) -> tuple[list[Value], list[Value], Op]:
    """The words of both, without those at the top that only extend the rest, and the comparison for these."""
    step = b.word.bits
    unsigned, signed = max(x.unsigned_bits, y.unsigned_bits), max(x.signed_bits, y.signed_bits)
    if unsigned < x.type.bits:
        op = _UNSIGNED.get(op, op)
    extension = G.SEXT if G.is_signed(op) else G.ZEXT
    count = max(1, (min(unsigned, signed) + step - 1) // step)
    return b.words(x, extension)[:count], b.words(y, extension)[:count], op


def _equality(b: Legalizer, instr: Instr) -> Value:
    xs, ys, op = _significant_words(b, instr.args[0], instr.args[1], instr.op)
    if all([y.equals(-1) for y in ys]):
        return b.binary(op, _reduce(b, G.AND, xs), -1)
    return b.binary(op, _reduce(b, G.OR, [b.xor(x, y) for x, y in zip(xs, ys, strict=True)]), 0)


def _reduce(b: Legalizer, op: Op, words: list[Value]) -> Value:
    result = words[0]
    for word in words[1:]:
        result = b.binary(op, result, word)
    return result


def _order(b: Legalizer, instr: Instr) -> Value:
    """The highest word that differs decides."""
    xs, ys, op = _significant_words(b, instr.args[0], instr.args[1], instr.op)
    unsigned = _UNSIGNED.get(op, op)
    top = len(xs) - 1
    first = 0
    while first < top and ys[first].equals(0) and (unsigned is G.ULT or unsigned is G.UGE):
        first += 1
    result = b.binary(op if first == top else unsigned, xs[first], ys[first])
    as_branches = _decides_branch(b, instr)
    for index in range(first + 1, top + 1):
        x, y = xs[index], ys[index]
        order = op if index == top else unsigned
        if y.equals(0) and (order is G.UGT or order is G.UGE):
            result = b.or_(b.binary(G.NE, x, 0), result)
        elif as_branches:
            result = b.or_(b.binary(_STRICT.get(order, order), x, y), b.and_(b.binary(G.EQ, x, y), result))
        else:
            result = b.select(b.binary(G.EQ, x, y), result, b.binary(order, x, y))
    return result


def _decides_branch(b: Legalizer, instr: Instr) -> bool:
    """Then a later pass makes each test of an `and` or an `or` a branch of its own."""
    return b.function.level > 0 and b.last is not None and b.last.op is G.BRANCH and b.last.args[0] is instr.result


def _count(b: Legalizer, instr: Instr, count: Value) -> Value:
    return b.zext(count, instr.result.type)


def _population(b: Legalizer, instr: Instr) -> Value:
    return _count(b, instr, _reduce(b, G.ADD, [b.unary(G.CTPOP, word) for word in b.words(instr.args[0], G.ZEXT)]))


def _zeros(b: Legalizer, instr: Instr) -> Value:
    """Picks the first word that is not zero, and counts in that alone."""
    value = instr.args[0]
    step = b.word.bits
    padding = -value.type.bits % step
    if instr.op is G.CTLZ:
        words, start = b.words(value, G.ZEXT)[::-1], -padding
    else:
        words, start = b.words(value), 0
        if padding:
            words[-1] = b.or_(words[-1], 1 << (step - padding))
    word, before = words[-1], b.constant(b.word, start + (len(words) - 1) * step)
    for index in range(len(words) - 2, -1, -1):
        is_zero = b.binary(G.EQ, words[index], 0)
        word, before = b.select(is_zero, word, words[index]), b.select(is_zero, before, start + index * step)
    return _count(b, instr, b.add(b.unary(instr.op, word), before))


def _reverse(b: Legalizer, instr: Instr) -> Value:
    type = instr.result.type
    words = [b.unary(instr.op, word) for word in reversed(b.words(instr.args[0]))]
    return b.from_words(shifts.right_by_constant(b, G.LSHR, words, -type.bits % b.word.bits), type)


def _table() -> dict[Op, Rewrite]:
    groups: list[tuple[Rewrite, list[Op]]] = [
        (_bitwise, [G.AND, G.OR, G.XOR]),
        (_select, [G.SELECT]),
        (_add, [G.ADD, G.SUB]),
        (_extend, [G.ZEXT, G.SEXT, G.ANYEXT]),
        (_truncate, [G.TRUNC]),
        (_sign_extend_in_register, [G.SEXT_INREG]),
        (_equality, G.INTEGER_COMPARISONS[:2]),
        (_order, G.INTEGER_COMPARISONS[2:]),
        (_population, [G.CTPOP]),
        (_zeros, [G.CTLZ, G.CTTZ]),
        (_reverse, [G.BSWAP, G.BITREVERSE]),
        (shifts.wide, [G.SHL, G.LSHR, G.ASHR]),
        (multiply.wide, [G.MUL]),
        (divide.wide, [G.UDIV, G.SDIV, G.UREM, G.SREM]),
    ]
    return {op: rewrite for rewrite, ops in groups for op in ops}


REWRITES: Final = _table()
