"""Cuts a stack slot into the pieces that become registers.

A piece starts wherever an access does. A wider access joins several, and a narrower one takes part of its piece:

    store i64 at 0, load i32 at 0, load i32 at 4       two pieces of i32
    store i64 at 0, load i32 at 0                      one of i64
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import F32, F64, INTEGER, Type, integer
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import UNDEFINED, Value
from backsaw.optimize.naive.variables import Variable

MOST_PIECES: Final = 64
WIDEST_DIVISIBLE: Final = 16  # bytes


@final
class Shape:
    """The widest access at some offset. Without a size, it is only where a copy starts or ends."""

    def __init__(self, size: int, type: Type | None) -> None:
        self.size = size
        self.type = type  # None if accesses of that size disagree


@final
class Piece:
    def __init__(self, offset: int, size: int, type: Type) -> None:
        self.offset = offset
        self.end = offset + size
        self.variable = Variable(type)


def is_divisible(type: Type, size: int) -> bool:
    """Whether its bytes are simply those of an integer."""
    return type is F32 or type is F64 or (type.kind == INTEGER and type.bits == 8 * size and size <= WIDEST_DIVISIBLE)


@final
class Local:
    """A slot that may be promoted."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.escapes = False
        self.shapes: dict[int, Shape] = {}
        self.is_mixed = False  # some bytes are accessed in two ways
        self.is_rigid = False  # some access is of a type that cannot be divided
        self.copied_from = size  # the bytes that a memcpy or a memset may touch
        self.copied_to = 0
        self.pieces: list[Piece] = []

    def note(self, offset: int, size: int, type: Type | None) -> None:
        shape = self.shapes.get(offset)
        if shape is None:
            self.shapes[offset] = Shape(size, type)
            self.escapes = self.escapes or len(self.shapes) > MOST_PIECES
        elif shape.size != size or shape.type is not type:
            self.is_mixed = True
            if size >= shape.size:
                shape.size, shape.type = size, type if size > shape.size else None

    def note_copy(self, offset: int, size: int) -> None:
        self.note(offset, 0, None)
        self.note(offset + size, 0, None)
        self.is_mixed = True
        self.copied_from, self.copied_to = min(self.copied_from, offset), max(self.copied_to, offset + size)

    def adopt(self, offset: int, other: Local, start: int, size: int) -> None:
        """Takes the shapes of the bytes of `other` from `start`, which a copy pairs with its own from `offset`."""
        for at, shape in list(other.shapes.items()):
            if start <= at and at + shape.size <= start + size:
                self.note(at - start + offset, shape.size, None if other.is_rigid else shape.type)

    def cut(self, word: int) -> bool:
        """Makes the pieces, if it can."""
        starts = sorted(self.shapes)
        reach = 0
        for index, start in enumerate(starts):
            shape = self.shapes[start]
            limit = starts[index + 1] if index + 1 < len(starts) else self.size
            reach = max(reach, start + shape.size)
            self.is_mixed = self.is_mixed or reach > limit
            if shape.type is not None and start + shape.size <= limit:
                self.pieces.append(Piece(start, shape.size, shape.type))
                start += shape.size
            end = limit if self.copied_from <= start < self.copied_to else min(limit, reach)
            while start < end and len(self.pieces) <= MOST_PIECES:
                size = word
                while start % size or start + size > end:
                    size //= 2
                self.pieces.append(Piece(start, size, integer(8 * size)))
                start += size
        return len(self.pieces) <= MOST_PIECES and not (self.is_mixed and self.is_rigid)

    def within(self, offset: int, size: int) -> list[Piece]:
        return [piece for piece in self.pieces if offset <= piece.offset < offset + size]

    def type_at(self, offset: int, size: int) -> Type:
        pieces = self.within(offset, size)
        return pieces[0].variable.type if len(pieces) == 1 else integer(8 * size)

    def read(self, b: Builder, offset: int, size: int, type: Type) -> Value:
        whole = integer(8 * size)
        joined: Value | None = None
        for piece in self.pieces:
            if offset <= piece.offset < offset + size:
                piece.variable.origin = piece.variable.origin or b.origin
                value = piece.variable.read(b.function, b.block)
                if piece.offset == offset and piece.end == offset + size:
                    return b.bitcast(value, type)
                end = min(piece.end, offset + size)
                part = _extract(b, b.as_integer(value), 0, end - piece.offset)
                placed = b.shl(b.zext(part, whole), _shift(b, size, piece.offset - offset, end - piece.offset))
                joined = placed if joined is None else b.or_(joined, placed)
        assert joined is not None
        return b.bitcast(joined, type)

    def write(self, b: Builder, offset: int, size: int, value: Value) -> None:
        for piece in self.pieces:
            if offset <= piece.offset < offset + size:
                variable, part = piece.variable, value
                if piece.offset != offset or piece.end != offset + size:
                    end = min(piece.end, offset + size)
                    part = _extract(b, b.as_integer(value), piece.offset - offset, end - piece.offset)
                    if end < piece.end:
                        part = _with_first_bytes(b, variable.read(b.function, b.block), part)
                variable.write(b.block, b.bitcast(part, variable.type))


def _shift(b: Builder, whole: int, offset: int, size: int) -> int:
    """Where the `size` bytes at `offset` lie in an integer of `whole` bytes."""
    return 8 * (whole - offset - size if b.target.big_endian else offset)


def _extract(b: Builder, value: Value, offset: int, size: int) -> Value:
    return b.convert(G.TRUNC, b.lshr(value, _shift(b, value.type.bits // 8, offset, size)), integer(8 * size))


def _with_first_bytes(b: Builder, old: Value, part: Value) -> Value:
    whole = integer(old.type.bits)
    shift = _shift(b, whole.bits // 8, 0, part.type.bits // 8)
    placed = b.shl(b.zext(part, whole), shift)
    if old.kind == UNDEFINED:
        return placed
    return b.or_(b.and_(b.as_integer(old), ~(((1 << part.type.bits) - 1) << shift)), placed)
