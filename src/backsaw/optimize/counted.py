"""Gives a loop whose rounds are known on entry to a count register, which one instruction steps and tests.

    loop: ...; i = add i, 1; branch ne i, n, loop     becomes     set n - i; loop: ...; step.and.branch loop

It runs before strength reduction, which then finds the counter free.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import INTEGER
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, Block, Loop, Register, Value
from backsaw.mir.flow import preheader_of
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import Function
from backsaw.mir.ops import CALLS, COMPARES, Op

FEWEST_ROUNDS: Final = 3


@final
class Exit:
    """The loop goes on while `first` + `step` * (the rounds before this one) stands in `relation` to `bound`."""

    def __init__(self, relation: Op, first: Value, offset: int, step: int, bound: Value) -> None:
        self.relation = relation
        self.first = first
        self.offset = offset  # to add to `first`
        self.step = step
        self.bound = bound


@final
class CountRegister:
    """`step` subtracts one, and branches unless that gives zero. It has an inverse."""

    def __init__(self, register: Register, load: Op, step: Op) -> None:
        self.register = register
        self.load = load
        self.step = step

    def count_loops(self, function: Function) -> None:
        """The pass. It runs after "loops"."""
        if not function.level:
            return
        loops = [block.loop for block in function.blocks if block.loop is not None and block.loop.header is block]
        taken: set[Loop | None] = set()  # something in them uses the register
        for loop in reversed(loops):
            if loop in taken or self._is_used_in(loop) or self._count(function, loop):
                taken.add(loop.parent)

    def _is_used_in(self, loop: Loop) -> bool:
        for block in loop.blocks:
            for instr in block.instrs if block.loop is loop else []:
                op = instr.op
                if op.flags & CALLS or op is G.JUMP_INDIRECT or op is self.load:
                    return True
                if instr.clobbers is not None and instr.clobbers.overlaps(self.register):
                    return True
        return False

    def _count(self, function: Function, loop: Loop) -> bool:
        preheader, header = preheader_of(loop), loop.header
        if preheader is None or len(header.predecessors) != 2:
            return False
        entry = header.predecessors.index(preheader)
        leaving = [block for block in loop.blocks if not all([loop.contains(to) for to in block.successors])]
        for block in reversed(leaving):
            branch = block.instrs[-1]
            if (
                branch.op is not G.BRANCH
                or block.loop is not loop
                or not block.dominates(header.predecessors[1 - entry])
            ):
                continue
            exit = _exit(loop, entry, block)
            if exit is None or not _is_countable(exit, len(leaving) == 1):
                continue
            b = Builder(function, preheader)
            b.rule, b.origin = "counted", branch.origin
            jump = preheader.instrs.pop()
            b.machine(self.load, _rounds(b, exit))
            preheader.instrs.append(jump)
            branch.op = self.step if loop.contains(block.successors[0]) else G.inverse(self.step)
            branch.args, branch.rule = [], b.rule
            return True
        return False


def _is_invariant(loop: Loop, value: Value) -> bool:
    definition = value.definition
    if definition is None:
        return value.kind != UNDEFINED
    return definition.block is not None and not loop.contains(definition.block)


def _exit(loop: Loop, entry: int, block: Block) -> Exit | None:
    test = block.instrs[-1].args[0].definition
    if test is None or not test.op.flags & COMPARES or test.args[0].type.kind != INTEGER:
        return None
    relation = test.op if loop.contains(block.successors[0]) else G.inverse(test.op)
    tested, bound = test.args
    if _is_invariant(loop, tested):
        assert relation.swapped is not None
        relation, tested, bound = relation.swapped, bound, tested
    offset = 0
    truncated = tested.defined_by(G.TRUNC)
    if truncated is not None:
        tested = truncated.args[0]
    added = tested.defined_by(G.ADD)
    if added is not None and added.args[1].kind == CONSTANT:
        tested, offset = added.args[0], added.args[1].number
    phi = tested.defined_by(G.PHI)
    if phi is None or phi.block is not loop.header or not _is_invariant(loop, bound):
        return None
    step = phi.args[1 - entry].defined_by(G.ADD)
    if step is None or step.args[0] is not tested or step.args[1].kind != CONSTANT:
        return None
    if truncated is not None and (relation is not G.NE or max(abs(offset), abs(step.args[1].number)) >> 16):
        return None
    return Exit(relation, phi.args[entry], offset, step.args[1].number, bound)


def _known_rounds(exit: Exit) -> int:
    """Zero unless the test runs between constants, and fails before anything wraps."""
    if exit.first.kind != CONSTANT or exit.bound.kind != CONSTANT:
        return 0
    first, bound, relation = exit.first.number + exit.offset, exit.bound.number, exit.relation
    if first < 0 or bound < 0 or (max(first, bound) + abs(exit.step)) >> (exit.bound.type.bits - 1):
        return 0
    if relation is G.NE:
        return max((bound - first) // exit.step + 1, 0) if (bound - first) % exit.step == 0 else 0
    if exit.step > 0 and (relation is G.ULT or relation is G.SLT):
        return max(-((first - bound) // exit.step), 0) + 1
    if exit.step < 0 and (relation is G.SGE or (relation is G.UGE and bound >= -exit.step)):
        return max((first - bound) // -exit.step + 1, 0) + 1
    return 0


def _is_countable(exit: Exit, is_only_exit: bool) -> bool:
    """A longer step could miss the bound. With no other way out, such a loop would never end."""
    known = _known_rounds(exit)
    if known:
        return known >= FEWEST_ROUNDS
    return exit.relation is G.NE and (abs(exit.step) == 1 or (is_only_exit and is_power_of_two(abs(exit.step))))


def _rounds(b: Builder, exit: Exit) -> Value:
    """How often the test runs."""
    known = _known_rounds(exit)
    if known:
        return b.constant(b.word, known)
    step = abs(exit.step)
    first = b.convert(G.TRUNC, exit.first, exit.bound.type)
    apart = b.sub(exit.bound, first) if exit.step > 0 else b.sub(first, exit.bound)
    ahead = exit.offset if exit.step > 0 else -exit.offset
    if apart.type is b.word and step == 1:
        return b.add(apart, 1 - ahead)
    if apart.type.bits == 64:  # no loop runs long enough to tell its counter's whole cycle from the register's
        return b.lshr(b.add(apart, step - ahead), step.bit_length() - 1)
    return b.add(b.zext(b.lshr(b.add(apart, -ahead), step.bit_length() - 1), b.word), 1)
