"""The register allocator.

Values joined by phis and copies form webs. Each web starts as one piece, and long pieces choose first. A piece that
finds no free register evicts sparser ones, or else waits until all have had their turn and is then split.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, VIRTUAL, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import UNIQUE
from backsaw.regalloc.coalesce import coalesce
from backsaw.regalloc.liveness import Liveness, copy_tied_sources
from backsaw.regalloc.occupancy import Choices, Occupancy
from backsaw.regalloc.ranges import STRIDE, Piece, Web, following
from backsaw.regalloc.rewrite import rewrite
from backsaw.regalloc.split import Splitter

BASE_LENGTH: Final = 20 * STRIDE  # keeps very short pieces from looking arbitrarily dense
UNSPLITTABLE: Final = 1e30
CLEARLY_SPARSER: Final = 0.9  # near equals do not evict one another in turn
MOST_CARVINGS: Final = 2
RARE_CALLS: Final = 0.3  # spilling around calls that run less often than this beats saving another register
LARGEST_RECIPE: Final = 8  # bytes


def allocate_registers(function: Function) -> None:
    copy_tied_sources(function)
    live = Liveness(function)
    coalesce(live)
    allocator = Allocator(live)
    allocator.run()
    rewrite(live, allocator.occupancy)


@final
class Allocator:
    def __init__(self, live: Liveness) -> None:
        self.live = live
        self.function = live.function
        self.occupancy = Occupancy(live)
        self.pending: list[Piece] = []
        self.waiting: list[Piece] = []
        self.allocatable = 0
        for bank in self.function.target.banks:
            self.allocatable |= bank.units & ~self.occupancy.reserved

    def run(self) -> None:
        hinted: list[Piece] = []
        long: list[Piece] = []
        local: list[Piece] = []
        for web in self.live.webs:
            self._find_recipe(web)
            piece = self._measured(Piece(web, web.bounds, web.uses))
            (hinted if piece.is_copied and _meets_register(piece) else long if web.is_global else local).append(piece)
        hinted.sort(key=lambda piece: -piece.density)
        long.sort(key=lambda piece: -piece.length)
        self.pending = hinted + long + local
        self.pending.reverse()
        while self.pending:
            piece = self.pending.pop()
            if not self._place(piece):
                self.waiting.append(piece)
        self.pending = sorted(self.waiting, key=lambda piece: piece.density)
        while self.pending:
            piece = self.pending.pop()
            if not self._place(piece):
                self._split(piece)

    def _find_recipe(self, web: Web) -> None:
        definition = web.values[0].definition
        if len(web.values) > 1 or definition is None or definition.op is G.PHI or len(definition.defs) > 1:
            return
        for arg in definition.args:
            if arg.kind == VIRTUAL or (arg.kind == PHYSICAL and not self.function.target.is_constant(arg)):
                return
        op = definition.op
        if definition.is_pure and op.size <= LARGEST_RECIPE and not op.flags & UNIQUE:
            is_free = definition.clobbers is None or not definition.clobbers.mask & self.allocatable
            web.recipe = definition.clone() if is_free else None

    def _measured(self, piece: Piece) -> Piece:
        bounds = piece.bounds
        for index in range(0, len(bounds), 2):
            piece.length += bounds[index + 1] - bounds[index]
        for use in piece.uses:
            piece.weight += use.block.frequency
            piece.allowed &= use.allowed
            piece.is_copied = piece.is_copied or use.instr.op is G.COPY
        recipe = piece.web.recipe
        if recipe is not None:
            piece.weight /= 2
            piece.allowed &= recipe.op.defs[0].registers if recipe.op.defs else -1
        piece.density = piece.weight / (piece.length + BASE_LENGTH)
        if piece.is_minimal:  # the more constrained may evict the less
            choices = self.occupancy.choices(piece.web.bank)
            options = sum([choices.allows(index, piece.allowed, 0) for index in range(len(choices.masks))])
            piece.density = UNSPLITTABLE * (1 + len(choices.registers[0].units) + 1 / (1 + options))
        elif piece.length < STRIDE and len(piece.uses) > 1:
            piece.density = UNSPLITTABLE / 2
        return piece

    def _place(self, piece: Piece) -> bool:
        choices = self.occupancy.choices(piece.web.bank)
        file = choices.file
        busy = file.busy_during(piece, choices.all)
        index = self._favourite(piece, choices, busy) if piece.is_copied or piece.web.is_global else -1
        if index < 0:
            index = choices.first_free(piece.allowed, busy | file.unsaved)
        if index < 0:
            index = choices.first_free(piece.allowed, busy)
            if index >= 0 and self._crosses_only_rare_calls(piece):
                self._carve(Splitter(self.live, piece), choices, file.mask_of(self.function.callee_saved))
                return True
        if index < 0:
            index = self._evict(piece, choices)
        if index < 0:
            return False
        file.take(piece, choices.registers[index], choices.masks[index])
        if piece.web.parts is None:
            piece.web.register = piece.register
        return True

    def _favourite(self, piece: Piece, choices: Choices, busy: int) -> int:
        """The free register that saves the most moves."""
        web = piece.web
        votes: list[tuple[Value | None, float]] = []
        for use in piece.uses:
            if use.instr.op is G.COPY:
                other = use.instr.args[0] if use.writes else use.instr.defs[0]
                votes.append((self.live.web(other).register if other.kind == VIRTUAL else other, use.block.frequency))
        for link in web.links or []:
            position = link.block.start if link.is_incoming else link.source.end - 1
            if following(piece.bounds, position) & 1:
                linked = self.live.web(link.other)
                held = (
                    linked.register_leaving(link.source) if link.is_incoming else linked.register_entering(link.block)
                )
                votes.append((held, link.weight))
        if web.parts is not None and web.is_global:
            self._add_neighbours(piece, votes)
        if not votes:
            return -1
        scores: dict[int, float] = {}
        best, most = -1, 0.0
        for register, weight in votes:
            index = choices.index_of.get(register, -1) if isinstance(register, Register) else -1
            if index >= 0 and choices.allows(index, piece.allowed, busy):
                score = scores[index] = scores.get(index, 0.0) + weight
                if score > most:
                    best, most = index, score
        return best

    def _add_neighbours(self, piece: Piece, votes: list[tuple[Value | None, float]]) -> None:
        """The registers of the same web's pieces across an edge."""
        web, bounds, blocks = piece.web, piece.bounds, self.function.blocks
        for index in range(0, len(bounds), 2):
            at = following(self.live.block_ends, bounds[index])
            while at < len(blocks) and blocks[at].start < bounds[index + 1]:
                block = blocks[at]
                at += 1
                for source in block.predecessors if block.start >= bounds[index] else []:
                    if (held := web.register_leaving(source)) is not None:
                        votes.append((held, source.edge_frequency(block)))
                for successor in block.successors if block.end <= bounds[index + 1] else []:
                    if (held := web.register_entering(successor)) is not None:
                        votes.append((held, block.edge_frequency(successor)))

    def _crosses_only_rare_calls(self, piece: Piece) -> bool:
        function, calls, bounds = self.function, self.live.calls, piece.bounds
        if piece.carvings or piece.is_minimal or not function.level or function.prefers_size:
            return False
        count, frequency = 0, 0.0
        for index in range(0, len(bounds), 2):
            at = following(calls, bounds[index] - 1)
            while at < len(calls) and calls[at] < bounds[index + 1]:
                count += 1
                frequency += function.blocks[following(self.live.block_ends, calls[at])].frequency
                if count > 2 or frequency > RARE_CALLS:
                    return False
                at += 1
        return count > 0 and len(calls) < 8

    def _evict(self, piece: Piece, choices: Choices) -> int:
        file = choices.file
        barred = file.fixed_during(piece)
        if piece.weight == 0 or choices.first_free(piece.allowed, barred) < 0:
            return -1
        rivals: list[Piece] = []
        density = piece.density if piece.density > UNSPLITTABLE / 4 else piece.density * CLEARLY_SPARSER
        barred = ~file.find_rivals(piece, choices.all & ~barred, density, rivals)
        best, least = -1, 0.0
        for index, mask in enumerate(choices.masks):
            if choices.allows(index, piece.allowed, barred):
                cost = 0.0
                for rival in rivals:
                    if rival.mask & mask:
                        cost += rival.density
                if best < 0 or cost < least:
                    best, least = index, cost
        for rival in rivals if best >= 0 else []:
            if rival.mask & choices.masks[best]:
                file.release(rival)
                rival.web.register = None
                self.pending.append(rival)
        return best

    def _split(self, piece: Piece) -> None:
        if piece.is_minimal:
            origin = piece.uses[0].instr.origin
            message = "the operands need more registers than there are"
            raise (
                Unsupported(message) if origin is None else self.function.unit.module.error_at(origin.position, message)
            )
        splitter = Splitter(self.live, piece)
        if not piece.uses or piece.carvings >= MOST_CARVINGS:
            splitter.at_uses()
        elif not (self.function.level and splitter.at_loops()):
            self._carve(splitter, self.occupancy.choices(piece.web.bank), 0)
            return
        self.pending.extend(sorted([self._measured(child) for child in splitter.children], key=lambda c: c.density))

    def _carve(self, splitter: Splitter, choices: Choices, avoided: int) -> None:
        splitter.carve(choices, avoided)
        self.pending.extend([self._measured(child) for child in reversed(splitter.children)])


def _meets_register(piece: Piece) -> bool:
    for use in piece.uses:
        if use.instr.op is G.COPY and (use.instr.args[0].kind == PHYSICAL or use.instr.defs[0].kind == PHYSICAL):
            return True
    return False
