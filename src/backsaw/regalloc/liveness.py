"""Numbers the instructions and finds where each value and each physical register is live."""

from __future__ import annotations

from typing import final

from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, VIRTUAL, Block, Instr, Register, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS
from backsaw.regalloc.ranges import STRIDE, Use, Web


@final
class Liveness:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.web_of: list[Web | None] = [None] * len(function.values)
        self.webs: list[Web] = []
        self.block_ends: list[int] = []
        self.fixed: list[tuple[Register, int, int]] = []
        self.clobbering: list[Instr] = []
        self.calls: list[int] = []  # their clobbering positions
        self.phis: list[Instr] = []
        self.copies: list[Instr] = []  # between virtual registers
        self.size = 0
        self._written: dict[Value, int] = {}
        for block in function.blocks:
            self._scan(block)
        self._extend_across_blocks()

    def web(self, value: Value) -> Web:
        web = self.web_of[value.number]
        assert web is not None
        return web

    def _define(self, value: Value, start: int, end: int) -> Web:
        web = self.web_of[value.number] = Web(value, self.function.target.bank_of[value.type], start, end)
        self.webs.append(web)
        return web

    def _scan(self, block: Block) -> None:
        block.start = self.size
        position = self.size + 1
        self._written.clear()
        for instr in block.instrs:
            if instr.op is G.PHI:
                self._define(instr.result, block.start, block.start + 1)
                self.phis.append(instr)
                continue
            instr.position = position
            self._scan_sources(instr, block, position)
            self._scan_results(instr, block, position)
            if instr.clobbers is not None:
                self.clobbering.append(instr)
            if instr.op.flags & CALLS:
                self.calls.append(position + 1)
            elif instr.op is G.COPY and instr.result.kind == VIRTUAL and instr.args[0].kind == VIRTUAL:
                self.copies.append(instr)
            position += STRIDE
        block.end = self.size = position
        self.block_ends.append(position)

    def _scan_sources(self, instr: Instr, block: Block, position: int) -> None:
        fields = instr.op.args
        for index, arg in enumerate(instr.args):
            if arg.kind == VIRTUAL:
                web = self.web(arg)
                use = Use(instr, block, index, False, position, position + 1)
                if index < len(fields):
                    use.allowed = fields[index].registers
                web.uses.append(use)
                if web.bounds[0] >= block.start:
                    web.bounds[1] = position + 1
                else:
                    web.is_global = True
            elif isinstance(arg, Register):
                self.fixed.append((arg, self._written.get(arg, block.start), position + 1))
                self._written[arg] = position + 1

    def _scan_results(self, instr: Instr, block: Block, position: int) -> None:
        fields = instr.op.defs
        for index, result in enumerate(instr.defs):
            start = position if index < len(fields) and fields[index].early else position + 2
            if result.kind == PHYSICAL:
                assert isinstance(result, Register)
                self.fixed.append((result, start, position + STRIDE))
                self._written[result] = position + STRIDE
                continue
            use = Use(instr, block, index, True, start, position + STRIDE)
            if index < len(fields):
                use.allowed = fields[index].registers
            web = self._tie(use, result) if instr.op.has_ties else None
            (web or self._define(result, start, use.end)).uses.append(use)

    def _tie(self, use: Use, result: Value) -> Web | None:
        """A result continues the web of its tied source, which is a copy made just for this instruction."""
        for index, field in enumerate(use.instr.op.args):
            if field.tied == use.index:
                web = self.web_of[result.number] = self.web(use.instr.args[index])
                web.values.append(result)
                use.allowed &= web.uses.pop().allowed
                use.tied = index
                use.start = use.instr.position
                web.bounds[1] = use.end
                return web
        return None

    def _extend_across_blocks(self) -> None:
        """Walks back from the uses of each value to its definition, so the work follows the size of the ranges."""
        exits: dict[Web, list[Block]] = {}
        for phi in self.phis:
            assert phi.block is not None
            for index, arg in enumerate(phi.args):
                if arg.kind == VIRTUAL:
                    web = self.web(arg)
                    web.is_global = True
                    exits.setdefault(web, []).append(phi.block.predecessors[index])
        blocks = self.function.blocks
        reach = [0] * len(blocks)
        for web in self.webs:
            if not web.is_global:
                continue
            definition = web.values[0].definition
            assert definition is not None and definition.block is not None
            reached = [definition.block.index]
            reach[reached[0]] = web.bounds[1]
            for use in web.uses:
                _reach(reach, reached, use.block.index, use.end)
            for block in exits.get(web) or []:
                _reach(reach, reached, block.index, block.end)
            at = 1
            while at < len(reached):
                for block in blocks[reached[at]].predecessors:
                    _reach(reach, reached, block.index, block.end)
                at += 1
            reached.sort()
            bounds = web.bounds
            bounds[1] = reach[reached[0]]
            for index in reached:
                if bounds[-1] == blocks[index].start:
                    bounds[-1] = reach[index]
                elif index != reached[0]:
                    bounds.append(blocks[index].start)
                    bounds.append(reach[index])
                reach[index] = 0


def _reach(reach: list[int], reached: list[int], index: int, end: int) -> None:
    known = reach[index]
    if known == 0:
        reached.append(index)
    if known < end:
        reach[index] = end


def copy_tied_sources(function: Function) -> None:
    """Gives each tied source its own copy, which the instruction may overwrite. Most coalesce again.

    A value that two sources need in different registers is copied too.
    """
    for block in function.blocks:
        if not any(instr.op.has_ties or instr.op.has_rival_sources for instr in block.instrs):
            continue
        instrs: list[Instr] = []
        for instr in block.instrs:
            for index, field in enumerate(instr.op.args):
                if field.tied >= 0 or (instr.op.has_rival_sources and _is_needed_elsewhere(instr, index)):
                    own = function.new_value((instr.defs[field.tied] if field.tied >= 0 else instr.args[index]).type)
                    own.definition = copy = Instr(G.COPY, [own], [instr.args[index]], instr.origin)
                    copy.block = block
                    instrs.append(copy)
                    instr.args[index] = own
            instrs.append(instr)
        block.instrs = instrs


def _is_needed_elsewhere(instr: Instr, index: int) -> bool:
    value, fields = instr.args[index], instr.op.args
    return value.kind == VIRTUAL and any(
        instr.args[other] is value and not fields[other].registers & fields[index].registers for other in range(index)
    )
