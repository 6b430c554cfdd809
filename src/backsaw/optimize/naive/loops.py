"""Reshapes loops: moves the test to the end, unrolls those with a few known rounds, and hoists what does not change.

Needs: loops with preheaders, dominators, and no replacements pending.
Spoils: rotation and unrolling spoil use counts, and leave replacements pending and branches to `simplify`.
"""

from __future__ import annotations

from typing import Final

from backsaw.mir import flow
from backsaw.mir import generic as G
from backsaw.mir.code import Block, Instr, Loop, position_of
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, EFFECTS, IMPURE, TRAPS
from backsaw.optimize.naive.aliases import Region, Writes, find_writes
from backsaw.optimize.naive.constants import constant_variable
from backsaw.optimize.naive.copier import Copier, may_copy, size_of
from backsaw.optimize.naive.counters import end_test_of, is_invariant

LARGEST_HEADER: Final = 20  # instructions
LARGEST_UNROLLED: Final = 240
MOST_ROUNDS: Final = 16


def _leaves(loop: Loop, block: Block) -> bool:
    return not all([loop.contains(successor) for successor in block.successors])


def rotate_loops(function: Function, loops: list[Loop]) -> bool:
    """`while (c) body` becomes `if (c) do body while (c)`. Tells whether any did."""
    chosen: list[tuple[Block, Block, Block]] = []
    for loop in loops:
        header, preheader = loop.header, flow.preheader_of(loop)
        if preheader is None or len(header.successors) != 2 or not _leaves(loop, header):
            continue
        if any([source is not preheader and _leaves(loop, source) for source in header.predecessors]):
            continue
        if size_of(header) <= (2 if function.prefers_size else LARGEST_HEADER) and may_copy(header):
            chosen.append((preheader, header, header.successors[0 if loop.contains(header.successors[0]) else 1]))
    copier = Copier(function, "rotate")
    for preheader, header, body in chosen:
        if len(body.predecessors) > 1:  # or two loops would share a header
            flow.split_edge(function, header, body).chances = []
        copier.copy(preheader, [header])
    return copier.finish()


def unroll_loops(function: Function, loops: list[Loop]) -> bool:
    """Peels every round off an innermost loop, and tells whether it did so to any."""
    outer = {loop.parent for loop in loops}
    chosen: list[tuple[Loop, Block, int, int]] = []
    for loop in loops:
        test = None if loop in outer else end_test_of(loop)
        rounds = 0 if test is None else test.rounds(function, MOST_ROUNDS)
        if test is None or not rounds or not all([may_copy(block) for block in loop.blocks]):
            continue
        if rounds * (sum([size_of(block) for block in loop.blocks]) - 2) <= LARGEST_UNROLLED and _is_acyclic(loop):
            chosen.append((loop, test.preheader, position_of(loop.blocks, test.latch), rounds))
    copier = Copier(function, "unroll")
    for loop, source, latch, rounds in chosen:
        for _ in range(rounds):
            source = copier.copy(source, loop.blocks)[latch]
    return copier.finish()


def _is_acyclic(loop: Loop) -> bool:
    """Apart from the way back to its header."""
    return all([source.index < block.index for block in loop.blocks[1:] for source in block.predecessors])


def end_idle_loops(function: Function, loops: list[Loop]) -> bool:
    """A loop that only counts by one to its end leaves in its first round. Needs use counts. Tells whether any did."""
    changed = False
    for loop in loops:
        block = loop.header
        test = end_test_of(loop) if len(loop.blocks) == 1 and len(block.instrs) == 4 else None
        if test is None or test.op is not G.NE or abs(test.counter.amount.number) != 1 or not test.is_after:
            continue
        branch = block.instrs[-1]
        if test.counter.phi.result.uses == 1 and test.counter.step.result.uses == 2 and branch.args[0].uses == 1:
            branch.args[0] = function.constant(function.word, int(block.successors[0] is not block))
            if function.bindings is not None:
                for instr in block.instrs:
                    function.bindings.lose(instr)
            changed = True
    return changed


def hoist_loads(function: Function, loops: list[Loop]) -> None:
    """A load leaves a loop that cannot change it, if it cannot fault or is sure to run. Its address goes first."""
    writes = find_writes(function.blocks, loops)
    preheaders = {loop: flow.preheader_of(loop) for loop in loops}
    for loop in loops:
        preheader = preheaders[loop]
        if preheader is None:
            continue
        leaving = preheader.instrs.pop()
        is_sure = True  # to run, if the loop is entered
        reach = loop.header.index  # the farthest that a jump so far goes
        for block in loop.blocks:
            if block.loop is loop:
                is_sure = _hoist_from(function, block, loop, preheader, writes[loop], is_sure, reach > block.index)
            for successor in block.successors:
                is_sure = is_sure and loop.contains(successor) and successor.index > block.index
                reach = max(reach, successor.index)
        preheader.instrs.append(leaving)


def _hoist_from(
    function: Function, block: Block, loop: Loop, preheader: Block, writes: Writes, is_sure: bool, is_skipped: bool
) -> bool:
    """Tells whether what follows is still sure to be reached."""
    kept: list[Instr] = []
    is_usual = block.dominates(loop.blocks[-1])
    for instr in block.instrs:
        flags = instr.op.flags
        if flags & (CALLS | EFFECTS) or (instr.access is not None and instr.access.volatile):
            is_sure = False
        runs = is_sure and not is_skipped
        if _is_hoistable(instr, loop) and (runs or is_usual) and _is_safe(function, instr, writes, runs):
            instr.block = preheader
            preheader.instrs.append(instr)
            if function.bindings is not None:
                function.bindings.displace(instr)
        else:
            kept.append(instr)
    block.instrs = kept
    return is_sure


def _is_hoistable(instr: Instr, loop: Loop) -> bool:
    op = instr.op
    if not op.generic or not instr.args or op is G.PHI or op is G.COPY or op is G.FREEZE or op.inverse is not None:
        return False
    if op.flags & IMPURE and not (op is G.LOAD and instr.memory.is_plain):
        return False
    for arg in instr.args:
        if not is_invariant(arg, loop):
            return False
    return not instr.follows_stack_pointer


def _is_safe(function: Function, instr: Instr, writes: Writes, runs: bool) -> bool:
    if instr.op is not G.LOAD:
        return runs or not instr.op.flags & TRAPS
    region = Region(instr.args[0], instr.memory.size)
    if writes.may_change(region) and constant_variable(region.object) is None:
        return False
    return runs or region.can_always_be_read(function, instr.memory.align)
