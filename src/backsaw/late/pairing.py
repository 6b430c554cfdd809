"""After expansion: joins loads, or stores, of neighbouring words into one instruction.

Loads move up to the first of them and stores down to the last, past a few instructions that do not concern them.

    ldr r0, [r4]
    add r2, r2, #1      becomes     ldrd r0, r1, [r4]
    ldr r1, [r4, #4]                add r2, r2, #1

Needs: physical registers, and expanded pseudo-instructions.
Spoils: nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.late.flags import writes
from backsaw.mir.code import CONSTANT, Instr
from backsaw.mir.dependence import Crossed
from backsaw.mir.function import Function
from backsaw.mir.ops import IMPURE, LOADS, STORES, Op

FARTHEST: Final = 4  # other instructions that an access may pass


@final
class Pairing:
    """`load(to, base, offset)` and `store(from, base, offset)` move `size` bytes.

    `join` gets accesses in the order of their addresses, and gives the one instruction for them all, if there is one.
    """

    def __init__(self, load: Op, store: Op, size: int, join: Callable[[list[Instr]], Instr | None]) -> None:
        self.load = load
        self.store = store
        self.size = size
        self.join = join

    def apply(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        crossed = Crossed(function.target)
        for block in function.blocks:
            instrs = block.instrs
            if len(instrs) > 1:
                self._sweep(instrs, self.load, crossed)
                instrs.reverse()
                self._sweep(instrs, self.store, crossed)
                instrs.reverse()

    def _is_plain(self, instr: Instr) -> bool:
        access = instr.access
        return access is not None and access.is_plain and access.align >= self.size and instr.args[-1].kind == CONSTANT

    def _sweep(self, instrs: list[Instr], op: Op, crossed: Crossed) -> None:
        at = 0
        while at < len(instrs) - 1:
            if instrs[at].op is op and self._is_plain(instrs[at]):
                self._gather(instrs, at, crossed)
            at += 1

    def _gather(self, instrs: list[Instr], start: int, crossed: Crossed) -> None:
        first = instrs[start]
        base = first.args[-2]
        run = [first]
        crossed.clear()
        at = start + 1
        while at < len(instrs) and at - start - 1 <= FARTHEST and not writes(instrs[start], base):
            instr = instrs[at]
            longer = self._extended(run, instr) if instr.op is first.op and instr.args[-2] is base else None
            joined = self.join(longer) if longer is not None and crossed.lets_pass(instr) else None
            if longer is not None and joined is not None:
                run, instrs[start] = longer, joined
                del instrs[at]
            elif instr.op.generic or instr.op.flags & IMPURE & ~(LOADS | STORES) or writes(instr, base):
                return
            else:
                crossed.add(instr)
                at += 1

    def _extended(self, run: list[Instr], instr: Instr) -> list[Instr] | None:
        if not self._is_plain(instr) or (instr.defs and any([other.defs == instr.defs for other in run])):
            return None
        offset = instr.args[-1].number
        if offset == run[-1].args[-1].number + self.size:
            return run + [instr]
        return [instr] + run if offset == run[0].args[-1].number - self.size else None
