"""How a vector of the IR is held in registers. Each form of it is built when first needed, at its definition.

    split      as many registers as its lanes need
    pad        the last register may have lanes that belong to nothing, and hold anything
    promote    an integer of an odd width lies in the next wider lane, extended by its sign

A mask is a promoted vector of i1, so its lanes are -1 or 0 at whatever width made it. Other integers too stay at the
width that made them, for as long as their range allows: `zext <16 x i8>` to i32 is one register until it must be four.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from backsaw.ir.code import Instruction
from backsaw.ir.types import FLOAT, I1, Type, integer
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Block, Instr, Value

Range = tuple[int, int]  # the least and the greatest lane, read as signed


class Place:
    """What stands for one instruction. Code may be added at its end at any time."""

    def __init__(self, block: Block, origin: Instruction | None, stretch: int = -1) -> None:
        self.block = block
        self.origin = origin
        self.stretch = stretch  # places with the same number are in one block, and see the same memory
        self.instrs: list[Instr] = []

    def enter(self, b: Builder) -> None:
        b.block, b.origin = self.block, self.origin
        self.block.instrs = self.instrs

    @contextmanager
    def visited(self, b: Builder) -> Iterator[None]:
        block, origin, instrs = b.block, b.origin, b.block.instrs
        self.enter(b)
        try:
            yield
        finally:
            b.block, b.origin, block.instrs = block, origin, instrs


class Held:
    """It begins as registers, as `lanes`, as a `load`, or as `scalars`."""

    def __init__(self, type: Type, place: Place, width: int, range: Range) -> None:
        self.type = type
        self.count = type.count
        self.element = type.element
        self.place = place
        self.width = width  # of the lanes that hold it first; they extend by the sign only if `low` is negative
        self.low, self.high = range
        self.forms: dict[int, list[Value]] = {}  # registers, by the width of their lanes
        self.lanes: list[Lane] | None = None
        self.is_light = False  # its lanes cost no more to pick from than its registers
        self.load: Instr | None = None
        self.dealt: dict[int, list[list[Value]]] = {}  # by a factor: what an interleaved load gave for each field
        self.scalars: Value | None = None  # for the legalizer, which takes it apart
        self.whole: Value | None = None  # the same, but cheaper if all of it travels in one register

    @property
    def range(self) -> Range:
        return self.low, self.high

    @property
    def is_mask(self) -> bool:
        return self.element is I1

    def lane_type(self, width: int) -> Type:
        return self.element if self.element.kind == FLOAT else integer(width)


Lane = Value | tuple[Held, int] | None  # a scalar, a lane of another vector, or anything


def full_range(bits: int) -> Range:
    return -1 << bits - 1, (1 << bits - 1) - 1


def union(*ranges: Range) -> Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def fits_signed(range: Range, bits: int) -> bool:
    return -1 << bits - 1 <= range[0] and range[1] < 1 << bits - 1


def fits(range: Range, bits: int) -> bool:
    """Read the one way or the other."""
    return range[1] < 1 << bits if range[0] >= 0 else fits_signed(range, bits)


def are_constants(lanes: list[Lane]) -> bool:
    return all(lane is None or (isinstance(lane, Value) and lane.kind == CONSTANT) for lane in lanes)
