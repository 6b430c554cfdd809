"""Skips blocks that only jump, joins those that always follow one another, and merges those that are wholly alike.

Needs: physical registers, before layout; frequencies. Spoils: dominators, loops, live units, `Block.mark`. Leaves the
blocks in reverse postorder.
"""

from __future__ import annotations

from typing import Final

from backsaw.late.alike import mix, stand_in
from backsaw.late.tails import common_ending, have_same_successors, jump_allowance, merge_tails
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr, position_of, remove_block
from backsaw.mir.flow import move_successors, number_blocks, order_blocks
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, IMPURE

TWINS_TO_TRY: Final = 8


def remove_jumps(function: Function) -> None:
    if len(function.blocks) > 1:
        _skip_and_join(function)


def share_tails(function: Function) -> None:
    if len(function.blocks) > 2 and _merge_twins(function) | merge_tails(function):
        _skip_and_join(function)


def _merge_twins(function: Function) -> bool:
    """Later blocks go first, since merging them may make twins of their predecessors."""
    allowance, blocks = jump_allowance(function), function.blocks
    latest: dict[int, Block] = {}  # of each shape; a block's `mark` is the index of the one before it
    changed = False
    number_blocks(blocks)
    for index in range(len(blocks) - 1, 0, -1):
        block = blocks[index]
        if len(block.successors) > 2 or position_of(block.successors, block) >= 0:
            continue
        shape = mix(len(block.instrs), hash(block.instrs[0].op))
        for successor in block.successors:
            shape = mix(shape, successor.index + 1)
        similar, twin = latest.get(shape), None
        if similar is not None and block.frequency <= allowance * len(block.instrs) and not block.pinned:
            twin = _twin(function, block, similar)
        if twin is None:
            block.mark = -1 if similar is None else similar.index
            latest[shape] = block
            continue
        for successor in block.successors:
            remove_block(successor.predecessors, block)
        stand_in(function, twin.instrs, block.instrs)
        if function.locations is not None:
            function.locations.merged(twin, block)
        block.instrs = [Instr(G.JUMP, [], [], block.instrs[-1].origin)]
        block.successors, block.chances = [twin], [1.0]
        twin.predecessors.append(block)
        twin.frequency += block.frequency
        twin.cold = twin.cold and block.cold
        _bypass(block, twin)
        changed = True
    if changed:
        _settle(function)
    return changed


def _twin(function: Function, block: Block, similar: Block) -> Block | None:
    twin, length = None, len(block.instrs)
    for _ in range(TWINS_TO_TRY):
        is_same_shape = len(similar.instrs) == length and have_same_successors(similar, block)
        if is_same_shape and common_ending(function, similar, block, length) == length:
            twin = similar
        if similar.mark < 0:
            break
        similar = function.blocks[similar.mark]
    return twin


def _skip_and_join(function: Function) -> None:
    for block in reversed(function.blocks):
        if _only_jumps(block) and block is not function.blocks[0]:
            _bypass(block, block.successors[0])
    _settle(function)
    for block in function.blocks:
        while block.instrs and block.instrs[-1].op is G.JUMP and len(block.successors) == 1:
            following = block.successors[0]
            if len(following.predecessors) > 1 or following.pinned or following is block:
                break
            block.instrs.pop()
            block.instrs.extend(following.instrs)
            following.instrs = []
            move_successors(following, block)
    function.blocks = [block for block in function.blocks if block.instrs]


def _only_jumps(block: Block) -> bool:
    instrs = block.instrs
    if len(block.successors) != 1 or instrs[-1].op is not G.JUMP or block.successors[0] is block:
        return False
    for index in range(len(instrs) - 1):  # noqa: SIM110
        if instrs[index].op is not G.LABEL:
            return False
    return True


def _bypass(block: Block, to: Block) -> None:
    if block.pinned or len(block.instrs) > 1:
        if len(block.predecessors) != 1 or not _move_entrance(block, to):
            return
        to.pinned = True
    sources, block.predecessors = block.predecessors, []
    for source in sources:
        last = source.instrs[-1]
        if isinstance(last.detail, JumpTable) or position_of(source.successors, to) < 0:
            source.successors[position_of(source.successors, block)] = to
            to.predecessors.append(source)
        elif last.op.flags & IMPURE == BRANCHES and not last.defs:
            source.instrs[-1] = Instr(G.JUMP, [], [], last.origin)
            source.successors, source.chances = [to], [1.0]
        else:
            block.predecessors.append(source)


def _move_entrance(block: Block, to: Block) -> bool:
    """Lets a label or a landing pad stand at `to` instead."""
    source = block.predecessors[0]
    if to in source.successors:
        return False
    if len(block.instrs) > 1:
        to.instrs[0:0] = block.instrs[:-1]
        del block.instrs[:-1]
        return True
    for instr in reversed(source.instrs):
        call = instr.detail
        if isinstance(call, Call) and call.landing is not None and call.landing.block is block:
            call.landing.block = to
            return True
    return False


def _settle(function: Function) -> None:
    """Drops the blocks that were bypassed, and the repeated successors that this left to jump tables."""
    for block in function.blocks:
        table = block.instrs[-1].detail if len(block.successors) > 1 else None
        if not isinstance(table, JumpTable):
            continue
        chances: dict[Block, float] = {}
        for index, successor in enumerate(block.successors):
            chances[successor] = chances.get(successor, 0.0) + block.chances[index]
        if len(chances) < len(block.successors):
            numbers = {successor: number for number, successor in enumerate(chances)}
            table.entries = [numbers[block.successors[entry]] for entry in table.entries]
            block.successors, block.chances = list(chances), list(chances.values())
            for successor in block.successors:
                successor.predecessors = list(dict.fromkeys(successor.predecessors))
    order_blocks(function)
