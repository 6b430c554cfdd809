"""Counting, reversing and rotating bits. All but the rotations are for widths that are powers of two."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import I8, I32
from backsaw.legalize import libcalls, shifts
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Access, Instr, Symbol, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import Datum

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _repeated(pattern: int, period: int, bits: int) -> int:
    return sum([pattern << shift for shift in range(0, bits, period)])


def population(b: Legalizer, instr: Instr) -> Value:
    """Sums neighbouring bits, then pairs, then nibbles, then the bytes."""
    x = instr.args[0]
    width = x.type.bits
    if b.function.minimizes_size and x.type is b.word and x.unsigned_bits > 8:
        name = f"__popcount{libcalls.mode(b, x.type)}2"
        if name != b.function.source.name:
            return b.zext(libcalls.call(b, name, I32, [x], False), x.type)
    used = 8
    while used < x.unsigned_bits:
        used *= 2
    x = b.sub(x, b.and_(b.lshr(x, 1), _repeated(0x55, 8, used)))
    x = b.add(b.and_(x, _repeated(0x33, 8, used)), b.and_(b.lshr(x, 2), _repeated(0x33, 8, used)))
    x = b.and_(b.add(x, b.lshr(x, 4)), _repeated(0x0F, 8, used))
    if used > 16 and b.has(G.MUL, x.type):
        return b.lshr(b.mul(x, _repeated(1, 8, width)), width - 8)
    while used > 8:
        used //= 2
        x = b.add(x, b.lshr(x, used))
    return b.and_(x, 0x7F)


def leading_zeros(b: Legalizer, instr: Instr) -> Value:
    x = instr.args[0]
    used = x.unsigned_bits
    distance = 1
    while distance < used:
        x = b.or_(x, b.lshr(x, distance))
        distance *= 2
    if used == x.type.bits:
        return b.unary(G.CTPOP, b.xor(x, -1))
    return b.sub(b.constant(x.type, x.type.bits), b.unary(G.CTPOP, x))


def trailing_zeros(b: Legalizer, instr: Instr) -> Value:
    x = instr.args[0]
    type = x.type
    if b.has(G.BITREVERSE, type) and b.has(G.CTLZ, type):
        return b.unary(G.CTLZ, b.unary(G.BITREVERSE, x))
    if not b.has(G.CTLZ, type) and not b.has(G.CTPOP, type) and b.has(G.MUL, type):
        return _trailing_zeros_by_table(b, x)
    below = b.and_(b.xor(x, -1), b.sub(x, 1))
    if b.has(G.CTLZ, type) and not b.has(G.CTPOP, type):
        return b.sub(b.constant(type, type.bits), b.unary(G.CTLZ, below))
    return b.unary(G.CTPOP, below)


def _trailing_zeros_by_table(b: Legalizer, x: Value) -> Value:
    """Every window of a de Bruijn sequence differs, so the top one tells how far the lowest bit shifted it."""
    width = x.type.bits
    sequence = 0x077CB531 if width == 32 else 0x0218A392CD3D5DBF
    drop = width - (width.bit_length() - 1)
    name = f".Ltrailing_zeros{width}"
    if name not in b.function.shared_data:
        counts = sorted(range(width), key=lambda count: (sequence << count) % (1 << width) >> drop)
        b.function.shared_data[name] = Datum(name, ".rodata", 1, [b.constant(I8, count) for count in counts])
    index = b.zext(b.lshr(b.mul(b.and_(x, b.negate(x)), sequence), drop), b.word)
    access = Access(1, 1)
    access.invariant = True
    count = b.load(x.type, b.add(Symbol(name, b.word, True), index), access)
    return b.or_(count, b.shl(b.zext(b.binary(G.EQ, x, 0), x.type), width.bit_length() - 1))


def _swap_neighbours(b: Legalizer, x: Value, size: int) -> Value:
    """Exchanges each group of `size` bits with the next."""
    if 2 * size == x.type.bits:
        return b.binary(G.ROTL, x, size)
    mask = _repeated((1 << size) - 1, 2 * size, x.type.bits)
    return b.or_(b.shl(b.and_(x, mask), size), b.and_(b.lshr(x, size), mask))


def swap_bytes(b: Legalizer, instr: Instr) -> Value:
    x = instr.args[0]
    size = 8
    while size < x.type.bits:
        x = _swap_neighbours(b, x, size)
        size *= 2
    return x


def reverse(b: Legalizer, instr: Instr) -> Value:
    x = instr.args[0]
    if x.type.bits > 8:
        x = b.unary(G.BSWAP, x)
    for size in (4, 2, 1):
        x = _swap_neighbours(b, x, size)
    return x


def _reduced(b: Legalizer, amount: Value) -> Value:
    """An amount modulo its own width."""
    width = amount.type.bits
    if amount.kind == CONSTANT:
        return b.constant(amount.type, amount.unsigned % width)
    return b.and_(amount, width - 1) if is_power_of_two(width) else b.binary(G.UREM, amount, width)


def rotate(b: Legalizer, instr: Instr) -> Value:
    x, amount = instr.args
    left = instr.op is G.ROTL
    if b.has(G.ROTR if left else G.ROTL, x.type):
        return b.binary(G.ROTR if left else G.ROTL, x, _opposite(b, amount))
    as_funnel = G.FSHL if left else G.FSHR
    width = x.type.bits
    if amount.kind == CONSTANT or width > b.word.bits or not is_power_of_two(width) or b.has(as_funnel, x.type):
        return b.apply(as_funnel, x.type, [x, x, amount])
    forward, backward = _reduced(b, amount), _reduced(b, b.negate(amount))
    return b.or_(b.shl(x, forward if left else backward), b.lshr(x, backward if left else forward))


def _opposite(b: Legalizer, amount: Value) -> Value:
    return _reduced(b, b.negate(amount)) if amount.kind == CONSTANT else b.negate(amount)


def funnel(b: Legalizer, instr: Instr) -> Value:
    high, low, amount = instr.args
    width = high.type.bits
    left = instr.op is G.FSHL
    if width == 2 * b.word.bits and amount.kind != CONSTANT:
        return shifts.funnel_pair(b, instr.op, high, low, amount)
    amount = _reduced(b, amount)
    if amount.equals(0):
        return high if left else low
    if amount.kind == CONSTANT:
        up = amount.unsigned if left else width - amount.unsigned
        return b.or_(b.shl(high, up), b.lshr(low, width - up))
    # The other side moves in two steps, as the amount may be zero.
    if is_power_of_two(width):
        rest = _reduced(b, b.xor(instr.args[2], -1))
    else:
        rest = b.sub(b.constant(amount.type, width - 1), amount)
    if left:
        return b.or_(b.shl(high, amount), b.lshr(b.lshr(low, 1), rest))
    return b.or_(b.shl(b.shl(high, 1), rest), b.lshr(low, amount))
