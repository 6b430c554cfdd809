"""A plug-in that counts how often each selected block runs."""

import os
import zlib

from backsaw.machine.target import Target
from backsaw.meanings.marks import counter
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr
from backsaw.mir.function import Function


def name_of(function: Function, block: Block) -> str:
    return f"{zlib.crc32(os.fsencode(function.unit.module.file)):x}{block.name}"


def count_blocks(function: Function) -> None:
    """A counter goes after the phis, and after what takes the registers that the block receives."""
    for block in function.blocks:
        at = next(index for index, instr in enumerate(block.instrs) if instr.op not in (G.PHI, G.COPY, G.LABEL))
        made = Instr(counter(name_of(function, block)), [], [], block.instrs[at].origin)
        made.block = block
        block.instrs.insert(at, made)


def extend(target: Target) -> None:
    target.add_pass("sink", count_blocks, "count-blocks")
