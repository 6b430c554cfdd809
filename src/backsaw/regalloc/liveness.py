"""Numbers the instructions and finds where each value and each physical register is live.

Needs: SSA form, with each definition before its uses in the order of the blocks; `Block.index`; frequencies.
Spoils: `Instr.position`, and `Block.start`, `end` and `mark`.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.code import INCOMING_AREA, PHYSICAL, VIRTUAL, Block, Instr, Register, StackAddress, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, UNIQUE, Op
from backsaw.regalloc.intervals import DELETED, STRIDE, Segment, Use, Web

LARGEST_REMATERIALIZED: Final = 8  # bytes


@final
class Liveness:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.web_of: list[Web | None] = [None] * len(function.values)
        self.webs: list[Web] = []  # with those that others absorb
        self.crossing: list[Web] = []  # those that live in several blocks, before coalescing
        self.has_links = False  # coalescing has left some
        self.tied: list[Value] = []  # results that share the web of a source
        self.fixed: dict[Register, list[Segment]] = {}  # where the code prescribes a register
        self.clobbering: list[Instr] = []
        self.calls: list[Instr] = []
        self.phis: list[Instr] = []
        self.copies: list[Instr] = []  # the webs count these as uses only if coalescing leaves them
        self.size = 0
        self._type = function.word  # of the last definition, which the next is likely to share
        self._bank = function.target.bank_of[function.word]
        for block in function.blocks:
            self._scan(block)
        if len(function.blocks) > 1:
            self._extend_across_blocks()

    def web(self, value: Value) -> Web:
        web = self.web_of[value.number]
        assert web is not None
        return web

    def block_index_at(self, position: int) -> int:
        blocks = self.function.blocks
        low, high = 0, len(blocks) - 1
        while low < high:
            middle = (low + high) >> 1
            if blocks[middle].end <= position:
                low = middle + 1
            else:
                high = middle
        return low

    def _define(self, value: Value, instr: Instr, start: int, end: int) -> Web:
        if value.type is not self._type:
            self._type = value.type
            self._bank = self.function.target.bank_of[value.type]
        web = Web(value, self._bank, instr, Segment(start, end))
        self.web_of[value.number] = web
        self.webs.append(web)
        return web

    def _scan(self, block: Block) -> None:
        block.start = self.size
        block.mark = 0
        position = self.size + 1
        for instr in block.instrs:
            op = instr.op
            if op is G.PHI:
                self._define(instr.result, instr, block.start, block.start + 1)
                self.phis.append(instr)
                continue
            instr.position = position
            has_variables = self._scan_sources(instr, block, position)
            self._scan_results(instr, block, position)
            if not has_variables and len(instr.defs) == 1 and instr.result.kind == VIRTUAL:
                self.web(instr.result).is_rematerializable = _is_rematerializable(self.function, instr)
            if instr.clobbers is not None:
                self.clobbering.append(instr)
            if op.flags & CALLS:
                self.calls.append(instr)
            elif op is G.COPY:
                self.copies.append(instr)
            position += STRIDE
        block.end = self.size = position

    def _scan_sources(self, instr: Instr, block: Block, position: int) -> bool:
        """Tells whether any is virtual."""
        args, fields, has_variables = instr.args, instr.op.args, False
        for index in range(len(args)):
            arg = args[index]
            if arg.kind == VIRTUAL:
                web, has_variables = self.web(arg), True
                web.add_user(instr)
                if index < len(fields):
                    if fields[index].tied < 0:
                        web.count(block.frequency, fields[index].registers)
                elif instr.op is not G.COPY:
                    web.count(block.frequency, -1)
                if web.first.start >= block.start:
                    web.first.end = position + 1
                else:
                    self._cross(web)
            elif isinstance(arg, Register):
                segments = self._fixed_segments(arg)
                if len(segments) > 0 and segments[-1].end > block.start:
                    segments[-1].end = position + 1
                else:
                    segments.append(Segment(block.start, position + 1))
        return has_variables

    def _cross(self, web: Web) -> None:
        if not web.is_global:
            web.is_global = True
            self.crossing.append(web)

    def _scan_results(self, instr: Instr, block: Block, position: int) -> None:
        defs, op = instr.defs, instr.op
        for index in range(len(defs)):
            result = defs[index]
            start, allowed = position + 2, -1
            if index < len(op.defs):
                allowed = op.defs[index].registers
                if op.defs[index].early:
                    start = position
            if isinstance(result, Register):
                self._fixed_segments(result).append(Segment(start, position + STRIDE))
                continue
            tied = tied_source(op, index)
            if tied < 0:
                web = self._define(result, instr, start, position + STRIDE)
            else:  # it continues its source, which is a copy made just for this instruction
                web = self.web(instr.args[tied])
                self.web_of[result.number] = web
                self.tied.append(result)
                web.is_rematerializable = False
                web.first.end = position + STRIDE
                allowed &= op.args[tied].registers
            if op is not G.COPY:
                web.count(block.frequency, allowed)

    def _fixed_segments(self, register: Register) -> list[Segment]:
        segments = self.fixed.get(register)
        if segments is None:
            segments = []
            self.fixed[register] = segments
        return segments

    def _extend_across_blocks(self) -> None:
        exits: dict[Web, list[Block]] = {}
        for phi in self.phis:
            sources = block_of(phi).predecessors
            for index in range(len(sources)):
                if phi.args[index].kind == VIRTUAL:
                    web = self.web(phi.args[index])
                    self._cross(web)
                    exits.setdefault(web, []).append(sources[index])
        walk = Walk(self.function.blocks, self.size)
        for web in self.crossing:
            walk.extend(web, exits.get(web))

    def uses_of(self, web: Web) -> list[Use]:
        """In order. Only a web that must be split needs them."""
        users = [web.definition, web.last_user]
        if web.other_users is not None:
            users.extend(web.other_users)
        users.sort(key=_position)
        uses: list[Use] = []
        for instr in users:
            if instr.op is not G.PHI and instr.op is not DELETED and (not uses or uses[-1].instr is not instr):
                self._add_uses(uses, web, instr)
        return uses

    def _add_uses(self, uses: list[Use], web: Web, instr: Instr) -> None:
        op, block, position = instr.op, block_of(instr), instr.position
        count = len(uses)
        for index, arg in enumerate(instr.args):
            if arg.kind == VIRTUAL and self.web(arg) is web:
                use = Use(instr, block, index, False, position, position + 1)
                if index < len(op.args):
                    use.allowed = op.args[index].registers
                uses.append(use)
        for index, result in enumerate(instr.defs):
            if result.kind == VIRTUAL and self.web(result) is web:
                use = Use(instr, block, index, True, position + 2, position + STRIDE)
                use.tied = tied_source(op, index)
                if index < len(op.defs):
                    use.allowed = op.defs[index].registers
                    if use.tied >= 0 or op.defs[index].early:
                        use.start = position
                while use.tied >= 0 and len(uses) > count:
                    use.allowed &= uses.pop().allowed
                uses.append(use)


@final
class Walk:
    """Goes back from the uses of a value to its definition, so the work follows the size of its interval.

    A block's `mark` is `base` plus the position up to which the value lives there. Each value has a higher base, so no
    mark needs clearing.
    """

    def __init__(self, blocks: list[Block], size: int) -> None:
        self.blocks = blocks
        self.size = size
        self.base = 0
        self.entered = blocks.copy()  # the first `count` are those where the value is live on entry
        self.count = 0

    def extend(self, web: Web, exits: list[Block] | None) -> None:
        self.base += self.size
        self.count = 0
        home = block_of(web.definition)
        home.mark = self.base + web.first.end
        if web.other_users is not None:
            for instr in web.other_users:
                self._reach(block_of(instr), instr.position + 1)
        if web.last_user is not web.definition:
            self._reach(block_of(web.last_user), web.last_user.position + 1)
        if exits is not None:
            for block in exits:
                self._reach(block, block.end)
        at = 0
        while at < self.count:
            for block in self.entered[at].predecessors:
                self._reach(block, block.end)
            at += 1
        web.first.end = self._end_of_run(home)
        segments = web.listed()
        for at in range(self.count):
            block = self.entered[at]
            if self.blocks[block.index - 1].mark != self.base + block.start:
                segments.append(Segment(block.start, self._end_of_run(block)))
        if len(segments) > 2:
            segments.sort(key=_start)

    def _reach(self, block: Block, end: int) -> None:
        if block.mark <= self.base:
            self.entered[self.count] = block
            self.count += 1
        if block.mark < self.base + end:
            block.mark = self.base + end

    def _end_of_run(self, block: Block) -> int:
        blocks, base = self.blocks, self.base
        while block.mark == base + block.end and block.end < self.size and blocks[block.index + 1].mark > base:
            block = blocks[block.index + 1]
        return block.mark - base


def _is_rematerializable(function: Function, definition: Instr) -> bool:
    """Given that it has one result and no virtual source."""
    loses_arguments = function.frame.lends_frame_pointer and function.frame.is_realigned  # while it is lent
    for arg in definition.args:
        if arg.kind == PHYSICAL and not function.target.is_constant(arg):
            return False
        if loses_arguments and isinstance(arg, StackAddress) and arg.slot.area == INCOMING_AREA:
            return False
    op, clobbers = definition.op, definition.clobbers
    if op.size > LARGEST_REMATERIALIZED or op.flags & UNIQUE:
        return False
    if function.prefers_size and op.usual_size > 4 and definition.result.uses > 1:  # reloads are shorter
        return False
    if clobbers is not None:
        for bank in function.target.banks:
            if clobbers.mask & bank.units & ~function.frame.reserved:
                return False
    return definition.is_pure


def block_of(instr: Instr) -> Block:
    block = instr.block
    assert block is not None
    return block


def tied_source(op: Op, result: int) -> int:
    if op.has_ties:
        for index in range(len(op.args)):
            if op.args[index].tied == result:
                return index
    return -1


def _position(instr: Instr) -> int:
    return instr.position


def _start(segment: Segment) -> int:
    return segment.start
