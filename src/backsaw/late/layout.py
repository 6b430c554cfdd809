"""Orders the blocks so that few jumps run, and gives branches their labels.

Edges join blocks into chains, those that save the most first. An edge from a plain jump saves that jump. A conditional
branch needs a jump only if neither successor follows it, and then on its rarer path. Loops rotate of themselves.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Label, remove_block
from backsaw.mir.flow import number_blocks
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, STOPS, UNIQUE

TAKEN_COST: Final = 0.03  # of a branch that is taken, beyond one that is not
HOT: Final = 0.4


def lay_out(function: Function) -> None:
    if function.level:
        function.blocks = _order(function.blocks)
        _duplicate_tails(function)
    blocks = function.blocks
    number_blocks(blocks)
    for index, block in enumerate(blocks):
        _finish(function, block, blocks[index + 1] if index + 1 < len(blocks) else None)


def _is_conditional(last: Instr) -> bool:
    return last.op.flags & (BRANCHES | STOPS) == BRANCHES


def _order(blocks: list[Block]) -> list[Block]:
    number_blocks(blocks)
    edges: list[tuple[float, int, int]] = []
    for block in blocks:
        last = block.instrs[-1]
        if last.op is G.JUMP:
            edges.append((-block.frequency * (1 + TAKEN_COST), block.index, block.successors[0].index))
        elif _is_conditional(last):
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


def _duplicate_tails(function: Function) -> None:
    """Replaces a jump by the short block that it goes to, if that then needs no jump of its own."""
    blocks = function.blocks
    for index, block in enumerate(blocks):
        after = blocks[index + 1] if index + 1 < len(blocks) else None
        if block.instrs[-1].op is not G.JUMP or len(block.successors) > 1 or block.successors[0] is after:
            continue
        tail = block.successors[0]
        last = tail.instrs[-1]
        if last.op is G.JUMP or (_is_conditional(last) and after not in tail.successors):
            continue
        limit = 1 if function.prefers_size or block.cold else 4 if block.frequency >= HOT else 2
        if last.op.flags & BRANCHES and not _is_conditional(last) and not function.prefers_size:
            limit = 8  # an interpreter's dispatch
        if len(tail.instrs) > 2 * limit + 2:
            continue
        code = [instr for instr in tail.instrs if instr.op is not G.LABEL]
        if len([instr for instr in code if instr.op is not G.DIRECTIVE]) > limit or not _can_copy(tail):
            continue
        block.instrs[-1:] = [instr.clone() for instr in code]
        block.successors, block.chances = tail.successors.copy(), tail.chances
        remove_block(tail.predecessors, block)
        tail.frequency -= block.frequency
        for successor in block.successors:
            successor.predecessors.append(block)
    function.blocks = [block for block in blocks if block.predecessors or block.pinned or block is blocks[0]]


def _can_copy(tail: Block) -> bool:
    for instr in tail.instrs:
        if instr.op.flags & UNIQUE or instr.rule == "prologue" or (instr.op is G.LABEL and not tail.pinned):
            return False
    table = tail.instrs[-1].detail
    return not (isinstance(table, JumpTable) and table.inline)


def _finish(function: Function, block: Block, after: Block | None) -> None:
    last = block.instrs[-1]
    if last.op is G.JUMP:
        block.instrs.pop()
        onward = block.successors[0]
    elif _is_conditional(last):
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
