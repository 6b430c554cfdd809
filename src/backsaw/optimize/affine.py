"""Describes words in a loop as `stride` times the number of rounds so far, plus what does not change."""

from __future__ import annotations

from typing import Final, final

from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, UNDEFINED, Block, Instr, Loop, StackAddress, Value
from backsaw.mir.flow import is_loop_step, phis_of
from backsaw.mir.function import Function, signed
from backsaw.mir.ops import Op

MOST_TERMS: Final = 5
DEEPEST: Final = 24  # operations from a counter


@final
class Affine:
    """rounds * `stride` * `factor` + the sum of `terms` times their coefficients + `offset`."""

    def __init__(self, stride: int, factor: Value | None, terms: dict[Value, int], offset: int) -> None:
        self.stride = stride
        self.factor = factor
        self.terms = terms
        self.offset = offset

    def plus(self, other: Affine, times: int) -> Affine | None:
        if self.stride and other.stride and self.factor is not other.factor:
            return None
        terms = self.terms.copy()
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + coefficient * times
            if not terms[term]:
                del terms[term]
        factor = self.factor if self.stride else other.factor
        made = Affine(self.stride + other.stride * times, factor, terms, self.offset + other.offset * times)
        return made if len(terms) <= MOST_TERMS else None

    def times(self, number: int) -> Affine:
        terms = {term: coefficient * number for term, coefficient in self.terms.items()}
        return Affine(self.stride * number, self.factor, terms, self.offset * number)

    def start(self, b: Builder) -> Value:
        """Builds its value in the first round."""
        total = b.constant(b.word, 0)
        for term, coefficient in sorted(self.terms.items(), key=lambda item: item[1] < 0):
            part = b.mul(term, abs(coefficient))
            total = b.add(total, part) if coefficient > 0 else b.sub(total, part)
        return b.add(total, self.offset)


def invariant(value: Value) -> Affine:
    if value.kind == CONSTANT:
        return Affine(0, None, {}, value.number)
    if isinstance(value, StackAddress):
        return Affine(0, None, {value.slot.address(value.type): 1}, value.number)
    added = value.defined_by(G.ADD)
    if added is not None and added.args[1].kind == CONSTANT and not is_loop_step(added):
        return Affine(0, None, {added.args[0]: 1}, added.args[1].number)
    return Affine(0, None, {value: 1}, 0)


def _is_linear(op: Op) -> bool:
    return op is G.ADD or op is G.SUB or op is G.SHL or op is G.MUL


@final
class Counter:
    """A phi that grows by the same amount in each round."""

    def __init__(self, phi: Value, step: Instr, form: Affine) -> None:
        self.phi = phi
        self.step = step
        self.form = form
        self.is_needed = False  # by more than the tests for leaving the loop


@final
class Induction:
    """The counters of a loop that has one way in and one way back, and all that derives from them."""

    def __init__(self, function: Function, loop: Loop, preheader: Block) -> None:
        self.loop = loop
        self.preheader = preheader
        self.entry = loop.header.predecessors.index(preheader)
        self.latch = loop.header.predecessors[1 - self.entry]
        self.multiplies = function.target.rules.is_legal(G.MUL, function.word)
        self.bits = function.word.bits
        self.counters: list[Counter] = []
        self.forms: dict[Value, Affine] = {}
        for phi in phis_of(loop.header):
            if phi.result.type is function.word:
                self._add_counter(phi)
        if self.counters:
            self._derive_all()

    def may_have_form(self, value: Value) -> bool:
        """A quick look, before `forms`."""
        definition = value.definition
        return definition is not None and (definition.op is G.PHI or _is_linear(definition.op))

    def _derive_all(self) -> None:
        depths: dict[Value, int] = {}
        for block in self.loop.blocks:
            for instr in block.instrs:
                if _is_linear(instr.op) and (instr.args[0] in self.forms or instr.args[1] in self.forms):
                    form = self._derive(instr)
                    depth = depths.get(instr.args[0], 0) + depths.get(instr.args[1], 0) + 1
                    if form is not None and form.stride and abs(form.stride) < 1 << 30 and depth < DEEPEST:
                        depths[instr.result] = depth
                        form.offset = signed(form.offset, self.bits)
                        self.forms[instr.result] = form

    def is_invariant(self, value: Value) -> bool:
        definition = value.definition
        if definition is None:
            return value.kind != UNDEFINED
        return definition.block is not None and not self.loop.contains(definition.block)

    def _add_counter(self, phi: Instr) -> None:
        first, step = phi.args[self.entry], phi.args[1 - self.entry].defined_by(G.ADD)
        if step is None or phi.result not in step.args or first.kind == UNDEFINED:
            return
        amount = step.args[1] if step.args[0] is phi.result else step.args[0]
        if self.is_invariant(amount):
            form = invariant(first)
            form.stride, form.factor = (amount.number, None) if amount.kind == CONSTANT else (1, amount)
            self.forms[phi.result] = form
            self.counters.append(Counter(phi.result, step, form))

    def _form(self, value: Value) -> Affine | None:
        return self.forms.get(value) or (invariant(value) if self.is_invariant(value) else None)

    def _derive(self, instr: Instr) -> Affine | None:
        op = instr.op
        left, right = instr.args
        a, b = self._form(left), self._form(right)
        if a is None or b is None:
            return None
        if op is G.ADD or op is G.SUB:
            return a.plus(b, 1 if op is G.ADD else -1)
        if right.kind == CONSTANT and (op is G.MUL or 0 <= right.number < 16):
            number = right.number if op is G.MUL else 1 << right.number
            return a.times(number) if self.multiplies or (op is G.SHL and not a.terms) else None
        if op is G.MUL and (a.stride == 0 or b.stride == 0):
            counted, factor = (a, right) if a.stride else (b, left)
            if counted.factor is None and not counted.terms:
                return Affine(counted.stride, factor, {factor: counted.offset} if counted.offset else {}, 0)
        return None
