"""Expands copies and pseudo-instructions, now that registers and the order of blocks are known."""

from __future__ import annotations

from backsaw.mir.code import Block
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function


def expand_pseudos(function: Function) -> None:
    blocks: list[Block] = []
    e = Emitter(function, function.blocks[0])
    e.blocks = blocks
    e.expands = True
    for block in function.blocks:
        instrs, block.instrs = block.instrs, []
        blocks.append(block)
        e.block = block
        for instr in instrs:
            e.append(instr)
    function.blocks = blocks
