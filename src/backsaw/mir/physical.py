"""Which register units are live, once every operand is a physical register."""

from __future__ import annotations

from backsaw.mir.code import Block, Instr, Register
from backsaw.mir.function import Function


def units_read(instr: Instr) -> int:
    mask = 0
    for arg in instr.args:
        if isinstance(arg, Register):
            mask |= arg.mask
    return mask


def units_written(instr: Instr) -> int:
    mask = 0 if instr.clobbers is None else instr.clobbers.mask
    for result in instr.defs:
        if isinstance(result, Register):
            mask |= result.mask
    return mask


def live_out(block: Block) -> int:
    mask = 0
    for successor in block.successors:
        mask |= successor.live_in
    return mask


def find_live_units(function: Function) -> None:
    """Sets each `Block.live_in`, before layout. Registers that must merely be preserved for the caller do not count."""
    blocks = function.blocks
    kept: list[int] = []
    for block in blocks:
        read = written = 0
        for instr in block.instrs:
            read |= units_read(instr) & ~written
            written |= units_written(instr)
        block.live_in = read
        kept.append(~written)
    changed = True
    while changed:
        changed = False
        for index in range(len(blocks) - 1, -1, -1):
            block = blocks[index]
            live = block.live_in | (live_out(block) & kept[index])
            if live != block.live_in:
                block.live_in = live
                changed = True
