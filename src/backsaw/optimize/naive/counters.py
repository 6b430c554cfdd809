"""Brings loop counters into the form that strength reduction knows: a word, compared for equality with its end.

    for (int i = 0; i < n; i++) a[i] = 0         if (n > 0) for (long i = 0; i != (long)n; i++) a[i] = 0

A counter may be widened if it cannot wrap: its step says so by `nsw`, or it goes by one towards a bound that it starts
short of.

Needs: rotated loops with preheaders, dominators, and no replacements pending.
Spoils: use counts. It leaves the extensions of a widened counter to `simplify`.
"""

from __future__ import annotations

from typing import final

from backsaw.ir.types import I32, INTEGER
from backsaw.mir import facts, flow
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, Block, Instr, Loop, Value, position_of
from backsaw.mir.fold import evaluate
from backsaw.mir.function import Function
from backsaw.mir.ops import COMPARES, Op
from backsaw.optimize.naive.guards import Guard, find_guards, outcome, swapped
from backsaw.optimize.naive.variables import new_phi


def is_invariant(value: Value, loop: Loop) -> bool:
    made = value.definition
    return made is None or (made.block is not None and not loop.contains(made.block))


@final
class Counter:
    def __init__(self, phi: Instr, step: Instr, start: Value, amount: Value) -> None:
        self.phi = phi
        self.step = step
        self.start = start
        self.amount = amount


def _counter(loop: Loop, phi: Instr | None, entry: int) -> Counter | None:
    if phi is None or phi.op is not G.PHI or phi.block is not loop.header or phi.result.type.kind != INTEGER:
        return None
    start, step = phi.args[entry], phi.args[1 - entry].defined_by(G.ADD)
    if step is None or step.args[0] is not phi.result or start.kind == UNDEFINED:
        return None
    return Counter(phi, step, start, step.args[1]) if is_invariant(step.args[1], loop) else None


@final
class EndTest:
    """The loop goes on while `op` holds between the counter, before or after its constant step, and `bound`."""

    def __init__(self, preheader: Block, latch: Block, counter: Counter, op: Op, bound: Value, is_after: bool) -> None:
        self.preheader = preheader
        self.latch = latch
        self.counter = counter
        self.op = op
        self.bound = bound
        self.is_after = is_after

    def rounds(self, function: Function, most: int) -> int:
        """0 if they are more, or not known."""
        counter = self.counter
        if counter.start.kind == CONSTANT and self.bound.kind == CONSTANT:
            for count in range(most):
                number = counter.start.number + (count + int(self.is_after)) * counter.amount.number
                if not evaluate(self.op, function.constant(self.bound.type, number), self.bound):
                    return count + 1
        return 0


def end_test_of(loop: Loop) -> EndTest | None:
    preheader, sources = flow.preheader_of(loop), loop.header.predecessors
    if preheader is None or len(sources) != 2:
        return None
    entry = position_of(sources, preheader)
    latch = sources[1 - entry]
    test = latch.instrs[-1].args[0].definition if latch.instrs[-1].op is G.BRANCH else None
    if test is None or not test.op.flags & COMPARES or all([loop.contains(each) for each in latch.successors]):
        return None
    op, (tested, bound) = test.op if latch.successors[0] is loop.header else G.inverse(test.op), test.args
    if is_invariant(tested, loop):
        op, tested, bound = swapped(op), bound, tested
    step = tested.defined_by(G.ADD)
    counter = _counter(loop, (tested if step is None else step.args[0]).definition, entry)
    if counter is None or counter.amount.kind != CONSTANT or not is_invariant(bound, loop) or bound.kind == UNDEFINED:
        return None
    return EndTest(preheader, latch, counter, op, bound, step is not None) if step in (None, counter.step) else None


def improve_counters(function: Function, loops: list[Loop]) -> bool:
    """Tells whether anything changed."""
    guards = find_guards(function.blocks)
    b = Builder(function, function.blocks[0])
    b.rule = "counter"
    changed = False
    for loop in reversed(loops):
        preheader = flow.preheader_of(loop)
        if preheader is None or len(loop.header.predecessors) != 2:
            continue
        test = end_test_of(loop)
        leaving = preheader.instrs.pop()
        b.block, b.origin = preheader, leaving.origin
        entry = position_of(loop.header.predecessors, preheader)
        for phi in flow.phis_of(loop.header):
            counter = _counter(loop, phi, entry)
            if counter is not None:
                own = test if test is not None and test.counter.phi is phi and test.is_after else None
                changed = _improve(b, loop, counter, own, guards[preheader.index]) or changed
        preheader.instrs.append(leaving)
    function.has_use_counts = function.has_use_counts and not changed
    return changed


def _improve(b: Builder, loop: Loop, counter: Counter, test: EndTest | None, guard: Guard | None) -> bool:
    is_signed = counter.step.detail == G.NO_SIGNED_WRAP and b.function.trusts_wrap_flags
    is_bounded = test is not None and _ends_exactly(test, guard, is_signed)
    extension = G.SEXT if is_signed else None
    if test is not None and is_bounded and (extension is None or not G.is_signed(test.op)):
        extension = G.SEXT if G.is_signed(test.op) else G.ZEXT
    following, bound = counter.step.result, None if test is None else test.bound
    is_widened = extension is not None and following.type is I32 and b.word.bits > 32
    if extension is not None and is_widened:
        following = _widen(b, loop, counter, extension)
        if test is not None and (test.op is G.NE or G.is_signed(test.op) == (extension is G.SEXT)):
            bound = b.convert(extension, test.bound, b.word)
        else:
            bound = None
    if test is not None and bound is not None and (is_bounded or is_widened):
        _retest(
            b, loop, test, G.NE if is_bounded else test.op, following, _end(b, test, bound) if is_bounded else bound
        )
    return is_bounded or is_widened


def _ends_exactly(test: EndTest, guard: Guard | None, is_signed: bool) -> bool:
    """Whether the counter goes straight to a value that `_end` can give, without wrapping."""
    op, start, amount, bound = test.op, test.counter.start, test.counter.amount.number, test.bound
    goes_up = op is G.SLT or op is G.SLE or op is G.ULT or op is G.ULE
    if op is G.EQ or op is G.NE or amount == 0 or goes_up != (amount > 0) or outcome(guard, op, start, bound) != 1:
        return False
    if start.kind == CONSTANT and bound.kind == CONSTANT:
        end, bits = _constant_end(test), bound.type.bits
        return -(1 << (bits - 1)) <= end < 1 << (bits - 1) if G.is_signed(op) else 0 <= end < 1 << bits
    if abs(amount) != 1:
        return False
    return not _is_inclusive(op) or (is_signed and G.is_signed(op))


def _is_inclusive(op: Op) -> bool:
    return op is G.SLE or op is G.SGE or op is G.ULE or op is G.UGE


def _constant_end(test: EndTest) -> int:
    start, amount, bound = test.counter.start, test.counter.amount.number, test.bound
    first, last = (start.number, bound.number) if G.is_signed(test.op) else (start.unsigned, bound.unsigned)
    distance = abs(last - first) + int(_is_inclusive(test.op))
    return first + (distance + abs(amount) - 1) // abs(amount) * amount


def _end(b: Builder, test: EndTest, bound: Value) -> Value:
    if test.counter.start.kind == CONSTANT and test.bound.kind == CONSTANT:
        return b.constant(bound.type, _constant_end(test))
    return b.add(bound, test.counter.amount.number) if _is_inclusive(test.op) else bound


def _retest(b: Builder, loop: Loop, test: EndTest, op: Op, following: Value, end: Value) -> None:
    latch = test.latch
    branch, condition = latch.instrs[-1], b.function.new_value(b.word)
    compare = b.make(op if latch.successors[0] is loop.header else G.inverse(op), [condition], [following, end])
    compare.block, compare.origin = latch, branch.origin
    facts.infer(compare)
    latch.instrs.insert(len(latch.instrs) - 1, compare)
    branch.args[0] = condition


def _widen(b: Builder, loop: Loop, counter: Counter, extension: Op) -> Value:
    """The old phi and step become truncations of the new. Gives the new step's result."""
    function, header, phi, step = b.function, loop.header, counter.phi, counter.step
    start, amount = b.convert(extension, counter.start, b.word), b.sext(counter.amount, b.word)
    following = function.new_value(b.word)
    sources = [following if loop.contains(source) else start for source in header.predecessors]
    wide_phi = new_phi(function, header, b.word, sources, b.rule)
    current, wide_phi.origin = wide_phi.result, phi.origin
    wide_step = b.make(G.ADD, [following], [current, amount])
    wide_step.block, wide_step.origin = step.block, step.origin
    assert step.block is not None
    step.block.instrs.insert(step.block.instrs.index(step), wide_step)
    is_natural = counter.start.unsigned_bits < 32 and counter.amount.unsigned_bits < 32
    for value in (current, following):
        facts.assume(value, 32 if extension is G.ZEXT else 31 if is_natural else 64, 32 if extension is G.SEXT else 33)
    header.instrs.remove(phi)
    header.instrs.insert(len(flow.phis_of(header)), phi)
    phi.op, phi.args, phi.detail = G.TRUNC, [current], G.COUNTER
    step.op, step.args, step.detail = G.TRUNC, [following], G.COUNTER
    return following
