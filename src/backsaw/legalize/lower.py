"""Integer operations in terms of simpler ones of the same width, whatever that is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from backsaw.legalize import bits, carries, divide, multiply
from backsaw.legalize.rules import Rewrite
from backsaw.mir import facts
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer

_PREFERS_FIRST: Final = {G.SMIN: G.SLT, G.SMAX: G.SGT, G.UMIN: G.ULT, G.UMAX: G.UGT}


def _extreme(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    op = instr.op
    if y.equals(0) and op is G.SMIN:
        return b.and_(x, b.sign_mask(x))
    return b.select(b.binary(_PREFERS_FIRST[op], x, y), x, y)


def _absolute(b: Legalizer, instr: Instr) -> Value:
    x = instr.args[0]
    if b.has(G.SMAX, x.type):
        return b.binary(G.SMAX, x, b.negate(x))
    if x.type.bits > b.word.bits:
        return b.select(b.binary(G.SLT, x, 0), b.negate(x), x)
    sign = b.sign_mask(x)
    result = b.sub(b.xor(x, sign), sign)
    if x.signed_bits < result.unsigned_bits:
        facts.assume(result, x.signed_bits, result.signed_bits)
    return result


def _three_way(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    less = G.SLT if instr.op is G.SCMP else G.ULT
    return b.sext(b.sub(b.binary(less, y, x), b.binary(less, x, y)), instr.result.type)


def _unsigned_overflow(b: Legalizer, instr: Instr) -> list[Value]:
    op = G.ADD if instr.op is G.UADDO else G.SUB
    return list(carries.with_overflow(b, op, instr.args[0], instr.args[1]))


def _signed_overflow(b: Legalizer, instr: Instr) -> list[Value]:
    x, y = instr.args
    adds = instr.op is G.SADDO
    result = b.binary(G.ADD if adds else G.SUB, x, y)
    if x.type.bits > b.word.bits:  # signs alone cost less than a wide comparison
        wrong = b.and_(b.xor(result, x), b.xor(result, y) if adds else b.xor(x, y))
        return [result, b.binary(G.SLT, wrong, 0)]
    return [result, b.xor(b.binary(G.SLT, result, x), b.binary(G.SLT if adds else G.SGT, y, 0))]


def _multiply_overflow(b: Legalizer, instr: Instr) -> list[Value]:
    x, y = instr.args
    low = b.mul(x, y)
    if instr.op is G.UMULO:
        return [low, b.binary(G.NE, b.binary(G.UMULH, x, y), 0)]
    return [low, b.binary(G.NE, b.binary(G.SMULH, x, y), b.sign_mask(low))]


def _signed_limit(b: Legalizer, like: Value) -> Value:
    """The greatest or the least number, whichever has the sign of `like`."""
    return b.xor(b.sign_mask(like), (1 << (like.type.bits - 1)) - 1)


def _saturate_unsigned(b: Legalizer, instr: Instr) -> Value:
    x, y = instr.args
    if instr.op is G.USUBSAT and b.has(G.UMAX, x.type):
        return b.sub(b.binary(G.UMAX, x, y), y)
    result, overflows = b.with_flag(G.UADDO if instr.op is G.UADDSAT else G.USUBO, [x, y])
    if instr.op is G.UADDSAT:
        return b.or_(result, b.sext(b.negate(overflows), x.type))
    return b.and_(result, b.sext(b.sub(overflows, 1), x.type))


def _saturate_signed(b: Legalizer, instr: Instr) -> Value:
    result, overflows = b.with_flag(G.SADDO if instr.op is G.SADDSAT else G.SSUBO, instr.args.copy())
    return b.select(overflows, _signed_limit(b, instr.args[0]), result)


def _saturate_shift(b: Legalizer, instr: Instr) -> Value:
    x, amount = instr.args
    is_signed = instr.op is G.SSHLSAT
    result = b.shl(x, amount)
    is_exact = b.binary(G.EQ, b.binary(G.ASHR if is_signed else G.LSHR, result, amount), x)
    return b.select(is_exact, result, _signed_limit(b, x) if is_signed else -1)


def _table() -> dict[Op, Rewrite]:
    groups: list[tuple[Rewrite, list[Op]]] = [
        (_extreme, list(_PREFERS_FIRST)),
        (_absolute, [G.ABS]),
        (_three_way, [G.SCMP, G.UCMP]),
        (_unsigned_overflow, [G.UADDO, G.USUBO]),
        (_signed_overflow, [G.SADDO, G.SSUBO]),
        (_multiply_overflow, [G.UMULO, G.SMULO]),
        (_saturate_unsigned, [G.UADDSAT, G.USUBSAT]),
        (_saturate_signed, [G.SADDSAT, G.SSUBSAT]),
        (_saturate_shift, [G.USHLSAT, G.SSHLSAT]),
        (carries.lower_step, [G.ADD_CARRY, G.SUB_BORROW]),
        (carries.lower_pair, [G.ADD_PAIR, G.SUB_PAIR]),
        (carries.lower_order, [G.SLT_PAIR, G.ULT_PAIR]),
        (multiply.without_hardware, [G.MUL]),
        (multiply.high_half, [G.UMULH, G.SMULH]),
        (multiply.lower_pair, [G.UMUL_PAIR, G.SMUL_PAIR]),
        (divide.without_hardware, [G.UDIV, G.SDIV, G.UREM, G.SREM]),
        (bits.population, [G.CTPOP]),
        (bits.leading_zeros, [G.CTLZ]),
        (bits.trailing_zeros, [G.CTTZ]),
        (bits.swap_bytes, [G.BSWAP]),
        (bits.reverse, [G.BITREVERSE]),
        (bits.rotate, [G.ROTL, G.ROTR]),
        (bits.funnel, [G.FSHL, G.FSHR]),
    ]
    return {op: rewrite for rewrite, ops in groups for op in ops}


REWRITES: Final = _table()
