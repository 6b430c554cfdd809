"""Puts a prefix that names their conditions before each run of conditional instructions, as Thumb-2 needs.

    moveq r0, #1; movne r0, #0; addgt r1, r2      becomes      ite eq; moveq; movne; it gt; addgt

A run holds one condition and its opposite. A return, and whatever sets the flags, comes last in its run.

Needs: the final choice of forms, since a short one may set the flags.
Spoils: the freedom to put anything inside a run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.late.flags import Flags
from backsaw.mir.code import Instr
from backsaw.mir.function import Function
from backsaw.mir.ops import RETURNS, Op

LONGEST_RUN: Final = 4


@final
class IfThen:
    """`prefix` gives the instruction for some conditions. The numbers of opposite ones differ in the lowest bit."""

    def __init__(self, flags: Flags, condition_of: dict[Op, int], prefix: Callable[[tuple[int, ...]], Op]) -> None:
        self.flags = flags
        self.condition_of = condition_of
        self.prefix = prefix

    def apply(self, function: Function) -> None:
        """The pass."""
        for block in function.blocks:
            if self._has_conditions(block.instrs):
                block.instrs = self._with_prefixes(block.instrs)

    def _has_conditions(self, instrs: list[Instr]) -> bool:
        for instr in instrs:  # noqa: SIM110
            if instr.op in self.condition_of:
                return True
        return False

    def _with_prefixes(self, instrs: list[Instr]) -> list[Instr]:
        made: list[Instr] = []
        start = 0
        while start < len(instrs):
            run = self._run_at(instrs, start)
            if run:
                made.append(Instr(self.prefix(tuple(run)), [], [], instrs[start].origin))
            end = start + max(len(run), 1)
            made += instrs[start:end]
            start = end
        return made

    def _run_at(self, instrs: list[Instr], start: int) -> list[int]:
        run: list[int] = []
        for index in range(start, min(start + LONGEST_RUN, len(instrs))):
            op = instrs[index].op
            condition = self.condition_of.get(op, -1)
            if condition < 0 or (run and condition ^ run[0] > 1):
                break
            run.append(condition)
            if op not in self.flags.keepers or op.flags & RETURNS:
                break
        return run
