"""Regroups sums and bitwise chains, so that the term that arrives last has one step left to take.

    t = xor late, b; r = xor t, c        becomes        t = xor b, c; r = xor late, t

That holds one more register between the two instructions, so it is for targets that have many.

Needs: selected SSA, and frequencies.
Spoils: `Instr.position`. Use counts stay current.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.machine.cores import Pipeline
from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, Op
from backsaw.mir.uses import update_uses
from backsaw.tune.schedule import RARE

FEWEST: Final = 8  # instructions in a block
FARTHEST: Final = 16  # from the inner instruction to the outer


def regroup(associative: set[Op], function: Function) -> None:
    """A pass. The operations also commute, and do so on all the bits of a register."""
    if not function.level or function.prefers_size:
        return
    update_uses(function)
    for block in function.blocks:
        if len(block.instrs) >= FEWEST and block.frequency >= RARE and _has_chain(block, associative):
            _Regrouping(function, block).run(associative, function.target.cores.pipeline(""))


def _has_chain(block: Block, associative: set[Op]) -> bool:
    for instr in block.instrs:
        args = instr.args
        if len(args) == 2 and (_is_link(args[0], instr) or _is_link(args[1], instr)) and instr.op in associative:
            return True
    return False


def _is_link(value: Value, outer: Instr) -> bool:
    inner = value.definition
    return inner is not None and inner.op is outer.op and inner.block is outer.block and value.uses == 1


@final
class _Regrouping:
    def __init__(self, function: Function, block: Block) -> None:
        self.function = function
        self.block = block
        self.instrs: list[Instr] = []
        self.ready: list[int] = []  # by position: the cycle of each result, on a core of any width
        self.first = 0  # the position after the last call

    def run(self, associative: set[Op], pipeline: Pipeline) -> None:
        for instr in self.block.instrs:
            latency = pipeline.timing(instr.op).latency
            if instr.op.flags & CALLS:
                self.first = len(self.instrs) + 1
            elif instr.op in associative:
                for side in range(2):
                    if _is_link(instr.args[side], instr) and self._rotate(instr, side, latency):
                        break
            self._append(instr, latency)
        self.block.instrs = [instr for instr in self.instrs if instr.block is not None]

    def _append(self, instr: Instr, latency: int) -> None:
        start = 0
        if instr.op is not G.PHI:
            for arg in instr.args:
                start = max(start, self._arrival(arg))
        instr.position = len(self.instrs)
        self.instrs.append(instr)
        self.ready.append(start + latency)

    def _arrival(self, value: Value) -> int:
        made = value.definition if value.kind == VIRTUAL else None
        if made is None or made.block is not self.block or made.position < self.first:
            return 0
        return self.ready[made.position]

    def _rotate(self, outer: Instr, side: int, latency: int) -> bool:
        inner, third = outer.args[side].definition, outer.args[1 - side]
        if inner is None or inner.position < max(self.first, len(self.instrs) - FARTHEST):
            return False
        late, early = inner.args[0], inner.args[1]
        if self._arrival(early) > self._arrival(late):
            late, early = early, late
        if self._arrival(late) <= max(self._arrival(early), self._arrival(third)):
            return False
        if not _can_wait(late) or not _can_wait(early) or third.kind != VIRTUAL or outer.result.kind != VIRTUAL:
            return False
        part = self.function.new_value(outer.result.type)
        part.definition = made = Instr(outer.op, [part], [early, third], outer.origin)
        part.uses, made.block, made.rule = 1, self.block, "regroup"
        self._append(made, latency)
        inner.block, inner.result.uses = None, 0
        outer.args = [late, part]
        return True


def _can_wait(value: Value) -> bool:
    """A counter that outlived its step would need a copy."""
    return value.kind == VIRTUAL and (value.uses == 1 or value.defined_by(G.PHI) is None)
