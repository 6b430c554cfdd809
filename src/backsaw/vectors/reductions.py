"""Reductions, and a mask as the bits of an integer.

The registers are combined pairwise, with their padding made neutral. The last is reduced by the unit's instruction, or
by a ladder that folds its second half onto its first until one lane is left.
"""

from __future__ import annotations

from backsaw.ir.code import REASSOCIATE
from backsaw.ir.types import FLOAT, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op
from backsaw.vectors import operations as V
from backsaw.vectors.forms import Forms
from backsaw.vectors.held import Held, fits_signed
from backsaw.vectors.lanewise import UNSIGNED
from backsaw.vectors.permutes import permute
from backsaw.vectors.registers import Lacking, Registers

_ON_MASKS = {G.OR: G.SMIN, G.AND: G.SMAX, G.MUL: G.SMAX, G.XOR: G.ADD}  # which units are likelier to have
_GROWING = (G.ADD, G.MUL, G.FADD, G.FMUL)


def reduce(f: Forms, instr: Instr) -> Value:
    op, x = G.BY_NAME[str(instr.detail)], f.of(instr.args[-1])
    is_ordered = op in (G.FADD, G.FMUL) and not (instr.origin is not None and instr.origin.flags & REASSOCIATE)
    if is_ordered:
        raise Lacking
    if x.is_mask and op in (G.OR, G.AND) and f.r.has(V.SIGNS) and x.count <= f.b.word.bits:
        bits = _signs(f, x)
        ones = (1 << x.count) - 1
        holds = (
            f.b.binary(G.NE, f.b.and_(bits, ones), 0) if op is G.OR else f.b.binary(G.EQ, f.b.and_(bits, ones), ones)
        )
        return f.b.convert(G.TRUNC, holds, x.element)
    width = f.native(x.type) if op in _GROWING and not x.is_mask else x.width
    if x.is_mask:
        op = _ON_MASKS.get(op, op)
    elif x.element.kind != FLOAT and not fits_signed(x.range, width):
        op = UNSIGNED.get(op, op)
    result = f.as_element(x, _combine(f.r, op, f.at(x, width), x.count), width)
    return f.b.binary(op, instr.args[0], result) if len(instr.args) > 1 else result


def _neutral(r: Registers, op: Op, register: Value) -> Value | None:
    """None, if a lane may as well be taken twice."""
    type = register.type
    width = type.element.bits
    numbers = {G.ADD: 0, G.XOR: 0, G.MUL: 1, G.FADD: 1 << width - 1, G.FMUL: 0x3F800000 if width == 32 else 0x3FF << 52}
    return r.constant(type, numbers[op]) if op in numbers else None


def _combine(r: Registers, op: Op, registers: list[Value], count: int) -> Value:
    type, last = registers[0].type, registers[-1]
    live = min(1 << (count - 1).bit_length(), type.count)
    if live > 2 and r.attempt(V.REDUCTIONS[op], type, [last]):
        live = type.count
    if used := count % live:
        neutral = _neutral(r, op, last)
        picks = [(last, at) if at < used else (neutral, at) if neutral else (last, at % used) for at in range(live)]
        registers = [*registers[:-1], permute(r, type, picks)]
    while len(registers) > 1:
        pairs = [r.do(op, *registers[at : at + 2]) for at in range(0, len(registers) - 1, 2)]
        registers = pairs + registers[2 * len(pairs) :]
    result = registers[0]
    if live == type.count and (whole := r.attempt(V.REDUCTIONS[op], type, [result])):
        return r.extract(whole, 0)
    while live := live // 2:
        result = r.do(op, result, permute(r, type, [(result, live + at) for at in range(live)]))
    return r.extract(result, 0)


def _signs(f: Forms, mask: Held) -> Value:
    """A word whose bits above the mask's hold anything."""
    b, total = f.b, f.b.constant(f.b.word, 0)
    registers = f.at(mask, 8 if mask.width == 16 or len(f.at(mask)) > 2 else mask.width)
    for index, register in enumerate(registers):
        part = b.zext(f.r.apply(V.SIGNS, f.r.scalar, [register]), b.word)
        total = b.or_(total, b.shl(part, index * register.type.count))
    return total


def mask_bits(f: Forms, mask: Held, type: Type) -> Value:
    """Each lane keeps only its own bit, and the lanes are summed."""
    r, b = f.r, f.b
    widths = [width for width in f.unit.widths if width >= min(mask.count, f.unit.bits // width)]
    if mask.count > b.word.bits or not widths:
        raise Lacking
    if r.has(V.SIGNS):
        return b.zext(_signs(f, mask), type)
    width = max(widths[0], mask.width)
    registers = f.at(mask, width)
    step = registers[0].type.count
    step_of_sum = width // step * step if width >= step else mask.count  # so many lanes' bits fit one lane
    total = b.constant(b.word, 0)
    for start in range(0, mask.count, step_of_sum):
        count = min(step_of_sum, mask.count - start)
        bits = [1 << at for at in range(count)][:: -1 if b.target.big_endian else 1] + [0] * (-count % step)
        parts = [
            r.do(G.AND, registers[(start + at) // step], r.constants(registers[0].type, bits[at : at + step]))
            for at in range(0, count, step)
        ]
        part = b.zext(_combine(r, G.ADD, parts, len(bits)), b.word)
        total = b.or_(total, b.shl(part, mask.count - start - count if b.target.big_endian else start))
    return b.zext(total, type)
