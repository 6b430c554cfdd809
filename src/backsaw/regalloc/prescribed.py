"""Gives each operand whose field prescribes a register that register, by a copy just before or after its instruction.

    q, r = div a, b         becomes         rax = copy a; rax, rdx = div rax, b; q = copy rax; r = copy rdx

Until now such an instruction could be moved and shared like any other, and no value is bound to the register for long.

Needs: selected instructions, which nothing moves any more. Spoils: use counts.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Value
from backsaw.mir.function import Function


def prescribe_registers(function: Function) -> None:
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op.prescribes:
                _prescribe_in(block)
                break


def _prescribe_in(block: Block) -> None:
    instrs, block.instrs = block.instrs, []
    for instr in instrs:
        if not instr.op.prescribes:
            block.instrs.append(instr)
            continue
        for index, field in enumerate(instr.op.args):
            if field.only is not None and instr.args[index] is not field.only:
                _copy(block, field.only, instr.args[index], instr)
                instr.args[index] = field.only
        block.instrs.append(instr)
        for index, field in enumerate(instr.op.defs):
            result = instr.defs[index]
            if field.only is not None and result.kind == VIRTUAL:
                result.definition = _copy(block, result, field.only, instr)
                instr.defs[index] = field.only


def _copy(block: Block, to: Value, source: Value, beside: Instr) -> Instr:
    copy = Instr(G.COPY, [to], [source], beside.origin)
    copy.block, copy.rule = block, beside.rule
    block.instrs.append(copy)
    return copy
