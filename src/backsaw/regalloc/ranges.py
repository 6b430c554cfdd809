"""Live ranges.

An instruction has three positions: where it reads, where a call clobbers, and where it writes. A block has one more
at its start, where its phis are defined. A range is a sorted list of positions, start and end by turns, ends excluded.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.target import Bank
from backsaw.mir.code import Block, Instr, Register, Slot, Value

STRIDE: Final = 3


def following(bounds: list[int], position: int) -> int:
    """The index of the first bound above `position`. It is odd if the range covers the position."""
    low, high = 0, len(bounds)
    while low < high:
        middle = (low + high) >> 1
        if bounds[middle] <= position:
            low = middle + 1
        else:
            high = middle
    return low


def overlap(a: list[int], b: list[int]) -> bool:
    if not a or not b or a[-1] <= b[0] or b[-1] <= a[0]:
        return False
    if len(a) > len(b):
        a, b = b, a
    for index in range(0, len(a), 2):
        at = following(b, a[index])
        if at & 1 or (at < len(b) and b[at] < a[index + 1]):
            return True
    return False


def include(bounds: list[int], other: list[int]) -> None:
    """Adds a range that does not overlap."""
    for index in range(0, len(other), 2):
        at = following(bounds, other[index])
        bounds.insert(at, other[index + 1])
        bounds.insert(at, other[index])


@final
class Use:
    """An operand, which needs a register from `start` to `end`."""

    def __init__(self, instr: Instr, block: Block, index: int, writes: bool, start: int, end: int) -> None:
        self.instr = instr
        self.block = block
        self.index = index  # among the results if it writes, else among the sources
        self.writes = writes
        self.tied = -1  # a result that also reads this source
        self.start = start
        self.end = end
        self.allowed = -1
        self.piece: Piece | None = None  # once its web is split

    @property
    def reads(self) -> bool:
        return not self.writes or self.tied >= 0


@final
class Link:
    """A move that is saved if the web gets the register of `other`, at the end of `source` or the start of `block`."""

    def __init__(self, other: Value, source: Block, block: Block, is_incoming: bool, weight: float) -> None:
        self.other = other
        self.source = source
        self.block = block
        self.is_incoming = is_incoming
        self.weight = weight


@final
class Web:
    """Values that share one location because copies and phis join them."""

    def __init__(self, value: Value, bank: Bank, start: int, end: int) -> None:
        self.values = [value]
        self.bank = bank
        self.bounds = [start, end]
        self.uses: list[Use] = []
        self.is_global = False
        self.links: list[Link] | None = None  # to phis and phi sources in other webs
        self.recipe: Instr | None = None  # recomputes it anywhere, so it needs no slot
        self.register: Register | None = None  # while it is whole
        self.parts: Parts | None = None  # once it is split
        self.slot: Slot | None = None

    def register_entering(self, block: Block) -> Register | None:
        if self.parts is None:
            return self.register
        piece = self.parts.entering.get(block)
        return None if piece is None else piece.register

    def register_leaving(self, block: Block) -> Register | None:
        if self.parts is None:
            return self.register
        piece = self.parts.leaving.get(block)
        return None if piece is None else piece.register


@final
class Parts:
    """Which pieces of a split web lie at the ends of blocks. Where no piece covers it, the web is in memory."""

    def __init__(self) -> None:
        self.entering: dict[Block, Piece] = {}
        self.leaving: dict[Block, Piece] = {}


@final
class Piece:
    """A part of a web that gets one register."""

    def __init__(self, web: Web, bounds: list[int], uses: list[Use]) -> None:
        self.web = web
        self.bounds = bounds
        self.uses = uses
        self.allowed = -1  # a mask of encodings
        self.length = 0
        self.weight = 0.0  # how often its uses run
        self.density = 0.0
        self.loop_depth = 0  # it has been cut at the edges of loops down to this depth
        self.carvings = 0
        self.is_minimal = False
        self.is_copied = False  # to or from somewhere
        self.register: Register | None = None
        self.mask = 0  # of that register in its file
        self.seen = -1


@final
class Span:
    """A stretch of a range within one block, and the uses from `first` up to `last` that lie in it."""

    def __init__(self, block: Block, start: int, end: int, first: int, last: int) -> None:
        self.block = block
        self.start = start
        self.end = end
        self.first = first
        self.last = last
        self.enters = start == block.start
        self.leaves = end == block.end
        # For carving.
        self.head_busy = 0
        self.tail_busy = 0
        self.available = 0.0
        self.wanted = 0.0
        self.kept = False
        # For storing: the slot may be out of date.
        self.stale_in = False
        self.stale_out = False


def spans_of(bounds: list[int], uses: list[Use], blocks: list[Block], block_ends: list[int]) -> list[Span]:
    spans: list[Span] = []
    taken = 0
    for index in range(0, len(bounds), 2):
        start, end = bounds[index], bounds[index + 1]
        at = following(block_ends, start)
        while start < end:
            block = blocks[at]
            stop = min(end, block.end)
            first = taken
            while taken < len(uses) and uses[taken].start < stop:
                taken += 1
            spans.append(Span(block, start, stop, first, taken))
            start = stop
            at += 1
    return spans
