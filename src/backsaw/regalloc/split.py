"""Three ways to split an interval that gets no register, from coarse to fine.

`split_at_loops` parts what lies in each loop that uses the value from the rest, one level of nesting at a time.
`split_by_region` fits the interval into the holes that others leave. `split_at_uses` keeps a register only for each
instruction that needs one. The parts go back to the allocator, and spills.py adds the code that joins them.

Splitting by region picks the register that is free most often at the ends of the interval's blocks, and then decides
for each block whether the value enters it in that register. Two estimates, each between 0 and 1, decide:

    available   how often it arrives in the register, by the frequency of the incoming edges
    wanted      how likely it is to be used before the register is lost

To enter in the register costs a reload when the value is not available, and saves one when it is wanted, so it pays
if their sum is above 1. Here `x` is defined in A and used in D, and the call in the rare block C takes the register:

         A              block   available   wanted   enters in the register
    0.9 / \\ 0.1         B       1.0         1.0      yes
       B   C            C       the register is busy
        \\ /             D       0.9         1.0      yes: the reload goes on the edge from C
         D

All that crosses between blocks becomes one part. In a block, the other uses form parts as long as some register is free
for all of them.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir.code import Block, Loop
from backsaw.regalloc.intervals import Part, Segment, following
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.occupancy import Pool
from backsaw.regalloc.spans import Graph, Span

ALL_LOOPS: Final = 1 << 20  # a depth that ends splitting at loops
SWEEPS: Final = 3  # the first ignores back edges; each further one carries the estimates once more round a loop
PASSING_WORTH: Final = 0.25  # of a free register in a block that has no use, against one that has
CERTAIN: Final = 0.9999  # available on every path, but for rounding
FREE_ENTRY: Final = 1.0001  # then any chance of a use is enough, as no reload is added
COSTLY_ENTRY: Final = 1.2  # else the gain must also pay for the reload's size, and perhaps a block on the edge
NO_REGISTER: Final = -1  # a mask that is busy everywhere


def _empty(part: Part) -> None:
    """The value is in memory wherever no new part takes over."""
    for segment in part.segments:
        segment.interval = None


def _child(part: Part, children: list[Part]) -> Part:
    child = Part(part.web, [], [])
    child.loop_depth, child.region_splits = part.loop_depth, part.region_splits
    children.append(child)
    return child


def _give(child: Part, whole: Segment, start: int, end: int) -> None:
    """Calls come in the order of their positions."""
    segment = Segment(start, end)
    segment.interval = child
    child.segments.append(segment)
    if whole.parts is None:
        whole.parts = []
    whole.parts.append(segment)


def split_at_loops(live: Liveness, part: Part) -> list[Part]:
    """Gives nothing if there is no loop to cut at."""
    blocks = live.function.blocks
    around = blocks[live.block_index_at(part.segments[0].start)].loop  # the innermost loop that holds it all
    last = blocks[live.block_index_at(part.segments[-1].end - 1)]
    while around is not None and not around.contains(last):
        around = around.parent
    depth = max(part.loop_depth, 0 if around is None else around.depth) + 1
    children: list[Part] = []
    outside = _child(part, children)
    outside.loop_depth = ALL_LOOPS
    loops: list[Segment] = []  # the positions of each, for the child after `outside` with the same index
    for use in part.uses:
        if not loops or use.start >= loops[-1].end:
            loop = _loop_at(use.block, depth)
            if loop is None:
                outside.uses.append(use)
                continue
            loops.append(Segment(loop.header.start, blocks[loop.header.index + len(loop.blocks) - 1].end))
            _child(part, children).loop_depth = depth
        children[-1].uses.append(use)
    if not loops:
        return []
    _empty(part)
    for segment in part.segments:
        start = segment.start
        while start < segment.end:
            at = following(loops, start)
            if at == len(loops):
                owner, end = outside, segment.end
            elif start < loops[at].start:
                owner, end = outside, min(segment.end, loops[at].start)
            else:
                owner, end = children[at + 1], min(segment.end, loops[at].end)
            _give(owner, segment, start, end)
            start = end
    return children if outside.segments else children[1:]


def _loop_at(block: Block, depth: int) -> Loop | None:
    loop = block.loop
    while loop is not None and loop.depth > depth:
        loop = loop.parent
    return loop if loop is not None and loop.depth == depth else None


def split_at_uses(part: Part) -> list[Part]:
    _empty(part)
    children: list[Part] = []
    for use in part.uses:
        if not children or children[-1].uses[0].start != use.start:
            child = _child(part, children)
            child.is_minimal = True
            _give(child, part.segments[following(part.segments, use.start)], use.start, use.end)
        children[-1].uses.append(use)
    return children


def split_by_region(graph: Graph, part: Part, pool: Pool, avoided: int) -> list[Part]:
    """No part is planned for the units in `avoided`."""
    _empty(part)
    part.region_splits += 1
    part.loop_depth = ALL_LOOPS
    splitter = RegionSplitter(graph, part, pool, avoided)
    splitter.run()
    return splitter.children if splitter.crossing.segments else splitter.children[1:]


@final
class RegionSplitter:
    def __init__(self, graph: Graph, part: Part, pool: Pool, avoided: int) -> None:
        self.graph = graph
        self.part = part
        self.web = part.web
        self.has_siblings = part.segments is not part.web.segments
        self.pool = pool
        self.avoided = avoided
        self.spans = graph.show(part.segments, part.uses)
        self.mask = NO_REGISTER  # of the register that the crossing part is shaped for
        self.children: list[Part] = []
        self.crossing = _child(part, self.children)

    def run(self) -> None:
        self.mask = self._best_register()
        if self.mask != NO_REGISTER:
            self._mark_links(True)
            self._decide_entries()
        for span in self.spans:
            if span.first < span.last:
                self._split_block(span)
            elif span.kept:
                self._cross(span, span.start, span.end)
        self._mark_links(False)

    def _busy(self, start: int, end: int) -> int:
        return self.pool.file.busy_between(start, end, self.pool.order.all) | self.avoided

    def _mark_links(self, is_linked: bool) -> None:
        if self.web.links is not None:
            for link in self.web.links:
                self.graph.incoming[link.block.index][link.index].is_linked = is_linked

    def _best_register(self) -> int:
        uses, order = self.part.uses, self.pool.order
        gains = Gains(order.all)
        for span in self.spans:
            gain = span.block.frequency
            if span.first == span.last:
                gain *= PASSING_WORTH
                span.head_busy = span.tail_busy = self._busy(span.start, span.end)
            else:
                if span.enters:
                    span.head_busy = self._busy(span.start, uses[span.first].end)
                if span.leaves:
                    span.tail_busy = self._busy(uses[span.last - 1].start, span.end)
            if span.enters:
                gains.add(span.head_busy, gain)
            if span.leaves:
                gains.add(span.tail_busy, gain)
        best, most = NO_REGISTER, 0.0
        for choice in order.choices:
            if choice.fits(self.part.allowed, 0) and (total := gains.total_for(choice.mask)) > most:
                best, most = choice.mask, total
        return best

    def _decide_entries(self) -> None:
        heads = [span for span in self.spans if span.enters and not span.head_busy & self.mask]
        for sweep in range(SWEEPS):
            has_changed = sweep == 0
            for span in heads:
                available = self._availability(span.block, sweep == 0)
                has_changed = has_changed or available != span.available
                span.available = available
            if not has_changed:
                break
        for sweep in range(SWEEPS):
            has_changed = sweep == 0
            for span in reversed(heads):
                wanted = 1.0 if span.first < span.last else self._demand(span.block, sweep == 0)
                has_changed = has_changed or wanted != span.wanted
                span.wanted = wanted
            if not has_changed:
                break
        for span in heads:
            span.kept = span.available + span.wanted > (FREE_ENTRY if span.available > CERTAIN else COSTLY_ENTRY)

    def _is_in_sibling(self, position: int) -> bool:
        """Another part of the web is taken to get a register."""
        return self.has_siblings and self.web.part_at(position) is not None

    def _availability(self, block: Block, forward_only: bool) -> float:
        total = available = 0.0
        for edge in self.graph.incoming[block.index]:
            source = edge.source
            if forward_only and source.index >= block.index:
                continue
            total += edge.flow
            tail = self.graph.tails[source.index]
            if edge.is_linked or (tail is None and self._is_in_sibling(source.end - 1)):
                available += edge.flow
            elif tail is not None and not tail.tail_busy & self.mask:
                available += edge.flow if tail.first < tail.last else edge.flow * tail.available
        return available / total if total else 0.0

    def _demand(self, block: Block, forward_only: bool) -> float:
        total = wanted = 0.0
        for edge in self.graph.outgoing[block.index]:
            successor = edge.target
            if forward_only and successor.index <= block.index:
                continue
            total += edge.chance
            head = self.graph.heads[successor.index]
            if edge.is_linked or (head is None and self._is_in_sibling(successor.start)):
                wanted += edge.chance
            elif head is not None:
                wanted += edge.chance * head.wanted
        return wanted / total if total else 0.0

    def _is_wanted_after(self, block: Block) -> bool:
        for edge in self.graph.outgoing[block.index]:
            head = self.graph.heads[edge.target.index]
            if edge.is_linked or (self._is_in_sibling(edge.target.start) if head is None else head.kept):
                return True
        return False

    def _split_block(self, span: Span) -> None:
        """Each run of uses is as long as a register is free for it. The first and the last may join the crossing."""
        uses, mask = self.part.uses, self.mask
        goes_on = span.leaves and mask != NO_REGISTER and self._is_wanted_after(span.block)
        at = span.first
        while at < span.last:
            first = at
            is_attached = span.kept and first == span.first
            busy = span.head_busy if is_attached else self._busy(uses[at].start, uses[at].end)
            at += 1
            while at < span.last:
                if uses[at].start != uses[at - 1].start:
                    longer = busy | self._busy(uses[at - 1].end, uses[at].end)
                    if longer & mask if is_attached else self.pool.order.first_free(self.part.allowed, longer) is None:
                        break
                    busy = longer
                at += 1
            start, owner = span.start if is_attached else uses[first].start, self.crossing
            if at == span.last and goes_on and not (busy | span.tail_busy) & mask:
                self._cross(span, start, span.end)
            elif is_attached:
                self._cross(span, start, uses[at - 1].end)
            else:
                owner = _child(self.part, self.children)
                owner.is_minimal = uses[at - 1].start == start
                _give(owner, span.segment, start, uses[at - 1].end)
            for index in range(first, at):
                owner.uses.append(uses[index])

    def _cross(self, span: Span, start: int, end: int) -> None:
        segments = self.crossing.segments
        if segments and segments[-1].end == start and start == span.block.start and start != span.segment.start:
            segments[-1].end = end
        else:
            _give(self.crossing, span.segment, start, end)


@final
class Gains:
    """What a register gains where it is free, summed over places with the same busy units."""

    def __init__(self, all: int) -> None:
        self.all = all
        self.places: list[Gain] = []
        self.by_free: dict[int, Gain] = {}
        self.latest = Gain(0)

    def add(self, busy: int, gain: float) -> None:
        free = self.all & ~busy
        if free == 0:
            return
        if free != self.latest.free:
            known = self.by_free.get(free)
            if known is None:
                known = self.by_free[free] = Gain(free)
                self.places.append(known)
            self.latest = known
        self.latest.total += gain

    def total_for(self, mask: int) -> float:
        total = 0.0
        for place in self.places:
            if place.free & mask == mask:
                total += place.total
        return total


@final
class Gain:
    def __init__(self, free: int) -> None:
        self.free = free
        self.total = 0.0
