"""After selection: puts two accesses of neighbouring memory side by side, so that late.pairing can join them.

Apart, they would often be given the same register. A load moves up to its neighbour, and a store down.

    a = load p, 0; s = add a, t; b = load p, 8      becomes     a = load p, 0; b = load p, 8; s = add a, t

Needs: selected SSA, after "sink".
Spoils: `Instr.position`. Use counts stay current.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.mir.code import CONSTANT, Instr, StackAddress
from backsaw.mir.dependence import memory_use
from backsaw.mir.function import Function
from backsaw.mir.ops import LOADS, STORES, Op

FARTHEST: Final = 10  # instructions, over which one more register is then held


@final
class Clusters:
    """`sizes` has the accesses that pair, which end in a base and an offset."""

    def __init__(self, sizes: dict[Op, int]) -> None:
        self.sizes = sizes

    def form(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        for block in function.blocks:
            instrs = block.instrs
            for index in range(len(instrs)):
                instrs[index].position = 0  # 1, once it has a partner
                size = self.sizes.get(instrs[index].op, 0) if instrs[index].op.flags & (LOADS | STORES) else 0
                if size and _is_plain(instrs[index]):
                    _join(function, instrs, index, size)


def _is_plain(instr: Instr) -> bool:
    return instr.access is not None and instr.access.is_plain and instr.args[-1].kind == CONSTANT


def _join(function: Function, instrs: list[Instr], index: int, size: int) -> None:
    later = instrs[index]
    loads = later.op.flags & LOADS != 0
    for at in range(index - 1, max(index - FARTHEST, 0) - 1, -1):
        earlier = instrs[at]
        if earlier.op is later.op and not earlier.position and _is_plain(earlier) and _distance(earlier, later) == size:
            earlier.position = later.position = 1
            if loads:
                instrs.insert(at + 1, instrs.pop(index))
            else:
                instrs.insert(index - 1, instrs.pop(at))
            return
        if memory_use(earlier, function.target) & (STORES if loads else LOADS | STORES):
            return


def _distance(first: Instr, second: Instr) -> int:
    """In bytes; 0 if they have different bases."""
    own, theirs = first.args[-2], second.args[-2]
    distance = first.args[-1].number - second.args[-1].number
    if isinstance(own, StackAddress) and isinstance(theirs, StackAddress):
        return abs(distance + own.number - theirs.number) if own.slot is theirs.slot else 0
    return abs(distance) if own is theirs else 0
