"""A byte or halfword as a lane of the aligned 32-bit word around it."""

from __future__ import annotations

from typing import TYPE_CHECKING, final

from backsaw.ir.types import I32, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Access, Value
from backsaw.mir.ops import Op

if TYPE_CHECKING:
    from backsaw.legalize.legalizer import Legalizer


def register_type(b: Legalizer, size: int) -> Type:
    """The legal type that holds an atomic object of `size` bytes."""
    return I32 if size <= 4 and b.is_legal(I32) else b.word


@final
class Lane:
    def __init__(self, b: Legalizer, address: Value, access: Access) -> None:
        self.b = b
        self.bits = access.size * 8
        self.type = register_type(b, 4)
        self.access = Access(4, 4, access.volatile, access.ordering)
        is_aligned = access.align >= 4
        self.address = address if is_aligned else b.and_(address, -4)
        position = b.shl(b.constant(self.type, 0) if is_aligned else b.anyext(address, self.type), 3)
        self.shift = b.and_(b.xor(position, 32 - self.bits) if b.target.big_endian else position, 31)
        self.mask = b.shl(b.constant(self.type, (1 << self.bits) - 1), self.shift)

    def place(self, value: Value, extension: Op = G.ZEXT) -> Value:
        """Zeros below the lane, and above it as `extension` says."""
        return self.b.shl(self.b.convert(extension, value, self.type), self.shift)

    def headroom(self) -> Value:
        return self.b.xor(self.shift, 32 - self.bits)

    def extract(self, word: Value, type: Type) -> Value:
        return self.b.convert(G.TRUNC, self.b.lshr(word, self.shift), type)

    def others(self, word: Value) -> Value:
        """The word with zeros in the lane."""
        return self.b.and_(word, self.b.xor(self.mask, -1))
