"""Drops extensions of an i32 that the instruction which made it has done already.

    a = load.zero.word p; b = zero.extend a        `a` replaces `b`

It is for 64-bit targets on which the upper half of an i32's register is unknown in general. A test of such a value
against zero may also look at the whole register, which lets late.flags take the answer from the arithmetic.
An instruction on doublewords gives way to a shorter twin on words, if nothing can tell.

Needs: selected instructions.
Spoils: `Instr.position`. Use counts stay current.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, PHYSICAL, VIRTUAL, Instr, Value
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.mir.uses import update_uses
from backsaw.select.bundles import bundled

ZERO: Final = 1
SIGN: Final = 2
BOTH: Final = 3
DEEPEST: Final = 5  # instructions back from an extension
DEEPEST_FOR_TEST: Final = 2
MOST_SOURCES: Final = 8


def _is_word(value: Value) -> bool:
    return value.type is I64 and value.kind == VIRTUAL and (0 < value.demanded <= 32 or value.unsigned_bits <= 32)


def drop_unread_clearing(clearing: Op, function: Function) -> None:
    """A pass for a target that keeps an i32 extended by `clearing`. Selection takes a phi to read all bits."""
    if not function.level:
        return
    candidates: list[Instr] = []
    for block in function.blocks:
        for phi in block.instrs:
            if phi.op is not G.PHI:
                break
            for arg in phi.args:
                if arg.type is I32 and arg.definition is not None and arg.definition.op is clearing:
                    candidates.append(arg.definition)
    if candidates:
        whole = _read_whole(function)
        for instr in candidates:
            if not whole[instr.result.number]:
                instr.result.replacement = instr.args[0]
                function.has_use_counts = False
        update_uses(function)


def _read_whole(function: Function) -> list[bool]:
    """By number: the values of which something reads more than a word, perhaps through phis."""
    whole = [False] * len(function.values)
    pending: list[Value] = []
    for block in function.blocks:
        for instr in block.instrs:
            fields = instr.op.args
            for index, arg in enumerate(instr.args):
                if instr.op is G.PHI and instr.result.type is I32:
                    break
                if arg.kind == VIRTUAL and (index >= len(fields) or fields[index].reads > 32):
                    pending.append(arg)
    while pending:
        value = pending.pop()
        if value.kind == VIRTUAL and not whole[value.number]:
            whole[value.number] = True
            if value.definition is not None and value.definition.op is G.PHI:
                pending += value.definition.args
    return whole


@final
class Extensions:
    """`narrow` and `wide` compare a word and a doubleword with an immediate. `is_equality` takes a bundle."""

    def __init__(self, narrow: Op, wide: Op, is_equality: Callable[[Instr], bool]) -> None:
        self.narrow = narrow
        self.wide = wide
        self.is_equality = is_equality
        self.recording: dict[Op, Op] = {}  # as in late.flags
        self.extenders: dict[Op, int] = {}  # those that do nothing else
        self.always: dict[Op, int] = {}  # how the first result is extended, whatever the sources hold
        self.by_immediates: dict[Op, Callable[[list[Value]], int]] = {}  # the same, from its operands
        self.bitwise: set[Op] = {G.PHI}  # extended as all their register sources are; of a bundle, the second part
        self.masks: set[Op] = set()  # extended with zeros if any source is
        self.sums: set[Op] = set()  # on whole registers; extended as their sources are, if those are small
        self.inserts: dict[Op, Callable[[list[Value]], bool]] = {}  # whether one keeps its first source's upper zeros
        self.twins: dict[Op, Op] = {}  # each computes the low half from low halves, and clears the rest

    def drop(self, function: Function) -> None:
        """The pass."""
        if not function.level:
            return
        for block in function.blocks:
            for instr in block.instrs:
                op = instr.op
                if self.twins and len(instr.defs) == 1 and _is_word(instr.result):
                    self._shorten(instr)
                if op.first is self.narrow and op.second is not None:
                    if self._can_widen(instr):
                        instr.op = bundled(self.wide, op.second)
                elif len(instr.args) == 1 and op in self.extenders:  # noqa: SIM102
                    if self._is_extended(instr.args[0], self.extenders[op], [], DEEPEST):
                        instr.result.replacement = instr.args[0]
                        function.has_use_counts = False
        update_uses(function)

    def _shorten(self, instr: Instr) -> None:
        op = instr.op
        twin = self.twins.get(op.second or op)
        if twin is None:
            return
        if op.first is not None:
            instr.op = bundled(op.first, twin)
        elif twin.args[-1].is_register or twin.args[-1].fits(instr.args[-1].number):
            instr.op = twin

    def _can_widen(self, test: Instr) -> bool:
        value = test.args[0].resolved()
        if test.args[1].number or value.definition is None or value.definition.op not in self.recording:
            return False
        if self._is_extended(value, SIGN, [], DEEPEST_FOR_TEST):
            return True
        return self._is_extended(value, ZERO, [], DEEPEST_FOR_TEST) and self.is_equality(test)

    def _is_extended(self, value: Value, wanted: int, assumed: list[Value], depth: int) -> bool:
        """Phis that feed one another are extended if all their other sources are."""
        value = value.resolved()
        made = value.definition
        if made is None or made.result is not value:
            return False
        op, sources = made.op, made.args
        compute = self.by_immediates.get(op)
        maker = op.second if op.first is not None and op.second is not None and not op.first.defs else op
        if (self.always.get(maker, 0) if compute is None else compute(sources)) & wanted or value in assumed:
            return True
        if op is G.COPY and sources[0].kind == PHYSICAL:  # an argument or a result, which the ABI may extend
            return value.type is I64 and (value.unsigned_bits if wanted == ZERO else value.signed_bits) <= 32
        if depth == 0 or len(sources) > MOST_SOURCES:
            return False
        if wanted == ZERO and op in self.masks:
            return any([self._is_extended(source, wanted, assumed, depth - 1) for source in sources])
        if op in self.sums:
            return self._is_exact_sum(sources, wanted, assumed, depth - 1)
        if wanted == ZERO and op in self.inserts:
            return self.inserts[op](sources) and self._is_extended(sources[0], wanted, assumed, depth - 1)
        if (op.second or op) not in self.bitwise:
            return False
        assumed = assumed + [value] if op is G.PHI else assumed
        for index in range(0 if op.first is None else len(op.first.args), len(sources)):
            is_register = op is G.PHI or op.args[index].is_register
            if is_register and not self._is_extended(sources[index], wanted, assumed, depth - 1):
                return False
        return True

    def _is_exact_sum(self, terms: list[Value], wanted: int, assumed: list[Value], depth: int) -> bool:
        """Terms of 31 bits cannot overflow a word."""
        for term in terms:
            term = term.resolved()
            if term.kind == CONSTANT:
                if wanted == ZERO and term.number < 0:
                    return False
            elif (
                term.kind != VIRTUAL
                or term.demanded < 32  # its facts do not hold for bits that nothing reads
                or (term.unsigned_bits if wanted == ZERO else term.signed_bits) > 31
                or not self._is_extended(term, wanted, assumed, depth)
            ):
                return False
        return True
