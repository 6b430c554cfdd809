"""Threads branches: a predecessor that decides a small block's branch gets its own copy, which then folds.

    a && b      br a, more, join;  more: br join;  join: c = phi(0, b); br c, yes, no
    becomes     br a, more, no;    more: br b, yes, no

At -O3 the branches before the predecessor may decide too.

Needs: dominators and loops, and no replacements pending.
Spoils: use counts. It leaves replacements pending, and the branches to `simplify`.
"""

from __future__ import annotations

from typing import Final

from backsaw.ir.types import INTEGER
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES
from backsaw.optimize.naive.blocks import is_loop_header, is_ordinary_edge
from backsaw.optimize.naive.copier import Copier, may_copy, size_of
from backsaw.optimize.naive.guards import UNKNOWN, Guard, find_guards, guard_on_edge, outcome, truth_of

LARGEST: Final = 6  # instructions to copy
MOST_INSTRUCTIONS: Final = 24  # with those that cost nothing
MOST_PREDECESSORS: Final = 64


def thread_branches(function: Function) -> bool:
    """Tells whether there were any."""
    guards = find_guards(function.blocks) if function.level == 3 else []
    copier = Copier(function, "thread")
    largest = 1 if function.prefers_size else LARGEST
    chosen: list[tuple[Block, Block]] = []
    for block in function.blocks:
        if not 1 < len(block.predecessors) <= MOST_PREDECESSORS or block.instrs[-1].op is not G.BRANCH:
            continue
        if is_loop_header(block) or len(block.instrs) > MOST_INSTRUCTIONS:
            continue
        sources: list[Block] = []
        for index, source in enumerate(block.predecessors):
            guard = guard_on_edge(source, block, guards[source.index]) if guards else None
            if is_ordinary_edge(source) and _decides(block, index, guard):
                sources.append(source)
        if sources and size_of(block) <= largest and may_copy(block):
            chosen += [(source, block) for source in sources]
    for source, block in reversed(chosen):
        copier.copy(source, [block])
    return copier.finish()


def _decides(block: Block, index: int, guard: Guard | None) -> bool:
    condition = block.instrs[-1].args[0]
    test = condition.definition
    if test is None or test.block is not block:
        return truth_of(guard, condition) != UNKNOWN
    if test.op.flags & COMPARES and test.args[0].type.kind == INTEGER:
        x, y = _incoming(test.args[0], block, index), _incoming(test.args[1], block, index)
        if x is None or y is None:
            return _is_known_bit(test.args[0], block, index) and test.args[1].kind == CONSTANT
        return outcome(guard, test.op, x, y) != UNKNOWN or (y.kind == CONSTANT and _is_tested_bit(x, block, index))
    return _is_known_bit(condition, block, index)


def _incoming(value: Value, block: Block, index: int) -> Value | None:
    """None if the block computes it."""
    made = value.definition
    if made is None or made.block is not block:
        return value
    arg = made.args[index] if made.op is G.PHI else None
    return None if arg is None or (arg.definition is not None and arg.definition.block is block) else arg


def _is_known_bit(value: Value, block: Block, index: int) -> bool:
    """Whether it only converts a phi that gets a constant, or a boolean to branch on directly."""
    made = value.definition
    while made is not None and made.block is block and made.op is not G.PHI:
        is_conversion = made.op is G.ZEXT or made.op is G.SEXT or made.op is G.TRUNC
        if not is_conversion and not ((made.op is G.AND or made.op is G.XOR) and made.args[1].kind == CONSTANT):
            return False
        made = made.args[0].definition
    if made is None or made.block is not block:
        return False
    return made.args[index].kind == CONSTANT or _is_tested_bit(made.args[index], block, index)


def _is_tested_bit(value: Value, block: Block, index: int) -> bool:
    made, source = value.definition, block.predecessors[index]
    while made is not None and (made.op is G.ZEXT or made.op is G.TRUNC):
        made = made.args[0].definition
    return made is not None and made.op.flags & COMPARES != 0 and made.block is source and len(source.successors) == 1
