"""Where the few registers that reaching a routine overwrites are live, in laid-out code."""

from __future__ import annotations

from typing import final

from backsaw.late.flags import falls_through
from backsaw.late.outlining.rules import FLAGS_UNIT, Outlining, Way
from backsaw.late.relax import destination
from backsaw.machine.fixed import fixed_registers
from backsaw.mir.code import PROLOGUE, Block, Instr, RegisterSet
from backsaw.mir.flow import number_blocks
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, RETURNS
from backsaw.mir.physical import spread_liveness, units_of, units_read, units_written, without


@final
class Liveness:
    def __init__(self, function: Function, rules: Outlining, ways: list[Way]) -> None:
        self.rules = rules
        self.watched = 0
        for way in ways:
            self.watched |= way.dead
        self.kept = (function.callee_saved.mask | rules.return_register.mask) & self.watched  # for the caller
        unsaved = without(self.kept, RegisterSet(function.frame.saved).mask)
        self.always = (unsaved | function.frame.reserved | fixed_registers(function.target).mask) & self.watched
        blocks = function.blocks
        number_blocks(blocks)
        self.successors = [_successors(blocks, block) for block in blocks]
        sources: list[list[Block]] = [[] for _ in blocks]
        for block in blocks:
            for successor in self.successors[block.index]:
                sources[successor.index].append(block)
            block.live_in = block.written = 0
            has_branched = False  # what a branch leads to may read what the rest of the block writes
            for instr in block.instrs:
                block.live_in |= without(self._read(instr), block.written)
                has_branched = has_branched or instr.op.flags & BRANCHES != 0
                if not has_branched:
                    block.written |= self._killed(instr)
        spread_liveness(blocks, sources)
        for block in blocks:
            if block.pinned:  # the code does not show what leads there
                self.always |= block.live_in

    def before_each(self, block: Block) -> list[int]:
        """The live units, for each instruction."""
        leaving = 0
        for successor in self.successors[block.index]:
            leaving |= successor.live_in
        live, found = leaving, [0] * len(block.instrs)
        for index in range(len(block.instrs) - 1, -1, -1):
            instr = block.instrs[index]
            live = without(live, self._killed(instr)) | self._read(instr)
            if instr.op.flags & BRANCHES:
                live |= leaving
            found[index] = live | self.always
        return found

    def _read(self, instr: Instr) -> int:
        read, flags = units_read(instr), self.rules.flags
        if instr.role == PROLOGUE:  # until its end, unwinders look for the return address where it came in
            read |= self.kept
        elif instr.op.flags & RETURNS:
            restored = units_of(instr.defs)
            if restored & self.rules.program_counter:
                restored |= self.rules.return_register.mask
            read |= without(self.kept, restored)
        if flags is not None and instr.op in flags.readers:
            read |= FLAGS_UNIT
        return read & self.watched

    def _killed(self, instr: Instr) -> int:
        flags = self.rules.flags
        if flags is None:
            return units_written(instr) & self.watched
        if instr.op in flags.readers:  # it may not run
            return 0
        return (units_written(instr) | (0 if instr.op in flags.keepers else FLAGS_UNIT)) & self.watched


def _successors(blocks: list[Block], block: Block) -> list[Block]:
    found: list[Block] = []
    if block.index + 1 < len(blocks) and falls_through(block):
        found.append(blocks[block.index + 1])
    for instr in block.instrs:
        if (to := destination(instr)) is not None:
            found.append(to)
        elif isinstance(instr.detail, JumpTable):
            found += instr.detail.targets
    return found
