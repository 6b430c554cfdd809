"""Moves instructions to blocks that run less often: up out of loops, and down to their users.

Needs: use counts, dominators, loops with preheaders, and frequencies.
Spoils: nothing.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import VIRTUAL, Block, Instr, Loop, Value
from backsaw.mir.dependence import changes_memory
from backsaw.mir.flow import first_free_index, preheader_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CHEAP, TRAPS
from backsaw.tune.numbering import is_movable

WORTHWHILE: Final = 0.9  # the new block runs at most this often, for each run of the old


def hoist(function: Function) -> None:
    preheaders: dict[Loop, Block | None] = {}
    copied: list[bool] = []
    for block in function.blocks:
        loop = block.loop
        if loop is None:
            continue
        has_moved = False
        for instr in block.instrs:
            op = instr.op
            if op is G.COPY or op.flags & TRAPS or not _is_invariant(instr, loop):
                continue
            if not is_movable(instr, function) or not instr.is_pure:
                continue
            if function.prefers_size and not any([arg.kind == VIRTUAL for arg in instr.args]):
                continue  # it would only hold a register for longer
            if op.flags & CHEAP:
                copied = copied or _only_copied(function)
                if copied[instr.result.number]:
                    continue
            best = _rarest_preheader(instr, block, preheaders)
            if best is not block:
                has_moved = True
                instr.block = best
                best.instrs.insert(len(best.instrs) - 1, instr)
        if has_moved:
            block.instrs = [instr for instr in block.instrs if instr.block is block]


def _rarest_preheader(instr: Instr, block: Block, preheaders: dict[Loop, Block | None]) -> Block:
    best, loop = block, block.loop
    while loop is not None and _is_invariant(instr, loop):
        if loop not in preheaders:
            preheaders[loop] = preheader_of(loop)
        preheader = preheaders[loop]
        if preheader is not None and preheader.frequency < best.frequency * WORTHWHILE:
            best = preheader
        loop = loop.parent
    return best


def _only_copied(function: Function) -> list[bool]:
    """By number: the values whose one use in a loop would need a move if they were made elsewhere."""
    copied = [False] * len(function.values)
    for block in function.blocks:
        for instr in block.instrs:
            op = instr.op
            if op is G.PHI or op is G.COPY:
                for arg in instr.args:
                    if arg.kind == VIRTUAL and arg.uses == 1:
                        copied[arg.number] = True
            elif op.has_ties:
                for index, field in enumerate(op.args):
                    if field.tied >= 0 and instr.args[index].kind == VIRTUAL:
                        copied[instr.args[index].number] = True
    return copied


def _is_invariant(instr: Instr, loop: Loop) -> bool:
    for arg in instr.args:
        definition = arg.definition
        if definition is not None and definition.block is not None and loop.contains(definition.block):
            return False
    return True


def sink(function: Function) -> None:
    if len(function.blocks) == 1:
        return
    needed_in: list[Block | None] = [None] * len(function.values)  # the nearest block above all users
    arrivals: dict[Block, list[Instr]] = {}
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is not G.PHI:
                break
            for index, arg in enumerate(instr.args):
                _note_use(needed_in, arg, block.predecessors[index])
    for block in reversed(function.blocks):
        has_moved = False
        keeps_loads = len(block.successors) < 2
        for instr in reversed(block.instrs):
            if instr.op is G.PHI:
                break
            place = block
            if len(instr.defs) == 1 and instr.result.kind == VIRTUAL:
                user = needed_in[instr.result.number]
                if user is not None and user is not block and instr.is_removable and is_movable(instr, function):
                    place = _cheapest(block, user) if instr.is_pure else block if keeps_loads else _side(block, user)
            keeps_loads = keeps_loads or changes_memory(instr, function.target)
            if place is not block:
                has_moved = True
                instr.block = place
                arrivals.setdefault(place, []).append(instr)
            for arg in instr.args:
                _note_use(needed_in, arg, place)
        if has_moved:
            block.instrs = [instr for instr in block.instrs if instr.block is block]
    for block, instrs in arrivals.items():
        at = first_free_index(block)
        instrs.reverse()
        block.instrs[at:at] = instrs


def _note_use(needed_in: list[Block | None], value: Value, block: Block) -> None:
    if value.kind == VIRTUAL:
        known = needed_in[value.number]
        if known is block:
            return
        above = known or block
        while not above.dominates(block):
            assert above.dominator is not None
            above = above.dominator
        needed_in[value.number] = above


def _cheapest(block: Block, user: Block) -> Block:
    """Of the blocks on the way down to `user`."""
    best = block
    candidate: Block | None = user
    for _ in range(16):
        if candidate is None or candidate is block:
            break
        enters_loop = candidate.loop is not None and not candidate.loop.contains(block)
        if not enters_loop and candidate.frequency < best.frequency * (WORTHWHILE if best is block else 1.0):
            best = candidate
        candidate = candidate.dominator
    return best


def _side(block: Block, user: Block) -> Block:
    """A load can only move to the start of a successor that nothing else enters."""
    for successor in block.successors:
        if len(successor.predecessors) == 1 and successor.dominates(user):
            return successor
    return block
