"""Sums and differences of several words. A carry is a boolean, never a flag."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def chain(b: Legalizer, op: Op, xs: list[Value], ys: list[Value]) -> list[Value]:
    """G.ADD or G.SUB of two numbers of equally many words."""
    words: list[Value] = []
    carry = b.constant(b.word, 0)
    pair = G.ADD_PAIR if op is G.ADD else G.SUB_PAIR
    for index in range(len(xs)):
        x, y = xs[index], ys[index]
        if index == len(xs) - 2 and carry.equals(0) and b.has(pair, b.word) and not _never_carries(op, x, y):
            return words + b.build_many(pair, [b.word, b.word], [x, xs[-1], y, ys[-1]])
        if index == len(xs) - 1:
            words.append(b.binary(op, b.binary(op, x, y), carry))
        else:
            word, carry = step(b, op, x, y, carry)
            words.append(word)
    return words


def _never_carries(op: Op, x: Value, y: Value) -> bool:
    return y.equals(0) or (op is G.ADD and (x.equals(0) or max(x.unsigned_bits, y.unsigned_bits) < x.type.bits))


def step(b: Legalizer, op: Op, x: Value, y: Value, carry: Value) -> tuple[Value, Value]:
    """One word of a chain, and the carry out of it."""
    with_carry = G.ADD_CARRY if op is G.ADD else G.SUB_BORROW
    if b.has(with_carry, x.type) and not (carry.equals(0) and _never_carries(op, x, y)):
        return b.with_flag(with_carry, [x, y, carry])
    return _by_comparison(b, op, x, y, carry)


def _by_comparison(b: Legalizer, op: Op, x: Value, y: Value, carry: Value) -> tuple[Value, Value]:
    partial, first = with_overflow(b, op, x, y)
    result, second = with_overflow(b, op, partial, b.zext(carry, x.type))
    return result, b.or_(first, second)


def with_overflow(b: Legalizer, op: Op, x: Value, y: Value) -> tuple[Value, Value]:
    if _never_carries(op, x, y):
        return b.binary(op, x, y), b.constant(b.word, 0)
    if op is G.SUB:
        borrow = b.binary(G.ULT, x, y)  # first, so that the difference may take a source's register
        return b.sub(x, y), borrow
    result = b.add(x, y)
    if y.kind == CONSTANT and y.number == -1:
        return result, b.binary(G.NE, x, 0)
    return result, b.binary(G.ULT, result, y if y.kind == CONSTANT and 0 < y.number < 256 else x)


def lower_step(b: Legalizer, instr: Instr) -> list[Value]:
    x, y, carry = instr.args
    return list(_by_comparison(b, G.ADD if instr.op is G.ADD_CARRY else G.SUB, x, y, carry))


def lower_pair(b: Legalizer, instr: Instr) -> list[Value]:
    op = G.ADD if instr.op is G.ADD_PAIR else G.SUB
    low, carry = with_overflow(b, op, instr.args[0], instr.args[2])
    return [low, b.binary(op, b.binary(op, instr.args[1], instr.args[3]), b.zext(carry, low.type))]


def lower_order(b: Legalizer, instr: Instr) -> Value:
    low, high, other_low, other_high = instr.args
    by_high = b.binary(G.SLT if instr.op is G.SLT_PAIR else G.ULT, high, other_high)
    return b.select(b.binary(G.EQ, high, other_high), b.binary(G.ULT, low, other_low), by_high)


def order_pairs(b: Legalizer, instr: Instr) -> Value | list[Value]:
    """For a target with ULT_PAIR and SLT_PAIR. It subtracts two words from two, which tells only less from not less."""
    op, left, right = instr.op, instr.args[0], instr.args[1]
    bits = min(max(left.unsigned_bits, right.unsigned_bits), max(left.signed_bits, right.signed_bits))
    if bits <= b.word.bits or (right.kind == CONSTANT and b.words(right)[0].number == 0):
        return b.default(instr)
    if op is G.SGT or op is G.SLE or op is G.UGT or op is G.ULE:
        left, right = right, left
    less = b.known_boolean(
        b.build(G.SLT_PAIR if G.is_signed(op) else G.ULT_PAIR, b.word, b.words(left) + b.words(right))
    )
    return less if op is G.SLT or op is G.SGT or op is G.ULT or op is G.UGT else b.xor(less, 1)
