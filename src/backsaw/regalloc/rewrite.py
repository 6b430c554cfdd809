"""Writes the registers into the instructions, and adds the stores, reloads and moves that join pieces.

A split web is stored either after every definition or wherever it leaves its register, whichever runs less often.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import UNDEFINED, VIRTUAL, Block, Instr, Register, Slot
from backsaw.mir.flow import split_edge
from backsaw.mir.frequency import total_of
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.moves import Move, Place, Sequencer, Source, new_slot, transfer
from backsaw.regalloc.occupancy import Occupancy
from backsaw.regalloc.ranges import Span, Use, Web, following, include, overlap, spans_of

SIZE_COST: Final = 0.03  # of one more store in the code, in executions for each call of the function
SLOTS_TO_TRY: Final = 24


def rewrite(live: Liveness, occupancy: Occupancy) -> None:
    rewriter = Rewriter(live)
    for web in live.webs:
        if web.parts is not None:
            rewriter.join_pieces(web)
    rewriter.resolve_phis()
    for web in live.webs:
        for use in web.uses:
            register = _register_of(web, use)
            (use.instr.defs if use.writes else use.instr.args)[use.index] = register
            if use.tied >= 0:
                use.instr.args[use.tied] = register
            use.piece = None
        web.parts = None
    rewriter.insert_code(occupancy)


def _register_of(web: Web, use: Use) -> Register:
    register = web.register if use.piece is None else use.piece.register
    assert register is not None
    return register


@final
class Rewriter:
    def __init__(self, live: Liveness) -> None:
        self.live = live
        self.function = live.function
        self.before: dict[Instr, list[Instr]] = {}
        self.after: dict[Instr, list[Instr]] = {}
        self.edges: dict[tuple[Block, Block], list[Move]] = {}
        self.stored_early: set[Web] = set()
        self.slots: list[tuple[Slot, list[int]]] = []
        self.last_tried = -1
        self.phi_of: dict[tuple[Block, Web], Instr] = {}
        for phi in live.phis:
            assert phi.block is not None
            if live.web(phi.result).parts is not None:
                self.phi_of[phi.block, live.web(phi.result)] = phi

    def _slot(self, web: Web) -> Slot:
        if web.slot is None and not self.function.frame.returns_twice:
            web.slot = self._vacant_slot(web)
        if web.slot is None:
            web.slot = new_slot(self.function, web.bank)
            self.slots.append((web.slot, web.bounds.copy()))
        return web.slot

    def _vacant_slot(self, web: Web) -> Slot | None:
        """Tries the latest slots, then some older ones, going on from where the last search ended."""
        older = max(len(self.slots) - SLOTS_TO_TRY, 0)
        for index in range(older, len(self.slots)):
            if self._joins(web, index):
                return self.slots[index][0]
        for _ in range(min(older, SLOTS_TO_TRY)):
            self.last_tried = (self.last_tried + 1) % older
            if self._joins(web, self.last_tried):
                return self.slots[self.last_tried][0]
        return None

    def _joins(self, web: Web, index: int) -> bool:
        slot, taken = self.slots[index]
        if slot.size != web.bank.size or overlap(taken, web.bounds):
            return False
        include(taken, web.bounds)
        return True

    def _home(self, web: Web) -> Source:
        return web.recipe or self._slot(web)

    def _move(self, source: Block, block: Block, web: Web, to: Place, value: Source) -> None:
        if to is not value:
            self.edges.setdefault((source, block), []).append(Move(web.bank, to, value))

    def _carriers(self, web: Web, block: Block) -> list[Block]:
        """The predecessors from which the web itself flows in."""
        phi = self.phi_of.get((block, web))
        if phi is None:
            return block.predecessors
        sources = zip(block.predecessors, phi.args, strict=True)
        return [source for source, arg in sources if arg.kind == VIRTUAL and self.live.web(arg) is web]

    def join_pieces(self, web: Web) -> None:
        spans = spans_of(web.bounds, web.uses, self.function.blocks, self.live.block_ends)
        for span in spans:
            if span.enters and (register := web.register_entering(span.block)) is not None:
                for source in self._carriers(web, span.block):
                    self._move(source, span.block, web, register, web.register_leaving(source) or self._home(web))
        for index, use in enumerate(web.uses):
            if use.reads and _opens_run(use) and (index == 0 or web.uses[index - 1].start != use.start):
                reload = transfer(self.function, web.bank, _register_of(web, use), self._home(web))
                reload.origin = use.instr.origin
                self.before.setdefault(use.instr, []).append(reload)
        if web.recipe is None:
            self._store(web, spans)
        elif _closes_run(web.uses[0]) and web.uses[0].end != web.uses[0].block.end:
            web.uses[0].instr.op = G.PHI  # recomputed wherever it is used, so this goes with the phis

    def _store(self, web: Web, spans: list[Span]) -> None:
        tails = {span.block: span for span in spans if span.leaves}
        heads = [(span, self._carriers(web, span.block)) for span in spans if span.enters]
        incoming = [link for link in web.links or [] if link.is_incoming and web.register_entering(link.block)]
        fed = {link.block for link in incoming}
        late_uses: list[Use] = []
        changed = True
        while changed:
            changed = False
            late_uses.clear()
            at = 0
            for span in spans:
                if span.enters:
                    if not span.stale_in and web.register_entering(span.block) is not None:
                        span.stale_in = span.block in fed or any(tails[source].stale_out for source in heads[at][1])
                    at += 1
                if _walk(web, span, late_uses) and not span.stale_out:
                    span.stale_out = changed = True
        late_edges = [
            (source, span.block)
            for span, sources in heads
            if web.register_entering(span.block) is None
            for source in sources
            if tails[source].stale_out
        ]
        definitions = [use for use in web.uses if use.writes]
        late = total_of([use.block.frequency + SIZE_COST for use in late_uses])
        late += total_of(
            [source.edge_frequency(block) * _jump_factor(source, block) + SIZE_COST for source, block in late_edges]
        )
        early = total_of([use.block.frequency + SIZE_COST for use in definitions])
        early += total_of([link.weight + SIZE_COST for link in incoming])
        if early <= late and all(use.end != use.block.end for use in definitions):
            self.stored_early.add(web)
            late_uses, late_edges = definitions, []
        for use in late_uses:
            store = transfer(self.function, web.bank, self._slot(web), _register_of(web, use))
            store.origin = use.instr.origin
            (self.after if use.writes else self.before).setdefault(use.instr, []).append(store)
        for source, block in late_edges:
            held = web.register_leaving(source)
            assert held is not None
            self._move(source, block, web, self._slot(web), held)

    def resolve_phis(self) -> None:
        for web in self.live.webs:
            for link in web.links or []:
                if link.is_incoming:
                    other = self.live.web(link.other)
                    value = other.register_leaving(link.source) or self._home(other)
                    register = web.register_entering(link.block)
                    if register is not None:
                        self._move(link.source, link.block, web, register, value)
                    if register is None or web in self.stored_early:
                        self._move(link.source, link.block, web, self._slot(web), value)

    def insert_code(self, occupancy: Occupancy) -> None:
        for block in self.function.blocks:
            instrs: list[Instr] = []
            for instr in block.instrs:
                if instr.op is G.PHI:
                    continue
                if self.before and instr in self.before:
                    instrs.extend(self.before[instr])
                if instr.op is not G.COPY or not (instr.args[0] is instr.defs[0] or instr.args[0].kind == UNDEFINED):
                    instrs.append(instr)
                if self.after and instr in self.after:
                    instrs.extend(self.after[instr])
            block.instrs = instrs
        sequencer = Sequencer(self.function, occupancy)
        for (source, block), moves in self.edges.items():
            code = sequencer.order(moves, source, block)
            if len(source.successors) == 1 and source.instrs[-1].op is G.JUMP:
                source.instrs[-1:-1] = code
            elif len(block.predecessors) == 1:
                at = 1 if block.instrs[0].op is G.LABEL else 0
                block.instrs[at:at] = code
            else:
                split_edge(self.function, source, block).instrs[0:0] = code


def _jump_factor(source: Block, block: Block) -> int:
    return 2 if len(source.successors) > 1 and len(block.predecessors) > 1 else 1


def _opens_run(use: Use) -> bool:
    assert use.piece is not None
    return use.piece.bounds[following(use.piece.bounds, use.start) - 1] == use.start


def _closes_run(use: Use) -> bool:
    assert use.piece is not None
    return use.piece.bounds[following(use.piece.bounds, use.start)] == use.end


def _walk(web: Web, span: Span, stores: list[Use]) -> bool:
    """Adds the uses at which a stale slot must be brought up to date, and tells whether it is stale at the end."""
    stale = span.stale_in
    for index in range(span.first, span.last):
        use = web.uses[index]
        stale = stale or use.writes
        if stale and use.end < span.end and _closes_run(use):
            stores.append(use)
            stale = False
    return stale and span.leaves
