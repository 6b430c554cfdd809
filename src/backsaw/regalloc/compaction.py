"""For optsize: improves a finished allocation, so that more instructions have short forms and fewer moves remain.

Each instruction wishes that its operands suit one of its short forms, and each copy that its two ends agree. A wish
that is nearly met counts as partly met, so that operands can find their places one at a time. An interval takes a
better register if those that hold it meanwhile can step aside for less than it gains:

    lbu a6, 0(a1); xor a6, a6, a2      becomes      lbu a5, 0(a1); c.xor a5, a2      and what a5 held moves to a6

Needs: a register for every interval, before the code is rewritten. Spoils: nothing; no interval is split or joined.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.orders import Choice
from backsaw.machine.sizes import RegisterCosts
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, STACK, SYMBOL, VIRTUAL, Instr, Register, Value
from backsaw.mir.ops import Field, Op
from backsaw.regalloc.intervals import DELETED, Interval, Part, Segment, Web
from backsaw.regalloc.liveness import Liveness
from backsaw.regalloc.occupancy import Occupancy, Pool
from backsaw.regalloc.spills import held_segments

SHORT: Final = 2.0  # bytes that a short form saves
UNMET: Final = [0.0, 0.7, 0.9, 1.0, 1.0, 1.0, 1.0, 1.0]  # the share of a wish that is lost, by operands that are amiss
MOVE: Final = 3.0  # counts for more than its bytes, as it also takes time
BUSIEST: Final = 4.0  # runs of a move that count
LEAST_GAIN: Final = 0.05
MOST_DISPLACED: Final = 8
ROUNDS: Final = 4


@final
class Node:
    """An interval, or a register that the code names. Only one with a `pool` may change its register."""

    def __init__(self, register: Register, interval: Interval | None, pool: Pool | None) -> None:
        self.register = register
        self.interval = interval
        self.pool = pool
        self.wishes: list[Wish] = []
        self.neighbours: dict[Node, None] = {}  # those that overlap it
        self.holders: list[int] = []  # by encoding: how many of those have that register; empty until asked for
        self.barred = 0  # by the code itself, as a mask of its file
        self.is_settled = False  # nothing near it has changed since it last tried


@final
class Way:
    """Each of the `nodes` must have an encoding in its mask, and each of the `ties` must agree."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.masks: list[int] = []
        self.ties: list[tuple[Node, Node]] = []


@final
class Wish:
    def __init__(self, ways: list[Way], worth: float) -> None:
        self.ways = ways
        self.worth = worth
        self.nodes: list[Node] = []

    def loss(self) -> float:
        fewest = len(UNMET) - 1
        for way in self.ways:
            amiss = 0
            for index in range(len(way.nodes)):
                if not way.masks[index] >> way.nodes[index].register.number & 1:
                    amiss += 1
            for first, second in way.ties:
                if first.register is not second.register:
                    amiss += 1
            if not amiss:
                return 0.0
            fewest = min(fewest, amiss)
        return self.worth * UNMET[fewest]


def compact(live: Liveness, occupancy: Occupancy, costs: RegisterCosts) -> None:
    compactor = Compactor(live, occupancy, costs)
    compactor.gather_wishes()
    compactor.find_neighbours()
    movable = [node for node in compactor.nodes.values() if node.pool is not None]
    for _ in range(ROUNDS):
        for node in movable:
            if not node.is_settled:
                compactor.improve(node)
    moved = [node for node in movable if node.interval is not None and node.interval.register is not node.register]
    for node in moved:
        assert node.pool is not None and node.interval is not None
        node.pool.file.release(node.interval)
    for node in moved:
        assert node.pool is not None and node.interval is not None
        node.pool.file.take(node.interval, node.pool.order.choice_of[node.register])
    for node in list(compactor.nodes.values()) + list(compactor.named.values()):  # the collector is paused
        node.wishes, node.neighbours = [], {}


@final
class Compactor:
    def __init__(self, live: Liveness, occupancy: Occupancy, costs: RegisterCosts) -> None:
        self.live = live
        self.costs = costs
        self.function = live.function
        self.nodes: dict[Interval, Node] = {}
        self.named: dict[Register, Node] = {}
        self.users: dict[Register, int] = {}  # how many intervals have each
        self.used = 0  # the units of those
        banks = self.function.target.banks
        self.simple = [bank for bank in banks if sum([other.units & bank.units != 0 for other in banks]) == 1]
        for web in live.webs:
            if web.absorbed_by is not None:
                continue
            if web.uses is None:
                self._add(web, occupancy, True)
                continue
            for segment in held_segments(web.segments, []):
                part = segment.interval
                if part is not None and part not in self.nodes:
                    self._add(part, occupancy, self._avoids_edges(part.segments))

    def _add(self, interval: Interval, occupancy: Occupancy, may_move: bool) -> None:
        register = interval.register
        if register is not None:
            pool = occupancy.pool(interval.bank) if may_move and interval.bank in self.simple else None
            self.nodes[interval] = Node(register, interval, pool)
            self._count(register, 1)

    def _avoids_edges(self, segments: list[Segment]) -> bool:
        """If not, a new register for a part could need moves between it and the other parts."""
        block = self.function.blocks[self.live.block_index_at(segments[0].start)]
        return block.start < segments[0].start and segments[-1].end < block.end

    def gather_wishes(self) -> None:
        for block in self.function.blocks:
            for instr in block.instrs:
                if instr.op is G.COPY:
                    first = self._node(instr.result, instr.position + 2)
                    self._wish_alike(first, self._node(instr.args[0], instr.position), block.frequency)
                elif not instr.op.generic and instr.op is not DELETED:
                    self._wish_short(instr, instr.op, instr.defs, instr.args)
        for interval, node in self.nodes.items():
            if isinstance(interval, Part):  # it is probably loaded or stored
                self._wish_for_any_form(node, self.costs.forms.get(interval.bank.load, []))
        for web in self.live.webs:
            for link in web.links or []:
                if self.live.web(link.result) is web:
                    source = self._node(link.arg, link.source.end - 1)
                    self._wish_alike(self._node(link.result, link.block.start), source, link.weight)

    def _node(self, value: Value, position: int) -> Node | None:
        if value.kind == VIRTUAL:
            web: Web = self.live.web(value)
            interval = web if web.uses is None else web.part_at(position)
            return None if interval is None else self.nodes.get(interval)
        register = self.function.target.stack_pointer if value.kind == STACK else value
        if not isinstance(register, Register):
            return None
        if register not in self.named:
            self.named[register] = Node(register, None, None)
        return self.named[register]

    def _wish_alike(self, first: Node | None, second: Node | None, frequency: float) -> None:
        if first is not None and second is not None and first is not second:
            way = Way()
            way.ties.append((first, second))
            _enter(Wish([way], MOVE * min(max(frequency, 1.0), BUSIEST)))

    def _wish_for_any_form(self, node: Node, forms: list[Op]) -> None:
        way = Way()
        way.nodes, way.masks = [node], [0]
        for form in forms:
            way.masks[0] |= form.defs[0].registers
        _enter(Wish([way], SHORT))

    def _wish_short(self, instr: Instr, op: Op, defs: list[Value], args: list[Value]) -> None:
        first, second = op.first, op.second
        if first is not None and second is not None:
            self._wish_short(instr, first, defs[: len(first.defs)], args[: len(first.args)])
            self._wish_short(instr, second, defs[len(first.defs) :], args[len(first.args) :])
            return
        forms = self.costs.forms.get(op)
        if forms is None and (op.expand is None or self.costs.short_registers == -1):
            return
        results = [self._node(value, instr.position + 2) for value in defs]
        sources = [self._node(value, instr.position) for value in args]
        ways: list[Way] = []
        if forms is None:
            ways.append(Way())
            for node in results:
                if node is not None:
                    ways[0].nodes.append(node)
                    ways[0].masks.append(self.costs.short_registers)
        for form in forms or []:
            if _takes_numbers(form.args, args):
                _add_way(ways, form, results, sources)
                if form.swapped is form:
                    _add_way(ways, form, results, [sources[1], sources[0]] + sources[2:])
        if ways:
            _enter(Wish(ways, SHORT))

    def _count(self, register: Register, change: int) -> None:
        count = self.users[register] = self.users.get(register, 0) + change
        self.used = self.used | register.mask if count else self.used ^ register.mask

    def _saving_cost(self) -> float:
        saved = self.used & self.function.callee_saved.mask
        cost = self.costs.save * saved.bit_count()
        for units, extra in self.costs.groups:
            if saved & units:
                cost += extra
        return cost

    def _try(self, node: Node, register: Register) -> float:
        """Gives it the register, without a word to its neighbours, and tells what that costs."""
        before, old = _loss(node), node.register
        node.register = register
        change = _loss(node) - before
        if (old.mask | register.mask) & self.function.callee_saved.mask:
            change -= self._saving_cost()
            self._count(old, -1)
            self._count(register, 1)
            return change + self._saving_cost()
        self._count(old, -1)
        self._count(register, 1)
        return change

    def _put_back(self, node: Node, register: Register) -> None:
        self._count(node.register, -1)
        self._count(register, 1)
        node.register = register

    def find_neighbours(self) -> None:
        for bank in self.simple:
            segments = [each for interval in self.nodes if interval.bank is bank for each in interval.segments]
            segments.sort(key=_start)
            active: list[tuple[int, Node]] = []  # no more than there are registers
            for segment in segments:
                assert segment.interval is not None
                node = self.nodes[segment.interval]
                active = [entry for entry in active if entry[0] > segment.start]
                for _, other in active:
                    node.neighbours[other] = other.neighbours[node] = None
                active.append((segment.end, node))

    def _survey(self, node: Node) -> None:
        if not node.holders:
            assert node.pool is not None and node.interval is not None
            node.barred = ~node.pool.file.find_evictable(node.interval, node.pool.order.all, float("inf"), [])
            node.holders = [0] * node.pool.order.encodings.bit_length()
            for other in node.neighbours:
                node.holders[other.register.number] += 1

    def improve(self, node: Node) -> None:
        node.is_settled = True
        own = node.register
        is_sole_user = self.users[own] == 1 and own.mask & self.function.callee_saved.mask != 0
        if not is_sole_user and _loss(node) == 0:
            return
        assert node.pool is not None and node.interval is not None
        self._survey(node)
        best: list[tuple[Node, Register]] = []
        least = -LEAST_GAIN
        for choice in node.pool.order.choices:
            wanted = choice.register
            if wanted is own or not _suits(node, choice) or node.holders[wanted.number] > MOST_DISPLACED:
                continue
            displaced: list[Node] = []
            if node.holders[wanted.number]:
                displaced = [other for other in node.neighbours if other.register is wanted]
            if not self._may_step_aside(displaced, node):
                continue
            change, moves = self._try(node, wanted), [(node, wanted)]
            for other in displaced:
                if change < least:
                    change += self._step_aside(other, own, moves)
            if change < least:
                best, least = moves, change
            for other, _ in moves:
                self._put_back(other, own if other is node else wanted)
        for other, register in best:
            self._move(other, register)

    def _may_step_aside(self, displaced: list[Node], node: Node) -> bool:
        """Short intervals leave much busier ones alone, which keeps the time linear."""
        for other in displaced:
            if other.pool is None or len(other.wishes) > 32 + 8 * len(node.wishes):
                return False
            self._survey(other)
        return True

    def _step_aside(self, node: Node, vacated: Register, moves: list[tuple[Node, Register]]) -> float:
        """To the best free register. One of its neighbours has just left `vacated`."""
        assert node.pool is not None
        own, best, least = node.register, node.register, 1e9
        for choice in node.pool.order.choices:
            register = choice.register
            if register is not own and node.holders[register.number] == (register is vacated) and _suits(node, choice):
                change = self._try(node, register)
                self._put_back(node, own)
                if change < least:
                    best, least = register, change
        self._put_back(node, best)
        moves.append((node, best))
        return least

    def _move(self, node: Node, register: Register) -> None:
        for other in node.neighbours:
            other.is_settled = False
            if other.holders:
                other.holders[node.register.number] -= 1
                other.holders[register.number] += 1
        for wish in node.wishes:
            for other in wish.nodes:
                other.is_settled = False
        self._put_back(node, register)


def _suits(node: Node, choice: Choice) -> bool:
    return node.interval is not None and choice.fits(node.interval.allowed, node.barred)


def _loss(node: Node) -> float:
    total = 0.0
    for wish in node.wishes:
        total += wish.loss()
    return total


def _takes_numbers(fields: list[Field], args: list[Value]) -> bool:
    for index in range(min(len(fields), len(args))):
        if args[index].kind == SYMBOL or (args[index].kind == CONSTANT and not fields[index].fits(args[index].number)):
            return False
    return True


def _add_way(ways: list[Way], form: Op, results: list[Node | None], sources: list[Node | None]) -> None:
    """Unless no choice of registers could give it."""
    way = Way()
    for fields, nodes in [(form.defs, results), (form.args, sources)]:
        for index in range(min(len(fields), len(nodes))):
            field, node = fields[index], nodes[index]
            if node is None:
                continue
            result = results[field.tied] if field.tied >= 0 else None
            if result is not None:
                way.ties.append((node, result))
            elif node.pool is not None and field.registers & node.pool.order.encodings:
                way.nodes.append(node)
                way.masks.append(field.registers)
            elif not field.registers >> node.register.number & 1:
                return
    ways.append(way)


def _enter(wish: Wish) -> None:
    for way in wish.ways:
        for node in way.nodes + [end for tie in way.ties for end in tie]:
            if node.pool is not None and node not in wish.nodes:
                wish.nodes.append(node)
                node.wishes.append(wish)


def _start(segment: Segment) -> int:
    return segment.start
