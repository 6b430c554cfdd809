"""A function's control flow."""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.code import Block, Label
from backsaw.mir.directives import data_in
from backsaw.mir.ops import BRANCHES, STOPS


def graph_of(blocks: list[Block], is_laid_out: bool) -> list[tuple[float, list[int]]]:
    """Each block's frequency and successors, but for those that hold data."""
    blocks = [block for block in blocks if not is_data(block)]
    index = {block: number for number, block in enumerate(blocks)}
    graph = []
    for number, block in enumerate(blocks):
        successors = _exits(block, blocks[number + 1 : number + 2]) if is_laid_out else block.successors
        graph.append((round(block.frequency, 2), sorted({index[other] for other in successors if other in index})))
    return graph


def _exits(block: Block, following: list[Block]) -> list[Block]:
    """Once blocks are laid out, their code says where they go, but for unwinding and computed jumps."""
    labels = [arg.block for instr in block.instrs for arg in instr.args if isinstance(arg, Label)]
    code = [instr for instr in block.instrs if not instr.op.generic or instr.op is G.UNREACHABLE]
    flags = code[-1].op.flags if code else 0
    if len(block.successors) > 2 or (flags & STOPS and flags & BRANCHES and not labels):
        return labels + block.successors
    return labels + [other for other in block.successors if other.pinned] + ([] if flags & STOPS else following)


def is_data(block: Block) -> bool:
    return bool(block.instrs) and bool(data_in(block.instrs[0]))
