"""After allocation: skips blocks that only jump, and joins those that always follow one another."""

from __future__ import annotations

from backsaw.late.tails import are_twins, jump_allowance, merge_tails, stand_in
from backsaw.mir import generic as G
from backsaw.mir.calls import Call
from backsaw.mir.code import Block, Instr, position_of, remove_block
from backsaw.mir.flow import move_successors, order_blocks
from backsaw.mir.function import Function, JumpTable
from backsaw.mir.ops import BRANCHES, IMPURE


def remove_jumps(function: Function) -> None:
    if len(function.blocks) > 1:
        _skip_and_join(function)


def share_tails(function: Function) -> None:
    if len(function.blocks) > 1 and _merge_twins(function) | merge_tails(function):
        _skip_and_join(function)


def _merge_twins(function: Function) -> bool:
    """Later blocks go first, since merging them may make twins of their predecessors."""
    allowance = jump_allowance(function)
    seen: dict[tuple[object, ...], list[Block]] = {}
    changed = False
    for block in reversed(function.blocks[1:]):
        if len(block.successors) > 2 or block in block.successors:
            continue
        shape: list[object] = [len(block.instrs), block.instrs[0].op]
        others = seen.setdefault(tuple(shape + list(block.successors)), [])
        is_worthwhile = block.frequency <= allowance * len(block.instrs) and not block.pinned
        candidates = others[-8:] if is_worthwhile else []
        twin = next((other for other in candidates if are_twins(function, other, block)), None)
        if twin is None or tuple(twin.successors) != tuple(block.successors):
            others.append(block)
            continue
        for successor in block.successors:
            remove_block(successor.predecessors, block)
        stand_in(twin.instrs, block.instrs)
        block.instrs = [Instr(G.JUMP, [], [], None)]
        block.successors, block.chances = [twin], [1.0]
        twin.predecessors.append(block)
        twin.frequency += block.frequency
        twin.cold = twin.cold and block.cold
        _bypass(block, twin)
        changed = True
    if changed:
        _settle(function)
    return changed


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
    if instrs[-1].op is not G.JUMP or len(block.successors) != 1 or block.successors[0] is block:
        return False
    return len(instrs) == 1 or all(instr.op is G.LABEL or instr.op is G.JUMP for instr in instrs)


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
        table = block.instrs[-1].detail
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
