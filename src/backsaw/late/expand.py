"""Expands copies and pseudo-instructions, now that registers and the order of blocks are known.

Bundles come apart here, so from now on flags may be live between instructions.

Needs: laid-out blocks.
Spoils: the edges of blocks, since an expansion may add blocks of its own.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function


def expand_pseudos(function: Function) -> None:
    blocks: list[Block] = []
    e = Emitter(function, function.blocks[0])
    e.blocks = blocks
    e.expands = True
    for block in function.blocks:
        blocks.append(block)
        instrs = block.instrs
        if _has_pseudos(instrs):
            block.instrs = []
            e.block = block
            for instr in instrs:
                first, start = len(blocks) - 1, len(e.block.instrs)
                e.append(instr)
                if function.locations is not None and _is_pseudo(instr):
                    function.locations.expanded(instr, blocks[first:], start)
    function.blocks = blocks


def _is_pseudo(instr: Instr) -> bool:
    return instr.op.expand is not None or instr.op is G.COPY


def _has_pseudos(instrs: list[Instr]) -> bool:
    for instr in instrs:  # noqa: SIM110
        if _is_pseudo(instr):
            return True
    return False
