"""Before allocation: orders each block for an in-order core, as far as registers allow.

A region ends at a call, a volatile or atomic access, or whatever else has effects or names a physical register. The new
order costs no copy: an instruction that overwrites a value, by a tie or through a phi, stays after its readers.

Needs: selected SSA, loops and frequencies.
Spoils: `Instr.position`, `Block.mark` and use counts.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.cores import Pipeline, pipeline_of
from backsaw.machine.target import Bank
from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, STACK, VIRTUAL, Block, Instr, Loop, Register, Value
from backsaw.mir.dependence import ORDERS, memory_use, place_of
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, DISGUISES, EFFECTS, LOADS, RETURNS, STOPS, STORES, UNIQUE, Op
from backsaw.mir.physical import without
from backsaw.tune.pressure import Pressure
from backsaw.tune.scheduler import WINDOW, Node, Scheduler

STAYS: Final = EFFECTS | CALLS | RETURNS | BRANCHES | STOPS | UNIQUE
FEWEST: Final = 3  # instructions that may move, for a region to be worth a look
FEWEST_OUTSIDE_LOOPS: Final = 5  # a shorter one is left to late.reschedule
NEAR_TEST: Final = 6  # instructions between a result and its test, for the two to become one
RARE: Final = 0.02  # runs of a block for each call, below which it is left alone


def schedule(function: Function) -> None:
    pipeline = None if function.prefers_size else pipeline_of(function)
    if pipeline is None:
        return
    last = -1
    for block in function.blocks:
        block.mark = int(block.frequency >= RARE and _has_region(block))
        if block.mark:
            last = block.index
    if last >= 0:
        _Walk(function, pipeline).run(last)


def _stays_in_place(op: Op) -> bool:
    return op.flags & STAYS != 0 and not op.flags & DISGUISES


def _has_region(block: Block) -> bool:
    count, wanted = 0, FEWEST_OUTSIDE_LOOPS if block.loop is None else FEWEST
    if len(block.instrs) <= wanted:
        return False
    for instr in block.instrs:
        op = instr.op
        if _stays_in_place(op):
            count = 0
        elif not op.generic:
            count += 1
            if count == wanted:
                return True
    return False


@final
class _File:
    """The registers for words, or those for all else, as the walk goes on."""

    def __init__(self, function: Function, bank: Bank) -> None:
        order = function.target.order_of(bank, function.frame.reserved)
        unsaved = without(order.all, function.callee_saved.mask >> order.shift)
        self.total = len(order.choices)
        self.unsaved = self.total * unsaved.bit_count() // max(order.all.bit_count(), 1)
        self.live = 0
        self.most = 0  # so far
        self.entering = 0  # the block
        self.idle: dict[Loop, int] = {}  # values that only pass through each loop

    def limit(self, block: Block, has_calls: bool) -> int:
        """Outside loops, a register that must be saved would cost more than it gains."""
        loop = block.loop
        if loop is not None:
            return self.total + self.idle.get(loop, 0)
        return min(max(self.unsaved + (self.entering if has_calls else 0), self.most), self.total)


@final
class _Walk:
    def __init__(self, function: Function, pipeline: Pipeline) -> None:
        banks = function.target.banks
        self.function = function
        self.target = function.target
        self.scheduler = Scheduler(function, pipeline, True)
        self.pressure = Pressure(function)
        self.shared: Value | None = None  # a source that the last instruction freed, and that others read before
        self.reserved = function.frame.reserved | ~_units_of(banks)  # no value is ever given these
        self.words = _File(function, banks[0])
        self.others = _File(function, min(banks[1:] or banks, key=_count))

    def run(self, last: int) -> None:
        pressure, words, others = self.pressure, self.words, self.others
        for block in self.function.blocks[: last + 1]:
            words.entering, others.entering = words.live, others.live
            loop = block.loop
            if loop is not None and loop.header is block:
                words.idle[loop] = max(words.live - pressure.words.read_in.get(loop, 0), 0)
                others.idle[loop] = max(others.live - pressure.others.read_in.get(loop, 0), 0)
            self._through(block)
            words.live -= pressure.words.ending[block.index]
            others.live -= pressure.others.ending[block.index]

    def _through(self, block: Block) -> None:
        scheduler, instrs = self.scheduler, block.instrs
        scheduler.clear()
        for index in range(len(instrs)):
            instr = instrs[index]
            words, others = self.words.live, self.others.live
            self._count_registers(instr)
            if not block.mark or instr.op is G.PHI:
                continue
            memory = memory_use(instr, self.target) if instr.op.flags & (LOADS | STORES) else 0
            stays = memory == ORDERS or self._stays(instr)
            if stays and scheduler.count < FEWEST:
                scheduler.clear()
                continue
            node = self._add(instr, 0 if stays else ORDERS if memory and instr.access is None else memory)
            node.room, node.other_room = -words, -others
            node.shared = self.shared
            node.growth = self.words.live - words
            node.other_growth = self.others.live - others
            if stays:
                self._finish(block, index + 1)
                scheduler.clear()

    def _count_registers(self, instr: Instr) -> None:
        pressure = self.pressure
        self.shared = None
        if instr.op is not G.PHI:
            for arg in instr.args:
                if arg.kind == VIRTUAL and pressure.last_user[arg.number] is instr:
                    pressure.last_user[arg.number] = None
                    self._file_of(arg).live -= 1
                    if arg.uses > 1:
                        self.shared = arg
        for result in instr.defs:
            if result.kind == VIRTUAL and pressure.is_read(result):
                file = self._file_of(result)
                file.live += 1
                file.most = max(file.most, file.live)

    def _file_of(self, value: Value) -> _File:
        return self.words if self.pressure.is_word(value) else self.others

    def _stays(self, instr: Instr) -> bool:
        op = instr.op
        if _stays_in_place(op) or (op.generic and op is not G.COPY):
            return True
        for result in instr.defs:
            if result.kind != VIRTUAL:
                return True
        for arg in instr.args:
            if arg.kind == PHYSICAL and not self.target.is_constant(arg):  # noqa: SIM102
                if op is G.COPY or not isinstance(arg, Register) or not arg.mask & self.reserved:
                    return True
        return False

    def _add(self, instr: Instr, memory: int) -> Node:
        scheduler = self.scheduler
        node = scheduler.add(instr, memory)
        instr.position = node.index
        for arg in instr.args:
            made = arg.definition if arg.kind == VIRTUAL else None
            if made is not None and 0 <= made.position < node.index:
                maker = scheduler.nodes[made.position]
                if maker.instr is made:
                    scheduler.feed(maker, node, arg)
        if instr.defs and instr.defs[-1].kind == VIRTUAL and self.pressure.partner[instr.defs[-1].number] is not None:
            node.tail = max(node.tail, scheduler.pipeline.core.address_wait)
        return node

    def _finish(self, block: Block, end: int) -> None:
        scheduler = self.scheduler
        time = scheduler.time_as_it_is()
        if not time:
            return
        limit = self.words.limit(block, self.pressure.has_calls)
        other_limit = self.others.limit(block, self.pressure.has_calls)
        for index in range(scheduler.count):
            node = scheduler.nodes[index]
            node.room += limit
            node.other_room += other_limit
            node.rivals = 0 if node.shared is None else self._readers(node, node.shared, False)
            self._spare_copies(node)
            if node.instr.op.first is not None:
                self._spare_tests(node)
            if node.memory and index and self.target.pairs_accesses:
                node.follows = self._is_pair(scheduler.nodes[index - 1], node)
        scheduler.reorder(block.instrs, end - scheduler.count, True, time)

    def _spare_copies(self, node: Node) -> None:
        instr = node.instr
        if instr.op.has_ties:
            for index, field in enumerate(instr.op.args):
                if field.tied >= 0 and instr.args[index].uses > 1:
                    node.needs |= self._readers(node, instr.args[index], False)
        for result in instr.defs:
            web = self.pressure.web_of(result) if result.kind == VIRTUAL else None
            if web is not None:
                node.needs |= self._readers(node, web, True)

    def _spare_tests(self, bundle: Node) -> None:
        """late.flags drops a test that repeats the last, or whose answer a result just made can give."""
        bundle.writes = 1  # as if the flags were a register
        args = bundle.instr.args
        maker = self.scheduler.nodes[bundle.first] if bundle.first >= 0 and len(args) > 1 else None
        if maker is None or maker.instr is not args[0].definition or maker.timing.latency > 1:
            return
        leeway = NEAR_TEST - (bundle.index - maker.index)
        if leeway >= 0 and (args[1].equals(0) or args[1] in maker.instr.args):
            maker.writes = 1
            maker.needs |= ((1 << WINDOW) - 1) >> leeway << leeway

    def _readers(self, node: Node, value: Value, is_web: bool) -> int:
        """Those before the node, as in `Node.needs`."""
        found, bit = 0, 1
        for index in range(node.index - 1, max(node.index - WINDOW, -1), -1):
            for arg in self.scheduler.nodes[index].instr.args:
                if arg is value or (is_web and arg.kind == VIRTUAL and self.pressure.web_of(arg) is value):
                    found |= bit
            bit += bit
        return found

    def _is_pair(self, first: Node, second: Node) -> bool:
        """Whether late.pairing may join them."""
        if first.instr.op is not second.instr.op or first.follows:
            return False
        own, theirs = place_of(first.instr, self.target), place_of(second.instr, self.target)
        if own is None or theirs is None or own.size < 4 or abs(own.offset - theirs.offset) != own.size:
            return False
        return own.base is theirs.base or own.base.kind == theirs.base.kind == STACK


def _units_of(banks: list[Bank]) -> int:
    units = 0
    for bank in banks:
        units |= bank.units
    return units


def _count(bank: Bank) -> int:
    return len(bank.registers)
