"""What the branches on the way to a block say about a comparison there."""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import INTEGER
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Block, Value
from backsaw.mir.fold import evaluate
from backsaw.mir.ops import COMPARES, Op

MOST_GUARDS: Final = 10  # that one question looks at
UNKNOWN: Final = -1

_LESS: Final = 1
_EQUAL: Final = 2
_GREATER: Final = 4


@final
class Guard:
    """`condition` is `truth`, and what `outer` says holds too."""

    def __init__(self, condition: Value, truth: int, outer: Guard | None) -> None:
        self.condition = condition
        self.truth = truth
        self.outer = outer


def guard_of(block: Block, guards: list[Guard | None]) -> Guard | None:
    """`guards` has those of the blocks before, by index."""
    if len(block.predecessors) == 1 and block.predecessors[0].index < block.index:
        return guard_on_edge(block.predecessors[0], block, guards[block.predecessors[0].index])
    return None if block.dominator is None else guards[block.dominator.index]


def guard_on_edge(source: Block, destination: Block, outer: Guard | None) -> Guard | None:
    last = source.instrs[-1]
    return Guard(last.args[0], int(source.successors[0] is destination), outer) if last.op is G.BRANCH else outer


def find_guards(blocks: list[Block]) -> list[Guard | None]:
    guards: list[Guard | None] = []
    for block in blocks:
        guards.append(guard_of(block, guards))
    return guards


def truth_of(guard: Guard | None, condition: Value) -> int:
    """0, 1 or UNKNOWN."""
    if condition.kind == CONSTANT:
        return condition.number & 1
    test = condition.definition
    if test is not None and test.op.flags & COMPARES and test.args[0].type.kind == INTEGER:
        return outcome(guard, test.op, test.args[0], test.args[1])
    for _ in range(MOST_GUARDS):
        if guard is None:
            break
        if guard.condition is condition:
            return guard.truth
        guard = guard.outer
    return UNKNOWN


def outcome(guard: Guard | None, op: Op, x: Value, y: Value) -> int:
    """Of a comparison of integers: 0, 1 or UNKNOWN."""
    if x.kind == CONSTANT:
        if y.kind == CONSTANT:
            return evaluate(op, x, y) or 0
        op, x, y = swapped(op), y, x
    for _ in range(MOST_GUARDS):
        if guard is None:
            break
        test = guard.condition.definition
        if test is not None and test.op.flags & COMPARES and (test.args[0] is x or test.args[1] is x):
            known, other = test.op if guard.truth else G.inverse(test.op), test.args[1]
            if other is x:
                known, other = swapped(known), test.args[0]
            answer = _implied(known, other, op, y)
            if answer != UNKNOWN:
                return answer
        guard = guard.outer
    return UNKNOWN


def swapped(op: Op) -> Op:
    return op.swapped or op


def _relations(op: Op) -> int:
    if op is G.EQ or op is G.NE:
        return _EQUAL if op is G.EQ else _LESS | _GREATER
    side = _LESS if op is G.SLT or op is G.SLE or op is G.ULT or op is G.ULE else _GREATER
    return side | _EQUAL if op is G.SLE or op is G.SGE or op is G.ULE or op is G.UGE else side


def _implied(known: Op, bound: Value, asked: Op, other: Value) -> int:
    """What `x known bound` makes of `x asked other`."""
    if bound.kind == CONSTANT and other.kind == CONSTANT:
        start, count = _range(known, bound)
        if _is_within(start, count, asked, other):
            return 1
        return 0 if _is_within(start, count, G.inverse(asked), other) else UNKNOWN
    is_equality = known is G.EQ or known is G.NE or asked is G.EQ or asked is G.NE
    if bound is not other or not (is_equality or G.is_signed(known) == G.is_signed(asked)):
        return UNKNOWN
    possible, wanted = _relations(known), _relations(asked)
    return 1 if not possible & ~wanted else 0 if not possible & wanted else UNKNOWN


def _range(op: Op, constant: Value) -> tuple[int, int]:
    """The first of the values that pass the test, and how many do. They may wrap round."""
    total = 1 << constant.type.bits
    if op is G.EQ or op is G.NE:
        return (constant.number, 1) if op is G.EQ else (constant.number + 1, total - 1)
    least, number = (-(total >> 1), constant.number) if G.is_signed(op) else (0, constant.unsigned)
    relations = _relations(op)
    equal = 1 if relations & _EQUAL else 0
    if relations & _LESS:
        return least, number - least + equal
    return number + 1 - equal, least + total - 1 - number + equal


def _is_within(start: int, count: int, op: Op, constant: Value) -> bool:
    first, room = _range(op, constant)
    return (start - first) % (1 << constant.type.bits) + count <= room
