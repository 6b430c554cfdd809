"""Loads and stores of any type, size and alignment, in either byte order. None touches a byte beyond its object."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backsaw.ir.types import DOUBLE_DOUBLE, F64, I1, INTEGER, VECTOR, Type, integer
from backsaw.mir import facts, fold
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Instr, Value

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def _lane_type(type: Type) -> Type | None:
    """The type of the lanes, if each has bytes of its own."""
    if type is DOUBLE_DOUBLE:
        return F64
    return type.element if type.kind == VECTOR and type.element.bits % 8 == 0 else None


def _offset(b: Legalizer, access: Access, start: int, size: int) -> int:
    """Where `size` bytes of an integer lie, from the `start`th least significant up."""
    return access.size - start - size if b.target.big_endian else start


def _halves(b: Legalizer, access: Access) -> tuple[int, int]:
    """The sizes of the less and the more significant part. The one that comes first in memory is a power of two."""
    first = 1 << ((access.size - 1).bit_length() - 1)
    return (access.size - first, first) if b.target.big_endian else (first, access.size - first)


def load(b: Legalizer, instr: Instr) -> Value:
    type, address, access = instr.result.type, instr.args[0], instr.memory
    extension = G.SEXTLOAD if instr.op is G.SEXTLOAD else G.ZEXTLOAD
    if (lane := _lane_type(type)) is not None:
        size = lane.bits // 8
        lanes = [b.load(lane, b.add(address, at), access.part(at, size)) for at in range(0, access.size, size)]
        return b.from_lanes(lanes, type)
    if type.kind != INTEGER:
        return b.bitcast(b.load(integer(type.bits), address, access), type)
    if type.bits > b.word.bits and instr.op is not G.LOAD:
        narrower = b.load(integer(access.size * 8), address, access)
        return b.convert(G.SEXT if extension is G.SEXTLOAD else G.ZEXT, narrower, type)
    if type.bits > b.word.bits:
        step = b.word.bits // 8
        words: list[Value] = []
        for start in range(0, access.size, step):
            size = min(step, access.size - start)
            at = _offset(b, access, start, size)
            words.append(b.load(b.word, b.add(address, at), access.part(at, size)))
        return b.from_words(words, type)
    if not b.is_legal(type):
        wide = b.load(b.word, address, access, extension)
        if type is I1:  # only a store of i1 may have written it
            facts.assume(wide, 1, 2)
        return b.narrowed(wide, type)
    low_size, high_size = _halves(b, access)
    low_at, high_at = _offset(b, access, 0, low_size), _offset(b, access, low_size, high_size)
    low = b.load(type, b.add(address, low_at), access.part(low_at, low_size))
    high = b.load(type, b.add(address, high_at), access.part(high_at, high_size), extension)
    return b.or_(b.shl(high, low_size * 8), low)


def store(b: Legalizer, instr: Instr) -> None:
    (value, address), access = instr.args, instr.memory
    type = value.type
    if (lane := _lane_type(type)) is not None:
        size = lane.bits // 8
        for index, part in enumerate(b.lanes(value)):
            b.store(part, b.add(address, index * size), access.part(index * size, size))
    elif type.kind != INTEGER:
        b.store(b.as_integer(value), address, access)
    elif not b.is_legal(type):
        step = b.word.bits // 8
        words = b.words(value, G.ZEXT if type.bits < access.size * 8 else G.ANYEXT)
        for start in range(0, access.size, step):
            _store_part(b, words[start // step], address, access, start, min(step, access.size - start))
    else:
        low_size, high_size = _halves(b, access)
        low, high = _joined_from(value, low_size * 8)
        _store_part(b, low, address, access, 0, low_size)
        _store_part(b, high or b.lshr(value, low_size * 8), address, access, low_size, high_size)


def _joined_from(value: Value, low_bits: int) -> tuple[Value, Value | None]:
    """The parts that `load` has put together, so that a misaligned copy needs no shifts; or else the whole."""
    joined = value.defined_by(G.OR)
    if joined is not None and joined.args[1].unsigned_bits <= low_bits:
        shift = joined.args[0].defined_by(G.SHL)
        if shift is not None and shift.args[1].equals(low_bits):
            return joined.args[1], shift.args[0]
    return value, None


def _store_part(b: Legalizer, value: Value, address: Value, access: Access, start: int, size: int) -> None:
    at = _offset(b, access, start, size)
    b.store(fold.low_bits(value, size * 8), b.add(address, at), access.part(at, size))


def spill_words(b: Legalizer, words: list[Value]) -> Value:
    """The address of a new array on the stack."""
    size = b.word.bits // 8
    start = b.temporary(len(words) * size, size)
    for index, word in enumerate(words):
        b.store_aligned(word, b.add(start, index * size))
    return start


def load_words(b: Legalizer, start: Value, count: int) -> list[Value]:
    return [b.load_aligned(b.word, b.add(start, index * b.word.bits // 8)) for index in range(count)]
