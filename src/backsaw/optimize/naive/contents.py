"""Follows what memory is known to hold, so that a load can reuse a value and an overwritten store can go.

Each block starts with what all its predecessors know, through phis where they differ. A loop starts with what it cannot
change. Only the latest few accesses are remembered, which keeps the cost linear.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Block, Instr, Loop, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import LOADS
from backsaw.mir.origins import derived_from
from backsaw.optimize.naive.aliases import Region, find_writes, is_barrier, written_by
from backsaw.optimize.naive.pieces import is_divisible
from backsaw.optimize.naive.variables import new_phi

MOST_KNOWN: Final = 24
MOST_PREDECESSORS: Final = 8


@final
class Content:
    def __init__(self, region: Region, value: Value) -> None:
        self.region = region
        self.value = value
        self.unread_store: Instr | None = None  # which put it there, in the block at hand


@final
class Contents:
    def __init__(self, function: Function, loops: list[Loop]) -> None:
        self.function = function
        self.writes = find_writes(function.blocks, loops) if loops else {}
        self.known: list[Content] = []
        self.on_exit: list[list[Content]] = [self.known] * len(function.blocks)
        self.has_dead_stores = False  # in the block at hand; they have no `block`

    def enter(self, block: Block) -> None:
        self.known = self._on_entry(block)
        self.has_dead_stores = False

    def leave(self, block: Block) -> None:
        self.on_exit[block.index] = self.known
        self._read_everything()
        if self.has_dead_stores:
            block.instrs = [instr for instr in block.instrs if instr.block is not None]

    def _on_entry(self, block: Block) -> list[Content]:
        sources = block.predecessors
        if not sources or len(sources) > MOST_PREDECESSORS:
            return []
        earlier = [source for source in sources if source.index < block.index]
        if len(earlier) < len(sources):
            loop = block.loop
            if len(earlier) != 1 or loop is None or loop.header is not block:
                return []
            if not all([source is earlier[0] or loop.contains(source) for source in sources]):
                return []
            writes = self.writes[loop]
            return [each for each in self.on_exit[earlier[0].index] if not writes.may_change(each.region)]
        if len(sources) == 1:
            return self.on_exit[sources[0].index].copy()
        known: list[Content] = []
        for content in self.on_exit[sources[0].index]:
            merged = self._merged(block, content)
            if merged is not None:
                known.append(merged)
        return known

    def _merged(self, block: Block, content: Content) -> Content | None:
        values: list[Value] = []
        is_mixed = False
        for source in block.predecessors:
            other = _find(self.on_exit[source.index], content.region)
            if other is None or other.value.type is not content.value.type:
                return None
            values.append(other.value)
            is_mixed = is_mixed or other.value is not content.value
        if not is_mixed:
            return content
        phi = new_phi(self.function, block, content.value.type, values, "simplify")
        if content.value.definition is not None:
            phi.origin = derived_from(content.value.definition.origin)
        return Content(content.region, phi.result)

    def load(self, b: Builder, instr: Instr) -> Value | None:
        """What a plain load gives, if that is known."""
        size, type = instr.memory.size, instr.result.type
        region = Region(instr.args[0], size)
        content = _find(self.known, region)
        if content is not None:
            value = content.value
            if value.type is type or (is_divisible(type, size) and is_divisible(value.type, size)):
                return b.bitcast(value, type)
        for other in self.known:
            if other.unread_store is not None and other.region.may_overlap(region):
                other.unread_store = None
        if content is None:
            self._remember(Content(region, instr.result))
        return None

    def pass_over(self, instr: Instr) -> None:
        """Anything impure but a plain load."""
        if is_barrier(instr):
            self._read_everything()
            self.known = []
            return
        if instr.op.flags & LOADS:
            self._read_everything()
        region = written_by(instr)
        if region is None:
            return
        kept: list[Content] = []
        for other in self.known:
            if not other.region.may_overlap(region):
                kept.append(other)
                continue
            if other.unread_store is not None and instr.op is G.STORE and other.region.is_same(region):
                other.unread_store.block = None
                self.has_dead_stores = True
            other.unread_store = None
        self.known = kept
        if instr.op is G.STORE:
            self._remember(Content(region, instr.args[0]))
            self.known[-1].unread_store = instr

    def _read_everything(self) -> None:
        for content in self.known:
            content.unread_store = None

    def _remember(self, content: Content) -> None:
        if len(self.known) == MOST_KNOWN:
            self.known.pop(0)
        self.known.append(content)


def _find(known: list[Content], region: Region) -> Content | None:
    for content in known:
        if content.region.is_same(region):
            return content
    return None
