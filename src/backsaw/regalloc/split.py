"""Three ways to split a piece that gets no register, from coarse to fine.

`at_loops` parts what lies in each loop from the rest. `carve` fits the piece into the holes that others leave.
`at_uses` keeps a register only for each instruction that needs one.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir.code import Block, Loop
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.occupancy import Choices
from backsaw.regalloc.ranges import Parts, Piece, Span, Use, spans_of

SWEEPS: Final = 3
ALL_LOOPS: Final = 1 << 20


@final
class Splitter:
    def __init__(self, live: Liveness, piece: Piece) -> None:
        self.piece = piece
        self.uses = piece.uses
        self.spans = spans_of(piece.bounds, piece.uses, live.function.blocks, live.block_ends)
        self.children: list[Piece] = []
        web = piece.web
        self.parts = web.parts = web.parts or Parts()
        self.head: dict[Block, Span] = {}
        self.tail: dict[Block, Span] = {}
        for span in self.spans:
            if span.enters:
                self.head[span.block] = span
                self.parts.entering.pop(span.block, None)
            if span.leaves:
                self.tail[span.block] = span
                self.parts.leaving.pop(span.block, None)

    def _child(self) -> Piece:
        child = Piece(self.piece.web, [], [])
        child.loop_depth, child.carvings = self.piece.loop_depth, self.piece.carvings
        self.children.append(child)
        return child

    def _give(self, child: Piece, block: Block, start: int, end: int, uses: list[Use]) -> None:
        if child.bounds and child.bounds[-1] == start == block.start:
            child.bounds[-1] = end
        else:
            child.bounds.append(start)
            child.bounds.append(end)
        for use in uses:
            use.piece = child
            child.uses.append(use)
        if start == block.start:
            self.parts.entering[block] = child
        if end == block.end:
            self.parts.leaving[block] = child

    def at_loops(self) -> bool:
        """Tells whether there was any loop to cut at."""
        around = self.spans[0].block.loop  # the innermost loop that holds the whole piece
        while around is not None and not around.contains(self.spans[-1].block):
            around = around.parent
        depth = max(self.piece.loop_depth, 0 if around is None else around.depth) + 1
        used = {_loop_at(use.block, depth) for use in self.uses} - {None}
        if not used:
            return False
        owners: list[Loop | None] = []
        loop: Loop | None = None
        for span in self.spans:
            if loop is None or not loop.contains(span.block):
                loop = _loop_at(span.block, depth)
            owners.append(loop if loop in used else None)
        children: dict[Loop | None, Piece] = {}
        for span, owner in zip(self.spans, owners, strict=True):
            if owner not in children:
                children[owner] = self._child()
                children[owner].loop_depth = ALL_LOOPS if owner is None else depth
            self._give(children[owner], span.block, span.start, span.end, self.uses[span.first : span.last])
        return True

    def at_uses(self) -> None:
        for use in self.uses:
            is_same_instruction = len(self.children) > 0 and self.children[-1].bounds[0] == use.start
            if is_same_instruction:
                use.piece = self.children[-1]
                self.children[-1].uses.append(use)
            else:
                self._give(self._child(), use.block, use.start, use.end, [use])
                self.children[-1].is_minimal = True

    def carve(self, choices: Choices, avoided: int) -> None:
        """One child crosses between blocks, where one register is free; the others lie each within a block."""
        file = choices.file
        for span in self.spans:
            if span.first == span.last:
                span.head_busy = span.tail_busy = file.busy_between(span.start, span.end, choices.all) | avoided
                continue
            if span.enters:
                span.head_busy = file.busy_between(span.start, self.uses[span.first].end, choices.all) | avoided
            if span.leaves:
                span.tail_busy = file.busy_between(self.uses[span.last - 1].start, span.end, choices.all) | avoided
        mask = self._best_register(choices)
        self._decide_entries(mask)
        self.piece.carvings += 1
        self.piece.loop_depth = ALL_LOOPS
        crossing = self._child()
        feeds_phi = {link.source for link in self.piece.web.links or [] if not link.is_incoming}
        for span in self.spans:
            if span.first < span.last:
                goes_on = span.leaves and (span.block in feeds_phi or self._is_wanted_after(span))
                self._carve_runs(span, crossing, choices, mask, avoided, goes_on)
            elif span.kept:
                self._give(crossing, span.block, span.start, span.end, [])
        if not crossing.bounds:
            self.children.pop(0)

    def _best_register(self, choices: Choices) -> int:
        gains: dict[int, float] = {}
        for span in self.spans:
            gain = span.block.frequency * (0.25 if span.first == span.last else 1.0)
            if span.enters:
                gains[span.head_busy] = gains.get(span.head_busy, 0.0) + gain
            if span.leaves:
                gains[span.tail_busy] = gains.get(span.tail_busy, 0.0) + gain
        best, most = -1, 0.0
        for index, mask in enumerate(choices.masks):
            if choices.allows(index, self.piece.allowed, 0):
                total = 0.0
                for busy, gain in gains.items():
                    if not busy & mask:
                        total += gain
                if total > most:
                    best, most = mask, total
        return best

    def _decide_entries(self, mask: int) -> None:
        """Holding the value on entry to a block costs a reload when it is not available, and saves one if wanted."""
        heads = [span for span in self.spans if span.enters and not span.head_busy & mask and mask != -1]
        fed = {(link.source, link.block) for link in self.piece.web.links or []}
        for sweep in range(SWEEPS):
            for span in heads:
                span.available = self._availability(span.block, mask, sweep == 0, fed)
            for span in reversed(heads):
                span.wanted = 1.0 if span.first < span.last else self._demand(span.block, sweep == 0, fed)
        for span in heads:
            span.kept = span.available + span.wanted > (1.0001 if span.available > 0.9999 else 1.2)

    def _availability(self, block: Block, mask: int, forward_only: bool, fed: set[tuple[Block, Block]]) -> float:
        total = available = 0.0
        for source in block.predecessors:
            if forward_only and source.index >= block.index:
                continue
            flow = source.edge_frequency(block)
            total += flow
            span = self.tail.get(source)
            if source in self.parts.leaving or (len(fed) > 0 and (source, block) in fed):
                available += flow
            elif span is not None and not span.tail_busy & mask:
                available += flow if span.first < span.last else flow * span.available
        return available / total if total else 0.0

    def _demand(self, block: Block, forward_only: bool, fed: set[tuple[Block, Block]]) -> float:
        total = wanted = 0.0
        for index, successor in enumerate(block.successors):
            if forward_only and successor.index <= block.index:
                continue
            chance = block.chances[index]
            total += chance
            if successor in self.parts.entering or (len(fed) > 0 and (block, successor) in fed):
                wanted += chance
            elif (span := self.head.get(successor)) is not None:
                wanted += chance * span.wanted
        return wanted / total if total else 0.0

    def _is_wanted_after(self, span: Span) -> bool:
        for successor in span.block.successors:
            head = self.head.get(successor)
            if successor in self.parts.entering if head is None else head.kept:
                return True
        return False

    def _carve_runs(
        self, span: Span, crossing: Piece, choices: Choices, mask: int, avoided: int, goes_on: bool
    ) -> None:
        uses = self.uses
        at = span.first
        while at < span.last:
            first = at
            is_attached = span.kept and first == span.first
            busy = (
                span.head_busy
                if is_attached
                else choices.file.busy_between(uses[at].start, uses[at].end, choices.all) | avoided
            )
            at += 1
            while at < span.last:
                if uses[at].start != uses[at - 1].start:
                    longer = busy | choices.file.busy_between(uses[at - 1].end, uses[at].end, choices.all)
                    if longer & mask if is_attached else choices.first_free(self.piece.allowed, longer) < 0:
                        break
                    busy = longer
                at += 1
            start = span.start if is_attached else uses[first].start
            if at == span.last and goes_on and mask != -1 and not (busy | span.tail_busy) & mask:
                self._give(crossing, span.block, start, span.end, uses[first:at])
            elif is_attached:
                self._give(crossing, span.block, start, uses[at - 1].end, uses[first:at])
            else:
                child = self._child()
                child.is_minimal = uses[at - 1].start == start
                self._give(child, span.block, start, uses[at - 1].end, uses[first:at])


def _loop_at(block: Block, depth: int) -> Loop | None:
    loop = block.loop
    while loop is not None and loop.depth > depth:
        loop = loop.parent
    return loop if loop is not None and loop.depth == depth else None
