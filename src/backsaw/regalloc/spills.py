"""Plans the stores, reloads and moves that join the parts of a split web, and those that phis leave.

A part that starts at a use is reloaded there, and one that starts at a block is moved or reloaded on each edge into
it. A value that can be rematerialized is computed again instead, and is never stored.

Any other web is stored either early, after every definition, or late, wherever it leaves its register while the slot
is stale; whichever runs less often. The slot is stale from a definition on, along every path on which the value stays
in registers. In this loop `i` is defined twice, and has no register in the rare block:

    entry:  i = 0               early: 1 store here
    loop:   i = i + 1           and 100 here
            if rare: call       late: 1 store on the edge to the call, and so this is chosen
            branch loop

A value defined once before the loop would be stored early instead, since then no store lies in the loop at all.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir.code import VIRTUAL, Block, Instr, Register
from backsaw.mir.locations import Place
from backsaw.regalloc.intervals import DELETED, Segment, Use, Web, following, meets
from backsaw.regalloc.liveness import Liveness, block_of
from backsaw.regalloc.moves import Move, Source, transfer
from backsaw.regalloc.slots import SpillSlots
from backsaw.regalloc.spans import Edge, Graph, Span

SIZE_COST: Final = 0.03  # of one more store in the code, in executions for each call of the function


@final
class Plan:
    """The code to add. The `position` of each instruction says where."""

    def __init__(self, live: Liveness) -> None:
        self.live = live
        self.slots = SpillSlots(live.function)
        self.instrs: list[Instr] = []
        self.moves: dict[tuple[Block, Block], list[Move]] = {}
        self.rematerialized: dict[Web, Instr] = {}  # each definition as it was

    def home(self, web: Web) -> Source:
        return self.rematerialized[web] if web.is_rematerializable else self.slots.of(web)

    def add(self, web: Web, to: Place, value: Source, beside: Instr, is_after: bool) -> None:
        instr = transfer(self.live.function, web.bank, to, value)
        instr.origin = beside.origin
        instr.position = beside.position + 2 if is_after else beside.position
        self.instrs.append(instr)

    def move(self, source: Block, block: Block, web: Web, to: Place, value: Source) -> None:
        if to is not value:
            self.moves.setdefault((source, block), []).append(Move(web.bank, to, value))

    def resolve_phis(self, web: Web) -> None:
        """Of sources in other webs. Every split web must have been joined."""
        if web.links is None:
            return
        for link in web.links:
            other = self.live.web(link.arg)
            if other is not web:
                value = other.register_at(link.source.end - 1) or self.home(other)
                register = web.register_at(link.block.start)
                if register is not None:
                    self.move(link.source, link.block, web, register, value)
                if register is None or web.is_stored_early:
                    self.move(link.source, link.block, web, self.slots.of(web), value)


def join_parts(plan: Plan, graph: Graph) -> None:
    """Also writes the registers into the operands of split webs."""
    live = plan.live
    phis: dict[Web, dict[Block, Instr]] = {}
    for phi in live.phis:
        if live.web(phi.result).uses is not None:
            phis.setdefault(live.web(phi.result), {})[block_of(phi)] = phi
    for web in live.webs:
        if web.uses is not None:
            Joiner(plan, graph, web, web.uses, phis.get(web)).run()


def held_segments(segments: list[Segment], held: list[Segment]) -> list[Segment]:
    """Adds those that splitting has left in registers."""
    for segment in segments:
        if segment.parts is not None:
            held_segments(segment.parts, held)
        elif segment.interval is not None:
            held.append(segment)
    return held


def _register_of(span: Span) -> Register:
    part = span.segment.interval
    assert part is not None and part.register is not None
    return part.register


@final
class Joiner:
    def __init__(self, plan: Plan, graph: Graph, web: Web, uses: list[Use], phis: dict[Block, Instr] | None) -> None:
        self.plan = plan
        self.graph = graph
        self.web = web
        self.uses = uses
        self.phis = phis
        self.spans = graph.show(held_segments(web.segments, []), uses)

    def run(self) -> None:
        web = self.web
        if web.is_rematerializable:
            self.plan.rematerialized[web] = web.definition.clone()
        for span in self.spans:
            if span.enters:
                self._enter(span)
            elif not self.uses[span.first].writes or self.uses[span.first].tied >= 0:
                self.plan.add(web, _register_of(span), self.plan.home(web), self.uses[span.first].instr, False)
            for index in range(span.first, span.last):
                _assign(self.uses[index], _register_of(span))
        if not web.is_rematerializable:
            self._store()
        elif self.spans[0].end == self.uses[0].end and not self.spans[0].leaves:
            web.definition.op = DELETED  # it is computed again wherever it is used

    def _enter(self, span: Span) -> None:
        register = _register_of(span)
        for edge in self.graph.incoming[span.block.index]:
            tail = self.graph.tails[edge.source.index]
            if (tail is None or _register_of(tail) is not register) and self._carries(edge):
                value = self.plan.home(self.web) if tail is None else _register_of(tail)
                self.plan.move(edge.source, span.block, self.web, register, value)

    def _carries(self, edge: Edge) -> bool:
        """Whether the web, which is live after the edge, flows in along it, and not another by a phi."""
        phi = None if self.phis is None else self.phis.get(edge.target)
        if phi is None:
            return True
        arg = phi.args[edge.index]
        return arg.kind == VIRTUAL and self.plan.live.web(arg) is self.web

    def _store(self) -> None:
        web, plan = self.web, self.plan
        early, can_be_early = 0.0, True
        stale: list[Span] = []
        for span in self.spans:
            for index in range(span.first, span.last):
                if self.uses[index].writes:
                    early += span.block.frequency + SIZE_COST
                    can_be_early = can_be_early and self.uses[index].end != span.block.end
                    _make_stale(span, stale)
        if web.links is not None:
            for link in web.links:
                head = self.graph.heads[link.block.index]
                if head is not None and plan.live.web(link.result) is web:
                    early += link.weight + SIZE_COST
                    _make_stale(head, stale)
        closing: list[Span] = []
        leaving: list[Edge] = []
        late = self._find_late_stores(stale, closing, leaving, early if can_be_early else float("inf"))
        if can_be_early and early <= late:
            web.is_stored_early = True
            for use in self.uses:
                if use.writes:
                    self._store_at(use)
            return
        for span in closing:
            self._store_at(self.uses[span.last - 1])
        for edge in leaving:
            tail = self.graph.tails[edge.source.index]
            assert tail is not None
            plan.move(edge.source, edge.target, web, plan.slots.of(web), _register_of(tail))

    def _find_late_stores(self, stale: list[Span], closing: list[Span], leaving: list[Edge], enough: float) -> float:
        """Follows staleness to where the web goes on in memory, within a block or on an edge. Gives the cost."""
        segments, cost = self.web.segments, 0.0
        while stale and cost < enough:
            span = stale.pop()
            if not span.leaves:
                if span.end < segments[following(segments, span.start)].end:
                    closing.append(span)
                    cost += span.block.frequency + SIZE_COST
                continue
            for edge in self.graph.outgoing[span.block.index]:
                head, start = self.graph.heads[edge.target.index], edge.target.start
                if head is not None:
                    if self._carries(edge):
                        _make_stale(head, stale)
                elif meets(segments, start, start + 1) and self._carries(edge):
                    needs_own_block = len(edge.source.successors) > 1 and len(edge.target.predecessors) > 1
                    leaving.append(edge)
                    cost += edge.flow * (2.0 if needs_own_block else 1.0) + SIZE_COST
        return cost

    def _store_at(self, use: Use) -> None:
        register = (use.instr.defs if use.writes else use.instr.args)[use.index]
        assert isinstance(register, Register)
        self.plan.add(self.web, self.plan.slots.of(self.web), register, use.instr, use.writes)


def _make_stale(span: Span, stale: list[Span]) -> None:
    if not span.is_stale:
        span.is_stale = True
        stale.append(span)


def _assign(use: Use, register: Register) -> None:
    (use.instr.defs if use.writes else use.instr.args)[use.index] = register
    if use.tied >= 0:
        args = use.instr.args
        own = args[use.tied]
        for index in range(len(args)):
            if args[index] is own:
                args[index] = register
