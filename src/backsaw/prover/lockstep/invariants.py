"""Guesses what holds at a loop's head, and keeps what a round of the loop keeps.

At first everything is taken to stay as it was on entry. A value that a round changes gets a list of guesses:

    it is another value of the IR, or a word of one, perhaps extended or at a fixed distance
    it steps by a fixed amount, so it is `entry + step * rounds`

The first guess that held so far is assumed; with none, the value is arbitrary. When a round from the assumed state
refutes no guess, they hold by induction. Counters that strength reduction made or removed all share `rounds`, and so
stay related. A witness only says which guesses to try first, and to try harder.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from itertools import dropwhile
from operator import or_
from typing import NamedTuple

from backsaw.prover import floats
from backsaw.prover.evaluator import Scalar
from backsaw.prover.lockstep.context import Context
from backsaw.prover.lockstep.pair import Pair
from backsaw.prover.lockstep.program import is_undefined
from backsaw.prover.normal.bits import origin_of
from backsaw.prover.normal.forms import Forms
from backsaw.prover.normal.logic import Node, atoms_of
from backsaw.prover.terms import FALSE, Term, constant
from backsaw.prover.witness import Holding


class Slot(NamedTuple):
    """A scalar of one of the IR's values, or up to a word of a register or of a cell of the stack."""

    place: str | int
    part: int  # which scalar, or the lowest bit
    bits: int
    width: int = 0  # of the whole place; 0 for the IR


Values = dict[Slot, Term]


@dataclass(frozen=True)
class Guess:
    bits: int  # the low ones that it speaks of
    source: Slot | None = None  # else it starts from its value on entry
    low: int = 0  # in the source
    fill: str = ""  # the bits above: "sign", "zero", "ones" or anything
    step: Term | None = None
    is_biased: bool = False  # it keeps its distance from the source
    is_witnessed: bool = False
    is_widened: bool = False  # the source is a single, held in the format of a double

    def value(self, slot: Slot, entry: Values, now: Values, rounds: Term) -> Term:
        value = entry[slot].zext(self.bits)
        if self.source:
            bias = value - entry[self.source].extract(self.low, self.bits) if self.is_biased else 0
            source = floats.resize(now[self.source], 64) if self.is_widened else now[self.source]
            value = source.extract(self.low, self.bits) + bias
        elif self.step:
            value += self.step * rounds.zext(self.bits)
        if self.fill == "ones":
            return constant(-1, slot.bits).insert(0, value)
        return value.sext(slot.bits) if self.fill == "sign" else value.zext(slot.bits) if self.fill else value


@dataclass
class Invariant:
    """Of one loop. An inner loop keeps it from one round of the outer to the next."""

    context: Context
    holdings: tuple[Holding, ...]
    guesses: dict[Slot, list[Guess]] = field(default_factory=dict)  # for each slot that changes
    stand_ins: dict[Slot, Slot] = field(default_factory=dict)  # for a value that is undefined on entry
    bounds: list[Node] | None = None  # on the rounds, once they have been looked for
    carried: Container[str | int] = ()  # the registers that may be counters
    changes_memory: bool = False
    uses_frame: bool = False

    def slots_of(self, pair: Pair) -> list[Slot]:
        word, machine = self.context.isa.bits, pair.machine
        slots = [
            Slot(number, index, scalar.term.bits)
            for number, datum in sorted(pair.program.locals.items())
            for index, scalar in enumerate(datum)
        ]
        for place, value in [*machine.values.items(), *machine.stack.cells.items()]:
            slots += [Slot(place, low, min(word, value.bits - low), value.bits) for low in range(0, value.bits, word)]
        return slots

    def values_of(self, pair: Pair, slots: list[Slot]) -> Values:
        return {slot: _read(pair, slot) for slot in slots}

    def prepare(self, entry: Pair) -> None:
        """Keeps the guesses that hold on this entry."""
        for slot, stand_in in self.stand_ins.items():
            if slot.place in entry.program.locals and is_undefined(_read(entry, slot)):
                _write(entry, slot, _read(entry, stand_in).zext(slot.bits))
        self.bounds, slots = None, self.slots_of(entry)
        values = self.values_of(entry, slots)
        for slot, guesses in list(self.guesses.items()):
            guesses[1:] = [each for each in guesses[1:] if not each.step or each.step.is_constant]
            if slot not in values or (guesses and guesses[0].step and not guesses[0].step.is_constant):
                del self.guesses[slot]
        for slot, guesses in self.guesses.items():
            guesses[:] = [each for each in guesses if not each.source or each.source in values]
            while guesses and not self._holds(guesses[0], slot, entry, values, values, constant(0, 64)):
                del guesses[0]

    def assumed(self, entry: Pair, start: Values, rounds: Term) -> Pair:
        """At the start of any round."""
        forms, head, now = self.context.forms, entry.fork(), dict(start)
        for slot in start:
            if (guesses := self.guesses.get(slot)) is not None:
                bits = self.context.isa.flags.get(slot.place, slot.bits) if isinstance(slot.place, str) else slot.bits
                now[slot] = forms.term(forms.unknown(f"{slot.place}", bits)).zext(slot.bits)
                if guesses:
                    now[slot] = now[slot].insert(0, guesses[0].value(slot, start, now, rounds))
                _write(head, slot, now[slot])
        for bound in self.bounds or []:
            head.assume(forms.negate(forms.less(bound, forms.of(rounds), False)))
        head.machine.has_used_frame |= self.uses_frame
        return head

    def _holds(self, guess: Guess, slot: Slot, pair: Pair, start: Values, now: Values, rounds: Term) -> bool:
        forms, judge = self.context.forms, self.context.judge
        value = guess.value(slot, start, now, rounds)
        wanted, found = forms.of(value), forms.of(now[slot].zext(value.bits))
        if wanted is found:
            return True
        if guess.is_witnessed and not guess.fill:
            return pair.sameness(wanted, found)()
        if guess.is_witnessed:
            return judge.same(wanted, found, pair.path)
        is_likely = guess.source is not None or judge.choose_alike(wanted, found)
        return is_likely and judge.plainly_same(wanted, found, pair.path)

    def is_kept(self, entry: Pair, start: Values, head: Pair, again: Pair, rounds: Term) -> bool:
        """Whether a round that led from `head` to `again` keeps the invariant. If not, it is weakened."""
        now, after = self.values_of(again, list(start)), rounds + 1
        changed = [slot for slot in start if slot not in self.guesses and self._changes(slot, entry, again, now)]
        failed = [
            slot
            for slot, guesses in self.guesses.items()
            if guesses and not self._holds(guesses[0], slot, again, start, now, after)
        ]
        memories = (again.machine.memory, again.program.memory) != (head.machine.memory, head.program.memory)
        widens = (memories and not self.changes_memory) or again.machine.has_used_frame > head.machine.has_used_frame
        self.changes_memory |= memories
        self.uses_frame |= again.machine.has_used_frame
        if self._finds_stand_ins(changed, start, again):
            return False
        varying = [slot for slot in start if not slot.width and (slot in self.guesses or slot in changed)]

        def surviving(slot: Slot, guesses: list[Guess], count: Term) -> list[Guess]:
            def fails(guess: Guess) -> bool:
                holds_on_entry = self._holds(guess, slot, entry, start, start, constant(0, 64))
                return not (holds_on_entry and self._holds(guess, slot, again, start, now, count))

            return list(dropwhile(fails, guesses))

        revised = {slot: surviving(slot, self.guesses[slot][1:], after) for slot in failed}
        # A register that was wrongly taken to be extended may have spoilt other values, which deserve another round.
        mended = {slot: guesses for slot, guesses in revised.items() if guesses and slot.width}
        self.guesses |= mended or revised
        known = cache(partial(_leaves_of_program, self.context.forms, start))
        for slot in [] if mended else changed:
            self.guesses[slot] = surviving(slot, self._candidates(slot, varying, start, now, known), constant(1, 64))
        return not (changed or failed or widens)

    def revises_bounds(self, again: Pair, rounds: Term, is_in_doubt: bool) -> bool:
        """Two tests for the end, such as `i == n` and `p + 8 * i == p + 8 * n`, agree only if `i` stays below `n`."""
        forms, count = self.context.forms, self.context.forms.of(rounds)
        if self.bounds is None:
            tests = [atom for atom in atoms_of(again.path) if atom.leaves & count.leaves]
            is_scaled = any(each.op == "eq" and each.operands[0].op == "extract" for each in tests)
            if tests and (is_in_doubt or is_scaled):
                self.bounds = list(dict.fromkeys(filter(None, (_last_round(forms, each, count) for each in tests))))
            return bool(self.bounds)
        known, following = len(self.bounds), forms.plus(count, 1)
        rules_out = self.context.judge.rules_out
        self.bounds = [bound for bound in self.bounds if rules_out(forms.less(bound, following, False), again.path)]
        return len(self.bounds) < known

    def _changes(self, slot: Slot, entry: Pair, again: Pair, now: Values) -> bool:
        before = _read(entry, slot)
        if not slot.width and _scalar(entry, slot).poison not in (FALSE, _scalar(again, slot).poison):
            return True
        if is_undefined(before) != is_undefined(now[slot]):
            return True
        return before is not now[slot] and not self._holds(Guess(slot.bits), slot, again, {slot: before}, now, FALSE)

    def _finds_stand_ins(self, changed: list[Slot], start: Values, again: Pair) -> bool:
        """An undef on entry may as well be whatever the machine then has where it keeps that value."""
        of, known = self.context.forms.of, len(self.stand_ins)
        for slot in changed:
            if is_undefined(start[slot]) and slot not in self.stand_ins:
                places = [each for each in self.slots_of(again) if each.width and each.bits >= slot.bits]
                holders = [at for at in places if of(_read(again, at).zext(slot.bits)) is of(_read(again, slot))]
                if holders:
                    self.stand_ins[slot] = next((at for at in holders if self._is_witnessed(at, slot, 0)), holders[0])
        return len(self.stand_ins) > known

    def _is_witnessed(self, slot: Slot, source: Slot, low: int) -> bool:
        place = slot.place if isinstance(slot.place, str) else slot.place - self.context.frame.top
        return isinstance(source.place, int) and Holding(source.place, low - slot.part, place) in self.holdings

    def _candidates(
        self, slot: Slot, varying: list[Slot], start: Values, now: Values, known: Callable[[], int]
    ) -> list[Guess]:
        may_count = not isinstance(slot.place, str) or slot.place in self.carried
        steps = self._steps(slot, start, now, known()) if may_count else []
        if not slot.width:
            return [Guess(slot.bits, each) for each in varying[: varying.index(slot)] if each.bits == slot.bits] + steps
        if slot.place in self.context.isa.flags:
            return []
        copies, biased = [], []
        for source in varying:
            for low in range(0, source.bits, self.context.isa.bits):
                bits, is_witnessed = min(slot.bits, source.bits - low), self._is_witnessed(slot, source, low)
                fills = self._fills(bits) if bits < slot.bits else [""]
                copies += [Guess(bits, source, low, fill, is_witnessed=is_witnessed) for fill in fills]
                if bits == slot.bits == source.bits and may_count:
                    biased.append(Guess(bits, source, is_biased=True))
        if self.context.isa.habits.widens_singles and slot.width == 64 and slot.place not in self.context.isa.numbered:
            for source in (each for each in varying if each.bits == 32):
                is_witnessed = self._is_witnessed(slot, source, slot.part)
                copies.insert(0, Guess(slot.bits, source, slot.part, is_witnessed=is_witnessed, is_widened=True))
        copies.sort(key=lambda guess: (not guess.is_witnessed, -guess.bits))
        return copies + steps + biased + [Guess(bits) for bits in (32, 16, 8) if bits < slot.bits]

    def _fills(self, bits: int) -> list[str]:
        prefers_sign = bits == 32 and self.context.isa.habits.extends_signs
        return ["sign", "zero", "ones", ""] if prefers_sign else ["zero", "sign", ""]

    def _steps(self, slot: Slot, start: Values, now: Values, known: int) -> list[Guess]:
        """Of the whole, or of the low 32 bits. A step that is no constant must be made of the `known` leaves."""
        forms, steps = self.context.forms, []
        for bits in [slot.bits] * (1 < slot.bits <= 64) + [32] * (slot.width > 0 and slot.bits > 32):
            step, first = forms.of((now[slot] - start[slot]).zext(bits)), forms.of(start[slot].zext(bits))
            terms = forms.sum_of(step).terms
            cancels = any(terms.get(term) == -factor for term, factor in forms.sum_of(first).terms.items())
            if not (step.leaves & ~known or cancels):
                fills = self._fills(bits) if bits < slot.bits else [""]
                steps += [Guess(bits, fill=fill, step=forms.term(step)) for fill in fills]
        return sorted(steps, key=lambda guess: not (guess.step and guess.step.is_constant))


def _leaves_of_program(forms: Forms, values: Values) -> int:
    """A mask of the unknowns that the IR's values are made of."""
    return reduce(or_, (forms.of(value).leaves for slot, value in values.items() if not slot.width), 0)


def _last_round(forms: Forms, test: Node, rounds: Node) -> Node | None:
    """The first round in which the test holds, if it compares a counter with a fixed number."""
    counter, low = origin_of(test.operands[0]) if test.op == "eq" else (test, 1)
    count = forms.extend(rounds, counter.bits)
    step = forms.sum_of(counter).terms.get(count, 0) if not low and 1 < counter.bits <= rounds.bits else 0
    if abs(step) != 1:
        return None
    rest = forms.add(forms.extend(test.operands[1], counter.bits), forms.add(counter, count, -step), -1)
    last = forms.slice(forms.multiply(rest, forms.constant(step, rest.bits)), 0, test.operands[0].bits)
    return None if last.leaves & rounds.leaves else forms.extend(last, rounds.bits)


def _scalar(pair: Pair, slot: Slot) -> Scalar:
    assert isinstance(slot.place, int)
    return pair.program.locals[slot.place][slot.part]


def _whole(pair: Pair, slot: Slot) -> Term:
    machine, place = pair.machine, slot.place
    return machine.values[place] if isinstance(place, str) else machine.stack.load(place, slot.width // 8)


def _read(pair: Pair, slot: Slot) -> Term:
    return _whole(pair, slot).extract(slot.part, slot.bits) if slot.width else _scalar(pair, slot).term


def _write(pair: Pair, slot: Slot, value: Term) -> None:
    if isinstance(slot.place, str):
        pair.machine.values[slot.place] = _whole(pair, slot).insert(slot.part, value)
    elif slot.width:
        pair.machine.stack.store(slot.place, _whole(pair, slot).insert(slot.part, value))
    else:
        datum = pair.program.locals[slot.place]
        pair.program.locals[slot.place] = (*datum[: slot.part], Scalar(value), *datum[slot.part + 1 :])
