"""Live intervals.

An instruction has three positions: where it reads, where a call clobbers, and where it writes. A block has one more
at its start, where its phis are defined. An interval is a sorted list of segments, and gets one register. A web is the
interval of the values that phis and copies join; splitting cuts it into parts, and between those it is in memory.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.target import Bank
from backsaw.mir.code import Block, Instr, Register, Slot, Value
from backsaw.mir.ops import Op

STRIDE: Final = 3
DELETED: Final = Op("deleted", generic=True, size=0)  # keeps its positions until the code is rewritten


@final
class Segment:
    """The positions from `start` up to `end`, which is left out."""

    def __init__(self, start: int, end: int) -> None:
        self.start = start
        self.end = end
        self.mask = 0  # of the register that it holds, in that register's file
        self.interval: Interval | None = None  # none if the code prescribes the register
        self.parts: list[Segment] | None = None  # what splitting has left of it


NOWHERE: Final = Segment(0, 0)
NO_SEGMENTS: Final[list[Segment]] = []


def following(segments: list[Segment], position: int) -> int:
    """The index of the first segment that ends after `position`."""
    low, high = 0, len(segments)
    while low < high:
        middle = (low + high) >> 1
        if segments[middle].end <= position:
            low = middle + 1
        else:
            high = middle
    return low


def meets(segments: list[Segment], start: int, end: int) -> bool:
    at = following(segments, start)
    return at < len(segments) and segments[at].start < end


def overlap(a: list[Segment], b: list[Segment]) -> bool:
    if len(a) > len(b):
        return overlap(b, a)
    for segment in a:  # noqa: SIM110
        if meets(b, segment.start, segment.end):
            return True
    return False


def include(segments: list[Segment], others: list[Segment]) -> None:
    """Adds segments that do not overlap."""
    for other in others:
        segments.insert(following(segments, other.start), other)


@final
class Use:
    """An operand of a web that is split. It needs a register from `start` to `end`."""

    def __init__(self, instr: Instr, block: Block, index: int, writes: bool, start: int, end: int) -> None:
        self.instr = instr
        self.block = block
        self.index = index  # among the results if it writes, else among the sources
        self.writes = writes
        self.tied = -1  # a result that also reads this source, and any other with the same value
        self.start = start
        self.end = end
        self.allowed = -1


@final
class Link:
    """A phi's result and one source, in different webs. A move on that edge is saved if they get one register."""

    def __init__(self, result: Value, arg: Value, block: Block, index: int, weight: float) -> None:
        self.result = result
        self.arg = arg
        self.block = block
        self.index = index  # among the block's predecessors
        self.source = block.predecessors[index]
        self.weight = weight


class Interval:
    def __init__(self, bank: Bank, segments: list[Segment]) -> None:
        self.bank = bank
        self.segments = segments
        self.allowed = -1  # a mask of encodings
        self.use_count = 0
        self.weight = 0.0  # how often its uses run
        self.length = 0
        self.density = 0.0  # weight for its length: the denser evicts the sparser
        self.copies: list[Instr] | None = None  # to or from it
        self.register: Register | None = None
        self.seen = 0  # by the latest search for interference

    def count(self, frequency: float, allowed: int) -> None:
        self.use_count += 1
        self.weight += frequency
        self.allowed &= allowed

    def uncount(self, frequency: float) -> None:
        self.use_count -= 1
        self.weight -= frequency

    def add_copy(self, copy: Instr) -> None:
        if self.copies is None:
            self.copies = [copy]
        else:
            self.copies.append(copy)


@final
class Web(Interval):
    """Values that share one location. Most are one value with one user in the same block, and never get a list."""

    def __init__(self, value: Value, bank: Bank, definition: Instr, first: Segment) -> None:
        super().__init__(bank, NO_SEGMENTS)
        self.value = value
        self.definition = definition
        self.first = first  # all of it, until `listed` is called or it has a register
        self.last_user = definition
        self.other_users: list[Instr] | None = None
        self.is_global = False
        self.absorbed_by: Web | None = None
        self.links: list[Link] | None = None
        self.is_rematerializable = False  # its definition can run anywhere, so it needs no slot
        self.uses: list[Use] | None = None  # once it is split
        self.slot: Slot | None = None
        self.is_stored_early = False

    def listed(self) -> list[Segment]:
        if self.segments is NO_SEGMENTS:
            self.segments = [self.first]
        return self.segments

    def add_user(self, instr: Instr) -> None:
        last = self.last_user
        if last is not self.definition and last is not instr:
            self.add_other_user(last)
        self.last_user = instr

    def add_other_user(self, instr: Instr) -> None:
        if self.other_users is None:
            self.other_users = [instr]
        else:
            self.other_users.append(instr)

    def part_at(self, position: int) -> Interval | None:
        """Of a web that is split."""
        segments = self.segments
        while True:
            at = following(segments, position)
            if at == len(segments) or segments[at].start > position:
                return None
            parts = segments[at].parts
            if parts is None:
                return segments[at].interval
            segments = parts

    def register_at(self, position: int) -> Register | None:
        """The web must be live there."""
        if self.uses is None:
            return self.register
        part = self.part_at(position)
        return None if part is None else part.register


@final
class Part(Interval):
    def __init__(self, web: Web, segments: list[Segment], uses: list[Use]) -> None:
        super().__init__(web.bank, segments)
        self.web = web
        self.uses = uses
        self.loop_depth = 0  # it has been cut at the edges of loops down to this depth
        self.region_splits = 0
        self.is_minimal = False  # it serves one instruction, and cannot be split again
