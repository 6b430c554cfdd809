"""Selects an instance with one pattern, and says what must hold between the two.

A register holds a value if it has the bits that the value's users demand; where an i32 is kept sign-extended, those
may go beyond 32. The sources are held as far as the selector demands for this code, with anything in the other bits.
Other patterns are taken to be right: a constant, a generic operation or a test on the right gives just its value.
"""

from __future__ import annotations

import operator
from typing import NamedTuple

from backsaw.ir.types import INTEGER
from backsaw.machine.target import Target
from backsaw.meanings.reading import register_type
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.ops import ALL_BITS, Op
from backsaw.prover import terms
from backsaw.prover.terms import TRUE, Term, constant, variable
from backsaw.select import tables
from backsaw.select.selector import Selector, Test
from backsaw.select.tables import Matcher, Table, table_for, tests_for
from backsaw.soundness.instances import SHIFTS, UNDERSTOOD, Instance, evaluate
from backsaw.soundness.machine import Machine, Meaningless, address_of
from backsaw.soundness.numbers import Excluded, Number, term_of
from backsaw.soundness.operations import is_defined

_ANY_TEST = Op("test", size=0, means=[])


class Claim(NamedTuple):
    what: str
    expected: Term
    actual: Term
    mask: Term | None = None  # of the bits that must agree, if not all

    def holds(self) -> Term:
        return self.expected.eq(self.actual) if self.mask is None else ((self.expected ^ self.actual) & self.mask).eq(0)


class _OnePattern(Selector):  # type: ignore[misc]  # uncompiled, it can have a subclass
    def __init__(self, instance: Instance) -> None:
        super().__init__(instance.function)
        self.instance = instance
        self.loaded: dict[Value, Value] = {}  # the constants that other patterns put in registers
        self.tested: list[tuple[Value, int]] = []

    def use(self, matcher: Matcher, is_test: bool, must_win: bool) -> None:
        root, match = self.instance.root, self._open_match()
        table = (tests_for if is_test else table_for)(self.patterns, root.op) if must_win else Table(root.op, [matcher])
        if match.first(table, root, root) is not matcher:
            raise Excluded
        if not is_test:
            self._apply(matcher, match, root)
            return
        assert matcher.result is not None
        args = self._operands(matcher.result, matcher, match, self.word)
        self._emit(Instr(G.COPY, [], [], None), matcher.result.op, args, None)

    def _select_generic(self, instr: Instr, is_counted: bool) -> None:
        self.append(instr)

    def _materialize(self, value: Value) -> Value:
        result = self.function.new_value(value.type)
        self.loaded[result] = value
        return result

    def test_of(self, value: Value, user: Instr) -> Test:
        tests = [pattern for group in self.patterns.tests.values() for pattern in group]
        conditions = sorted({pattern.condition ^ flip for pattern in tests for flip in (0, 1)})
        condition = conditions[self.instance.run.choice(f"condition {len(self.tested)}", len(conditions))]
        self.tested.append((value, condition))
        return Test(_ANY_TEST, [], condition)


class Comparison:
    def __init__(self, instance: Instance, matcher: Matcher, is_test: bool, must_win: bool) -> None:
        self.instance = instance
        self.target = instance.target
        self.machine = machine = Machine(instance.function, instance.run)
        self.claims: list[Claim] = []
        second = matcher.source.children[-1]
        is_by_factor = instance.root.op is G.MUL and instance.has_code and tables.wanted_kind(second) == CONSTANT
        if not is_test:
            instance.demand(matcher.is_direct and not is_by_factor)
        selector = _OnePattern(instance)
        factor = instance.root.args[1].number if is_by_factor else 0
        selector.use(matcher, is_test, must_win)
        operator.index(factor)  # shifts and sums equal a product only factor by factor
        for value, term in instance.terms.items():
            if is_test or value not in instance.results:
                machine.held[value] = self._holding(value, term, value.demanded)
        for value, loaded in selector.loaded.items():
            term = _extended(address_of(loaded, value.type.bits), self.target)
            machine.held[value] = self._holding(value, term, ALL_BITS)
        machine.memory.like = instance.memory
        for datum in instance.function.data:
            (item,) = datum.items
            machine.memory.pooled = variable(datum.name, self.target.word.bits), term_of(item.number, item.type.bits)
        for instr in selector.made:
            self._execute(instr, selector.tested)
        self.claims += [Claim("the address of the load", *pair) for pair in machine.memory.paired]
        if is_test:
            answer = instance.terms[instance.results[-1]]
            self.claims.append(Claim("the condition", ~answer.eq(0), self._holds(matcher.pattern.condition)))
        else:
            self._claim_results()
        instance.assumed &= machine.is_in_reach
        self._claim_effects()

    def _whole(self, value: Value, term: Term) -> Term:
        """The bits that users may demand."""
        if self.target.keeps_zero_extension:
            return term.zext(self.target.word.bits)
        return term.sext(self.target.word.bits) if self.target.prefers_sign_extension else term

    def _holding(self, value: Value, term: Term, demanded: int) -> Term:
        whole = self._whole(value, term)
        junk = variable(
            f"the other bits of {getattr(value, 'name', value.number)}", register_type(self.target, value.type).bits
        )
        if not isinstance(demanded, Number):
            return junk.insert(0, whole.zext(min(demanded, whole.bits))) if demanded else junk
        mask = _low_mask(demanded, whole.bits)
        return junk.insert(0, whole & mask | junk.zext(whole.bits) & ~mask)

    def _execute(self, instr: Instr, tested: list[tuple[Value, int]]) -> None:
        machine = self.machine
        if instr.op.first is _ANY_TEST:
            value, condition = tested.pop(0)
            machine.held = {
                place: term
                for place, term in machine.held.items()
                if isinstance(place, Value) and place.kind == VIRTUAL
            }
            self.instance.assumed &= self._holds(condition).eq(~self._generic_source(value).eq(0))
        if not instr.op.generic or instr.op is G.COPY:
            machine.execute(instr)
            return
        if instr.op not in UNDERSTOOD or any(value.type.kind != INTEGER for value in instr.defs + instr.args):
            raise Meaningless(f"`{instr.op.name}` on the right has no meaning")
        args = [self._generic_source(arg) for arg in instr.args]
        if instr.op in SHIFTS and instr.args[-1].kind == CONSTANT:  # as the patterns for it assume
            self.claims.append(Claim("whether a generic shift is by 1 or more", TRUE, ~args[-1].eq(0)))
        if instr.op is G.BRANCH:
            machine.jumps[machine.exit.block] = ~args[0].eq(0)
        for value, term in zip(instr.defs, evaluate(instr, args, machine.memory), strict=True):
            if instr.op is G.ANYEXT:
                term = machine.unknown(term.bits).insert(0, args[0])
            defined = terms.choose(is_defined(instr.op, args), term, machine.unknown(term.bits))
            machine.held[value] = self._holding(value, defined, ALL_BITS)

    def _generic_source(self, value: Value) -> Term:
        if value.kind != VIRTUAL or (value in self.instance.terms and value not in self.instance.results):
            return self.instance.term(value)
        held = self.machine.read(value)
        whole = self._whole(value, held.zext(value.type.bits))
        self.claims.append(Claim("a source of a generic operation", whole, held.zext(whole.bits)))
        return held.zext(value.type.bits)

    def _holds(self, condition: int) -> Term:
        """A condition means what the branch on it does."""
        for matcher in table_for(self.target.patterns, G.BRANCH).matchers:
            if matcher.result is not None and matcher.result.kind == tables.ON_FLAGS:
                reader = matcher.reader_for(matcher.result, condition)
                trial = Machine(self.machine.function, self.machine.run)
                trial.held, trial.unknowns = self.machine.held, self.machine.unknowns
                trial.execute(Instr(reader.op, [], [child.value for child in reader.children], None))
                return trial.taken
        raise Meaningless("no branch reads the flags")

    def _claim_results(self) -> None:
        for index, result in enumerate(self.instance.results):
            expected = self._whole(result, self.instance.terms[result])
            expected = _extended(expected, self.target) if self.instance.root.op is G.COPY else expected
            actual = self.machine.read(result.resolved()).zext(expected.bits)
            name, count = f"result {index + 1}" if len(self.instance.results) > 1 else "the result", result.demanded
            if isinstance(count, Number):
                mask = _low_mask(count, expected.bits)
                self.claims.append(Claim(name, expected, actual, mask))
            else:
                self.claims.append(Claim(name, *(each.zext(min(count, expected.bits)) for each in (expected, actual))))

    def _claim_effects(self) -> None:
        source, ours = self.instance.memory, self.machine.memory
        self.claims.append(Claim("whether it branches", self.instance.taken, self.machine.taken))
        self.claims.append(Claim("whether its sources survive", TRUE, self.machine.intact))
        byte = variable("a byte's address", self.target.word.bits)
        allowed, read = (terms.any_of(load.covers(byte) for load in each.loads) for each in (source, ours))
        self.claims.append(Claim("whether it reads that byte", allowed & read, read))
        if len(source.stores) == len(ours.stores) == 1 and source.stores[0][::2] == ours.stores[0][::2]:
            (_, address, size, value), (_, our_address, _, our_value) = source.stores[0], ours.stores[0]
            assert value is not None and our_value is not None
            self.claims.append(Claim("the address", address, our_address))
            self.claims.append(Claim("what is stored", value.zext(8 * size), our_value.zext(8 * size)))
        elif source.stores or ours.stores:
            written, our_written = (
                terms.any_of(store.covers(byte) for store in each.stores) for each in (source, ours)
            )
            self.claims.append(Claim("whether it writes that byte", written, our_written))
            self.claims.append(Claim("that byte afterwards", source.byte(byte), ours.byte(byte)))


def _extended(term: Term, target: Target) -> Term:
    """A constant fills its register, on every target."""
    bits = max(term.bits, target.word.bits)
    return term.zext(bits) if target.keeps_zero_extension else term.sext(bits)


def _low_mask(count: object, bits: int) -> Term:
    return ~(constant(-1, bits) << term_of(count, bits))
