"""An interval block by block, and the edges between, for splitting it and for joining its parts again."""

from __future__ import annotations

from typing import final

from backsaw.mir.code import Block
from backsaw.regalloc.intervals import Segment, Use
from backsaw.regalloc.liveness import Liveness


@final
class Edge:
    def __init__(self, source: Block, target: Block, index: int) -> None:
        self.source = source
        self.target = target
        self.index = index  # among the target's predecessors
        self.chance = 0.0
        self.flow = 0.0  # how often it is taken
        self.is_linked = False  # during a split: a phi joins the web to another here


@final
class Span:
    """What lies of a segment in one block, with the uses from `first` up to `last`."""

    def __init__(self, block: Block, segment: Segment) -> None:
        self.block = block
        self.segment = segment
        self.start = 0
        self.end = 0
        self.first = 0
        self.last = 0
        self.enters = False
        self.leaves = False
        # For splitting by region.
        self.head_busy = 0
        self.tail_busy = 0
        self.available = 0.0
        self.wanted = 0.0
        self.kept = False
        # For storing: the slot may be out of date at its end.
        self.is_stale = False


@final
class Graph:
    """Lists by `Block.index`. Only a function that splits has one, and it shows one interval at a time."""

    def __init__(self, live: Liveness) -> None:
        blocks = live.function.blocks
        self.live = live
        self.incoming: list[list[Edge]] = []
        self.outgoing: list[list[Edge]] = [[] for _ in blocks]
        for block in blocks:
            edges = [Edge(source, block, index) for index, source in enumerate(block.predecessors)]
            self.incoming.append(edges)
            for edge in edges:
                self.outgoing[edge.source.index].append(edge)
        for block in blocks:
            for index, successor in enumerate(block.successors):
                successor.mark = index
            for edge in self.outgoing[block.index]:
                edge.chance = block.chances[edge.target.mark]
                edge.flow = block.frequency * edge.chance
        self.heads: list[Span | None] = [None] * len(blocks)  # the span that enters each block
        self.tails: list[Span | None] = [None] * len(blocks)  # and that leaves it
        self._spans: list[Span] = []  # used again for each interval
        self._count = 0

    def show(self, segments: list[Segment], uses: list[Use]) -> list[Span]:
        """The spans, like `heads` and `tails`, hold until the next call."""
        for index in range(self._count):
            at = self._spans[index].block.index
            self.heads[at] = None
            self.tails[at] = None
        self._count = taken = 0
        blocks = self.live.function.blocks
        for segment in segments:
            start = segment.start
            at = self.live.block_index_at(start)
            while start < segment.end:
                span = self._next_span(blocks[at], segment, start)
                span.first = taken
                while taken < len(uses) and uses[taken].start < span.end:
                    taken += 1
                span.last = taken
                start = span.end
                at += 1
        return self._spans[: self._count]

    def _next_span(self, block: Block, segment: Segment, start: int) -> Span:
        if self._count == len(self._spans):
            self._spans.append(Span(block, segment))
        span = self._spans[self._count]
        self._count += 1
        span.block, span.segment = block, segment
        span.start, span.end = start, min(segment.end, block.end)
        span.enters, span.leaves = start == block.start, segment.end >= block.end
        span.head_busy = span.tail_busy = 0
        span.available = span.wanted = 0.0
        span.kept = span.is_stale = False
        if span.enters:
            self.heads[block.index] = span
        if span.leaves:
            self.tails[block.index] = span
        return span
