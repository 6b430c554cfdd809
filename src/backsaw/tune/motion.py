"""Moves instructions to blocks that run less often: up out of loops, and down to their users."""

from __future__ import annotations

from typing import Final

from backsaw.mir import generic as G
from backsaw.mir.code import PHYSICAL, VIRTUAL, Block, Instr, Loop, Value
from backsaw.mir.dependence import changes_memory
from backsaw.mir.flow import preheader_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CHEAP, TRAPS
from backsaw.mir.uses import resolve_args
from backsaw.tune.numbering import is_movable

WORTHWHILE: Final = 0.9  # the new block runs at most this often, for each run of the old


def hoist(function: Function) -> None:
    if all([block.loop is None for block in function.blocks]):
        return
    preheaders: dict[Loop, Block | None] = {}
    copied = _only_copied(function)
    for block in function.blocks:
        if block.loop is None:
            continue
        kept: list[Instr] = []
        for instr in block.instrs:
            best = block
            is_candidate = instr.is_pure and not instr.op.flags & TRAPS and is_movable(instr, function)
            if is_candidate and instr.op is not G.COPY and not (instr.op.flags & CHEAP and instr.result in copied):
                loop: Loop | None = block.loop
                while loop is not None and _is_invariant(instr, loop):
                    if loop not in preheaders:
                        preheaders[loop] = preheader_of(loop)
                    preheader = preheaders[loop]
                    if preheader is not None and preheader.frequency < best.frequency * WORTHWHILE:
                        best = preheader
                    loop = loop.parent
            if best is block:
                kept.append(instr)
            else:
                instr.block = best
                best.instrs.insert(len(best.instrs) - 1, instr)
        block.instrs = kept


def _only_copied(function: Function) -> set[Value]:
    """Values whose one use in a loop would need a move if they were made elsewhere."""
    copied: set[Value] = set()
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is G.PHI or instr.op is G.COPY:
                copied.update([arg for arg in instr.args if arg.uses == 1])
            elif instr.op.has_ties:
                copied.update([instr.args[index] for index, field in enumerate(instr.op.args) if field.tied >= 0])
    return copied


def _is_invariant(instr: Instr, loop: Loop) -> bool:
    for arg in instr.args:
        definition = arg.definition
        if definition is not None and definition.block is not None and loop.contains(definition.block):
            return False
    return True


def sink(function: Function) -> None:
    needed_in: list[Block | None] = [None] * len(function.values)  # the nearest block above all users
    arrivals: dict[Block, list[Instr]] = {}
    for block in function.blocks:
        for instr in block.instrs:
            if instr.op is not G.PHI:
                break
            resolve_args(instr)
            for index, arg in enumerate(instr.args):
                _note_use(needed_in, arg, block.predecessors[index])
    for block in reversed(function.blocks):
        kept: list[Instr] = []
        memory_changes = False
        for instr in reversed(block.instrs):
            place = block
            if len(instr.defs) == 1 and instr.result.kind == VIRTUAL and instr.is_removable:
                user = needed_in[instr.result.number]
                if user is not None and user is not block and is_movable(instr, function):
                    place = _cheapest(block, user) if instr.is_pure else _next_branch(block, user, memory_changes)
            memory_changes = memory_changes or changes_memory(instr, function.target)
            if place is block:
                kept.append(instr)
            else:
                instr.block = place
                arrivals.setdefault(place, []).append(instr)
            if instr.op is not G.PHI:
                for arg in instr.args:
                    _note_use(needed_in, arg, place)
        kept.reverse()
        block.instrs = kept
    for block, instrs in arrivals.items():
        at = 0
        while _stays_first(block.instrs[at]):
            at += 1
        instrs.reverse()
        block.instrs[at:at] = instrs


def _stays_first(instr: Instr) -> bool:
    if instr.op is G.COPY:
        return instr.args[0].kind == PHYSICAL and instr.result.kind == VIRTUAL
    return instr.op is G.PHI or instr.op is G.LABEL


def _note_use(needed_in: list[Block | None], value: Value, block: Block) -> None:
    if value.kind == VIRTUAL:
        above = needed_in[value.number] or block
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


def _next_branch(block: Block, user: Block, memory_changes: bool) -> Block:
    """A load can only move to the start of a successor that nothing else enters."""
    if not memory_changes and len(block.successors) > 1:
        for successor in block.successors:
            if len(successor.predecessors) == 1 and successor.dominates(user):
                return successor
    return block
