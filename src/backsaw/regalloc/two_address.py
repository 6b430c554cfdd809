"""Two-address code: an instruction that overwrites a source gets its own copy of it. Most copies coalesce again.

Needs: SSA form. Spoils: use counts.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr
from backsaw.mir.function import Function


def copy_tied_sources(function: Function) -> None:
    """A value that two sources need in different registers is copied too."""
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op.has_ties or instr.op.has_disjoint_sources:
                _copy_in(function, block)
                break


def _copy_in(function: Function, block: Block) -> None:
    instrs: list[Instr] = []
    for instr in block.instrs:
        op = instr.op
        if op.has_ties or op.has_disjoint_sources:
            for index, field in enumerate(op.args):
                if field.tied >= 0 or (op.has_disjoint_sources and _is_needed_elsewhere(instr, index)):
                    own = function.new_value((instr.defs[field.tied] if field.tied >= 0 else instr.args[index]).type)
                    own.definition = copy = Instr(G.COPY, [own], [instr.args[index]], instr.origin)
                    copy.block = block
                    instrs.append(copy)
                    instr.args[index] = own
        instrs.append(instr)
    block.instrs = instrs


def _is_needed_elsewhere(instr: Instr, index: int) -> bool:
    value, fields = instr.args[index], instr.op.args
    for other in range(index):
        if instr.args[other] is value and not fields[other].registers & fields[index].registers:
            return value.kind == VIRTUAL
    return False
