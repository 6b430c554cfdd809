"""Orders the blocks so that few jumps run, and gives branches their labels.

Edges join blocks into chains, those that save the most first. An edge from a plain jump saves that jump. A conditional
branch needs a jump only if neither successor follows it, and then on its rarer path. Loops rotate of themselves.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Label
from backsaw.mir.flow import number_blocks
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, STOPS

TAKEN_COST: Final = 0.03  # of a branch that is taken, beyond one that is not


def order_for_speed(function: Function) -> None:
    function.blocks = _order(function.blocks)


def lay_out(function: Function) -> None:
    blocks = function.blocks
    number_blocks(blocks)
    for index, block in enumerate(blocks):
        _finish(function, block, blocks[index + 1] if index + 1 < len(blocks) else None)


def is_conditional(last: Instr) -> bool:
    return last.op.flags & (BRANCHES | STOPS) == BRANCHES


def _order(blocks: list[Block]) -> list[Block]:
    number_blocks(blocks)
    edges: list[tuple[float, int, int]] = []
    for block in blocks:
        last = block.instrs[-1]
        if last.op is G.JUMP:
            edges.append((-block.frequency * (1 + TAKEN_COST), block.index, block.successors[0].index))
        elif is_conditional(last):
            rarer = min(block.chances[0], block.chances[1]) * 0.9
            for index in range(0 if last.op.inverse is not None else 1, 2):
                successor = block.successors[index]
                saved = rarer + TAKEN_COST * block.chances[index] if successor.index > block.index else rarer / 2
                edges.append((-block.frequency * saved, block.index, successor.index))
    edges.sort()
    following = [-1] * len(blocks)
    is_head = [True] * len(blocks)
    other_end = list(range(len(blocks)))  # for the two ends of each chain
    for _, source, destination in edges:
        if following[source] < 0 and is_head[destination] and other_end[source] != destination:
            following[source] = destination
            is_head[destination] = False
            head, tail = other_end[source], other_end[destination]
            other_end[head], other_end[tail] = tail, head
    warm: list[Block] = []
    cold: list[Block] = []
    for block in blocks:
        index = block.index if is_head[block.index] else -1
        chain = cold if block.cold and blocks[other_end[block.index]].cold and block.index else warm
        while index >= 0:
            chain.append(blocks[index])
            index = following[index]
    return warm + cold


def _finish(function: Function, block: Block, after: Block | None) -> None:
    last = block.instrs[-1]
    if last.op is G.JUMP:
        block.instrs.pop()
        onward = block.successors[0]
    elif is_conditional(last):
        taken, onward = block.successors
        prefers_other = taken is after or (onward is not after and block.chances[1] > block.chances[0])
        if prefers_other and last.op.inverse is not None:
            last.op = last.op.inverse
            taken, onward = onward, taken
        last.args.insert(len(last.op.args) - 1, Label(taken))
    else:
        table = last.detail
        if isinstance(table, JumpTable) and not table.targets:
            table.targets = [block.successors[entry] for entry in table.entries]
            if table not in function.jump_tables:
                function.jump_tables.append(table)
        return
    if onward is not after:
        block.instrs.append(Instr(function.target.assembly.jump, [], [Label(onward)], last.origin))
