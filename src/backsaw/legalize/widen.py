"""Computes a narrow integer in a whole word. Each source gets the extension that its operation needs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.ir.types import Type
from backsaw.legalize import lower
from backsaw.legalize.rules import Rewrite
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_EXTENSIONS: Final = (
    {op: G.ANYEXT for op in [G.ADD, G.SUB, G.MUL]}
    | {op: G.ZEXT for op in [G.UDIV, G.UREM, G.CTPOP]}
    | {op: G.SEXT for op in [G.SDIV, G.SREM, G.SMIN, G.SMAX, G.ABS]}
)
_OVERFLOWS: Final = {
    G.UADDO: (G.ADD, G.ZEXT),
    G.SADDO: (G.ADD, G.SEXT),
    G.USUBO: (G.SUB, G.ZEXT),
    G.SSUBO: (G.SUB, G.SEXT),
    G.UMULO: (G.MUL, G.ZEXT),
    G.SMULO: (G.MUL, G.SEXT),
}


def is_worthwhile(b: Legalizer, op: Op, type: Type) -> bool:
    """Some operations are better lowered at their own width, unless the target has them for words."""
    if b.has(op, b.word):
        return True
    if op is G.BSWAP or op is G.BITREVERSE:
        return type.bits < 8 or not is_power_of_two(type.bits)
    if op is G.UADDO or op is G.USUBO or op is G.CTLZ or op is G.CTTZ or op is G.CTPOP or op is G.ABS:
        return not b.is_legal(type)
    return not (b.is_legal(type) and (op is G.SMIN or op is G.SMAX or op is G.UMIN or op is G.UMAX))


def cheaper_extension(b: Legalizer, values: list[Value]) -> Op:
    """For operations that either extension suits: both keep equality and the unsigned order."""
    type = values[0].type
    if b.is_legal(type):
        return G.SEXT if b.target.prefers_sign_extension else G.ZEXT
    preference = 0
    for value in values:
        if value.kind == VIRTUAL:
            wide = b.widened(value)
            preference += int(wide.signed_bits <= type.bits) - int(wide.unsigned_bits <= type.bits)
    return G.SEXT if preference > 0 else G.ZEXT


def _apply(b: Legalizer, instr: Instr, extension: Op) -> Value:
    wide = b.apply(instr.op, b.word, [b.widened(arg, extension) for arg in instr.args])
    return b.narrowed(wide, instr.result.type)


def _arithmetic(b: Legalizer, instr: Instr) -> Value:
    return _apply(b, instr, _EXTENSIONS[instr.op])


def _unsigned_order(b: Legalizer, instr: Instr) -> Value:
    return _apply(b, instr, cheaper_extension(b, instr.args))


def _alike(b: Legalizer, x: Value, y: Value) -> list[Value]:
    """Both as words. A constant is extended as the other happens to be, so the result is known to be extended too."""
    if x.kind != CONSTANT and y.kind != CONSTANT:
        return [b.widened(x), b.widened(y)]
    extension = cheaper_extension(b, [x, y])
    return [b.widened(value, extension if value.kind == CONSTANT else G.ANYEXT) for value in (x, y)]


def _bitwise(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    if y.kind == CONSTANT and y.number < 0 and x.type.bits > 8:  # zero-extended, it would fit no immediate
        sources = [b.widened(x), b.widened(y)]
    else:
        sources = _alike(b, x, y)
    return b.narrowed(b.apply(instr.op, b.word, sources), x.type)


def _select(b: Legalizer, instr: Instr) -> Value:
    if_true, if_false = _alike(b, instr.args[1], instr.args[2])
    return b.narrowed(b.select(instr.args[0], if_true, if_false), instr.result.type)


def _shift(b: Legalizer, instr: Instr) -> Value:
    value, amount = instr.args
    op = instr.op
    wide = b.widened(value, G.ANYEXT if op is G.SHL else G.ZEXT if op is G.LSHR else G.SEXT)
    return b.narrowed(b.binary(op, wide, b.widened(amount, cheaper_extension(b, [amount]))), value.type)


def _sign_extend_in_register(b: Legalizer, instr: Instr) -> Value:
    value, bits = instr.args
    return b.narrowed(b.extend_in_register(G.SEXT, b.widened(value), bits.unsigned), value.type)


def _compare(b: Legalizer, instr: Instr) -> Value:
    extension = G.SEXT if G.is_signed(instr.op) else cheaper_extension(b, instr.args)
    return b.binary(instr.op, b.widened(instr.args[0], extension), b.widened(instr.args[1], extension))


def _resize(b: Legalizer, instr: Instr) -> Value:
    return b.narrowed(b.widened(instr.args[0], G.ANYEXT if instr.op is G.TRUNC else instr.op), instr.result.type)


def _leading_zeros(b: Legalizer, instr: Instr) -> Value:
    type = instr.result.type
    return b.narrowed(b.sub(b.unary(G.CTLZ, b.widened(instr.args[0], G.ZEXT)), b.word.bits - type.bits), type)


def _trailing_zeros(b: Legalizer, instr: Instr) -> Value:
    type = instr.result.type
    return b.narrowed(b.unary(G.CTTZ, b.or_(b.widened(instr.args[0]), 1 << type.bits)), type)


def _reverse(b: Legalizer, instr: Instr) -> Value:
    type = instr.result.type
    shift = G.ASHR if b.is_legal(type) and b.target.prefers_sign_extension else G.LSHR
    return b.narrowed(b.binary(shift, b.unary(instr.op, b.widened(instr.args[0])), b.word.bits - type.bits), type)


def _overflow(b: Legalizer, instr: Instr) -> Value | list[Value] | None:
    op, extension = _OVERFLOWS[instr.op]
    x, y = instr.args
    if op is G.MUL and 2 * x.type.bits > b.word.bits:
        return lower.REWRITES[instr.op](b, instr)
    exact = b.binary(op, b.widened(x, extension), b.widened(y, extension))
    if extension is G.ZEXT:
        return [b.narrowed(exact, x.type), b.binary(G.NE, b.lshr(exact, x.type.bits), 0)]
    result = b.narrowed(exact, x.type)
    return [result, b.binary(G.NE, exact, b.widened(result, G.SEXT))]


def _saturate(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    bits = x.type.bits
    if instr.op is G.UADDSAT:
        return b.narrowed(b.binary(G.UMIN, b.add(b.widened(x, G.ZEXT), b.widened(y, G.ZEXT)), (1 << bits) - 1), x.type)
    exact = b.binary(G.ADD if instr.op is G.SADDSAT else G.SUB, b.widened(x, G.SEXT), b.widened(y, G.SEXT))
    limit = 1 << (bits - 1)
    return b.narrowed(b.binary(G.SMAX, b.binary(G.SMIN, exact, limit - 1), -limit), x.type)


def _table() -> dict[Op, Rewrite]:
    groups: list[tuple[Rewrite, list[Op]]] = [
        (_arithmetic, list(_EXTENSIONS)),
        (_unsigned_order, [G.UMIN, G.UMAX, G.USUBSAT]),
        (_bitwise, [G.AND, G.OR, G.XOR]),
        (_select, [G.SELECT]),
        (_shift, [G.SHL, G.LSHR, G.ASHR]),
        (_sign_extend_in_register, [G.SEXT_INREG]),
        (_compare, G.INTEGER_COMPARISONS),
        (_resize, [G.ZEXT, G.SEXT, G.ANYEXT, G.TRUNC]),
        (_leading_zeros, [G.CTLZ]),
        (_trailing_zeros, [G.CTTZ]),
        (_reverse, [G.BSWAP, G.BITREVERSE]),
        (_overflow, list(_OVERFLOWS)),
        (_saturate, [G.UADDSAT, G.SADDSAT, G.SSUBSAT]),
    ]
    return {op: rewrite for rewrite, ops in groups for op in ops}


REWRITES: Final = _table()
