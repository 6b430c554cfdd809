"""For optsize: a constant or an address that takes many bytes is made once, above all the places that need it.

"number" then lets the others give way to it.

Needs: dominators. Spoils: nothing.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir.code import CONSTANT, Block, Instr, Symbol
from backsaw.mir.flow import common_dominator, first_free_index
from backsaw.mir.function import Function
from backsaw.tune.numbering import is_movable

LEAST_SAVING: Final = 8  # bytes; holding a register may cost some


def share_constants(function: Function) -> None:
    if not function.prefers_size:
        return
    makers: dict[str, list[Instr]] = {}
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op.usual_size > 4 and len(instr.args) == 1 and not instr.op.generic and instr.is_pure:
                value = instr.args[0]
                if (isinstance(value, Symbol) or value.kind == CONSTANT) and is_movable(instr, function):
                    name = value.name + value.modifier if isinstance(value, Symbol) else ""
                    makers.setdefault(f"{instr.op.number} {value.number} {name}", []).append(instr)
    arrivals: dict[Block, list[Instr]] = {}
    left: set[Block] = set()
    for alike in makers.values():
        first = alike[0]
        if (len(alike) - 1) * first.op.usual_size >= LEAST_SAVING:
            top = home = _block_of(first)
            for instr in alike:
                top = common_dominator(top, _block_of(instr))
            if top is not home:
                first.block = top
                arrivals.setdefault(top, []).append(first)
                left.add(home)
    for block in left:
        block.instrs = [instr for instr in block.instrs if instr.block is block]
    for block, instrs in arrivals.items():
        may_leave_early = any([successor.pinned for successor in block.successors])
        at = first_free_index(block) if may_leave_early else len(block.instrs) - 1
        block.instrs[at:at] = instrs


def _block_of(instr: Instr) -> Block:
    assert instr.block is not None
    return instr.block
