"""Integers that stand for every value, so that a pattern's guards and computed operands can run on them.

A `Number` has one value in this run, and a term for all runs. Wherever Python needs a plain answer (a comparison, a
hash, an index), the run takes that of the value, and notes what it assumed. `explore` then asks the solver for values
that go each other way, until no way is left.

    lambda n: n > 0 and n & 3 == 0      three runs: n <= 0; n > 0 with n & 3 != 0; and the rest

Terms widen as they must, so nothing wraps. A `Number` is no subclass of int, which native code would read unnoticed.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, cast

from backsaw.prover import terms
from backsaw.prover.results import SECONDS, Undecided
from backsaw.prover.solver import Problem, values_of
from backsaw.prover.terms import TRUE, Term, all_of, binary, constant, variable

MOST_VALUES = 300  # of a Number that is tried with each
_LONGEST_SHIFT = 128  # of a Number that stays one


class Excluded(BaseException):
    """This run's values are not what was assumed. A guard's own `except Exception` must not catch this."""


class TooMany(BaseException):
    """Python asked for the plain value of a Number that can have too many."""


class _Opaque(BaseException):
    """A predicate looks its number up."""


class Run:
    current: ClassVar[Run | None] = None

    def __init__(self, pick: Callable[[Term, int, int], int], is_sample: bool = False) -> None:
        for number in Run.current.numbers if Run.current else ():  # a cache may keep one, under a key that fixes it
            number.term, number.low, number.high = constant(number.value, number.term.bits), number.value, number.value
        Run.current = self
        self.numbers: list[Number] = []
        self._pick = pick
        self.is_sample = is_sample  # its numbers are plain ints
        self.guesses: dict[tuple[Callable[[int], bool], Term], bool] = {}
        self.in_predicate = False
        self.unmodelled = ""  # something that the code asked, and that had only one answer here
        self.inputs: dict[Term, int] = {}
        self.fixed: dict[Term, Term] = {}  # what the path leaves only one value
        self.path: list[tuple[Term, bool]] = []  # each condition that held, and whether its opposite is of interest

    def number(self, name: str, low: int, high: int) -> int:
        """Any from `low` to `high`."""
        if low > high:
            raise Excluded
        if low == high:
            return low
        term = variable(name, _width(low, high))
        if term not in self.inputs:
            picked = terms.signed(self._pick(term, low, high), term.bits)
            is_inside = ~term.slt(low) & ~constant(high, term.bits).slt(term)
            self.inputs[term] = picked
            if not self.decide(is_inside, low <= picked <= high, wants_both=False):
                raise Excluded
        if self.is_sample:
            return self.inputs[term]
        return cast("int", Number(term, self.inputs[term], low, high))

    def choice(self, name: str, count: int = 2) -> int:
        number = self.number(name, 0, count - 1)
        return next((each for each in range(count - 1) if number == each), count - 1)

    def decide(self, condition: Term, holds: bool, wants_both: bool = True) -> bool:
        if not condition.is_constant:
            self.path.append((condition if holds else ~condition, wants_both or not holds))
        return holds

    def limit_values(self, term: Term) -> None:
        try:
            values_of(term, self.condition, SECONDS, MOST_VALUES)
        except Undecided:
            raise TooMany from None

    def holds(self, predicate: Callable[[int], bool], number: Number) -> bool:
        """One that looks in a table would take a run for each number. Its answer may be guessed both ways instead."""
        outer, self.in_predicate = self.in_predicate, True
        try:
            return bool(predicate(cast("int", number)))
        except _Opaque:
            key = predicate, number.term
            if key not in self.guesses:
                self.in_predicate = False
                self.guesses[key] = self.choice(f"guess {len(self.guesses)}") == 1
            return self.guesses[key]
        finally:
            self.in_predicate = outer

    @property
    def condition(self) -> Term:
        return all_of(dict.fromkeys(term for term, _ in self.path))


def current_run() -> Run:
    assert Run.current is not None
    return Run.current


def explore(seconds: float) -> Iterator[Run]:
    """The caller makes each run before it takes the next. Together they cover all values."""
    solver = Problem(seconds)
    regions: deque[list[Term]] = deque([[]])
    while regions:
        region = regions.popleft()
        if not solver.allows(region):
            continue
        mentioned = variables_of(all_of(region))
        run = Run(_picker(solver, mentioned))
        yield run
        taken = dict.fromkeys(region)
        for condition, has_other_way in run.path:
            if condition not in taken and has_other_way:
                regions.append([*taken, ~condition])
            taken[condition] = None


def _picker(solver: Problem, mentioned: list[Term]) -> Callable[[Term, int, int], int]:
    values = {term: solver.value(term) for term in mentioned}
    return lambda term, low, high: values.get(term, min(max(1, low), high))


def variables_of(root: Term) -> list[Term]:
    seen: set[Term] = set()
    for term in terms.postorder(root, seen.__contains__):
        seen.add(term)
    return [term for term in seen if term.op == "variable"]


def _width(low: int, high: int) -> int:
    return max(2, *((end if end >= 0 else ~end).bit_length() + 1 for end in (low, high)))


def term_of(number: Any, bits: int) -> Term:
    """The low bits of an int or a Number."""
    return number.term.sext(bits) if type(number) is Number else constant(number, bits)


def _range(number: Any) -> tuple[int, int]:
    return (number.low, number.high) if type(number) is Number else (number, number)


def _value(number: Any) -> Any:
    return number.value if type(number) is Number else number


def _are_integers(a: object, b: object) -> bool:
    return isinstance(a, int) and isinstance(b, int)


def _corners(compute: Callable[[int, int], int], a: Any, b: Any) -> tuple[int, int]:
    ends = [compute(one, other) for one in _range(a) for other in _range(b)]
    return min(ends), max(ends)


def _bitwise_range(name: str, a: Any, b: Any) -> tuple[int, int]:
    limits = [high for low, high in (_range(a), _range(b)) if low >= 0]
    if name == "and" and limits:
        return 0, min(limits)
    top = 1 << max(_width(*_range(a)), _width(*_range(b))) - 1
    return 0 if len(limits) == 2 else -top, top - 1


def _shift_count(count: Any) -> Any:
    """One with a short range. Python itself refuses a negative one."""
    if type(count) is not Number or count < 0 or count > _LONGEST_SHIFT:
        return operator.index(count)
    return Number(count.term, count.value, max(count.low, 0), min(count.high, _LONGEST_SHIFT))


def _arithmetic(name: str, compute: Callable[[int, int], int]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if not _are_integers(a, b):
            return compute(*(operator.index(each) if type(each) is Number else each for each in (a, b)))
        b = _shift_count(b) if name in ("shl", "ashr") else b
        value = compute(_value(a), _value(b))
        low, high = _bitwise_range(name, a, b) if name in ("and", "or", "xor") else _corners(compute, a, b)
        if low == high:
            return value
        bits = max(_width(low, high), _width(*_range(a)), _width(*_range(b)))
        return Number(binary(name, term_of(a, bits), term_of(b, bits)), value, low, high)

    return apply


def _less(a: Any, b: Any) -> bool:
    if not _are_integers(a, b):
        return bool(operator.lt(*(operator.index(each) if type(each) is Number else each for each in (a, b))))
    (low, high), (other_low, other_high) = _range(a), _range(b)
    if high < other_low or low >= other_high:
        return high < other_low
    bits = _width(min(low, other_low), max(high, other_high))
    return current_run().decide(term_of(a, bits).slt(term_of(b, bits)), _value(a) < _value(b))


def _divide(a: Any, b: Any) -> tuple[Any, Any]:
    divisor = operator.index(b) if type(b) is Number else b
    if isinstance(divisor, int) and divisor > 0 and divisor & divisor - 1 == 0:
        return a >> divisor.bit_length() - 1, a & divisor - 1
    return divmod(operator.index(a), divisor)


def _both_ways(apply: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    return apply, lambda a, b: apply(b, a)


class Number:
    def __init__(self, term: Term, value: int, low: int, high: int) -> None:
        current_run().numbers.append(self)
        self.term = term.sext(_width(low, high))
        self.value = value
        self.low = low
        self.high = high

    __class__ = cast("Any", property(lambda self: int))  # for `isinstance`
    __add__, __radd__ = _both_ways(_arithmetic("add", operator.add))
    __sub__, __rsub__ = _both_ways(_arithmetic("sub", operator.sub))
    __mul__, __rmul__ = _both_ways(_arithmetic("mul", operator.mul))
    __and__, __rand__ = _both_ways(_arithmetic("and", operator.and_))
    __or__, __ror__ = _both_ways(_arithmetic("or", operator.or_))
    __xor__, __rxor__ = _both_ways(_arithmetic("xor", operator.xor))
    __lshift__, __rlshift__ = _both_ways(_arithmetic("shl", operator.lshift))
    __rshift__, __rrshift__ = _both_ways(_arithmetic("ashr", operator.rshift))
    __divmod__, __rdivmod__ = _both_ways(_divide)
    __floordiv__, __rfloordiv__ = _both_ways(lambda a, b: _divide(a, b)[0])
    __mod__, __rmod__ = _both_ways(lambda a, b: _divide(a, b)[1])
    __truediv__, __rtruediv__ = _both_ways(lambda a, b: float(a) / float(b))
    __pow__, __rpow__ = _both_ways(lambda a, b: operator.index(a) ** operator.index(b))
    __lt__, __gt__ = _both_ways(_less)
    __ge__, __le__ = _both_ways(lambda a, b: not _less(a, b))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int):
            return isinstance(other, float) and operator.index(self) == other
        low, high = _range(other)
        if high < self.low or low > self.high:
            return False
        bits = _width(min(low, self.low), max(high, self.high))
        return current_run().decide(term_of(self, bits).eq(term_of(other, bits)), self.value == _value(other))

    def __index__(self) -> int:
        if self.high - self.low > MOST_VALUES:
            current_run().limit_values(self.term)
        current_run().decide(self.term.eq(self.value), True)
        current_run().fixed[self.term] = constant(self.value, self.term.bits)
        return self.value

    def __hash__(self) -> int:
        if current_run().in_predicate:
            raise _Opaque
        return hash(operator.index(self))

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return -1 - self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __repr__(self) -> str:
        return repr(operator.index(self))

    def __format__(self, form: str) -> str:
        return format(operator.index(self), form)

    def __getattr__(self, name: str) -> Any:
        return getattr(operator.index(self), name)

    def bit_length(self) -> int:
        """A run for each length is quicker than one question with shifts by it."""
        size, length = abs(self), self.value.bit_length()
        current_run().decide((size.term >> length).eq(0) & (size.term.bit(length - 1) if length else TRUE), True)
        return length

    def bit_count(self) -> Number:
        size = abs(self).term
        return Number(terms.count_ones(size).zext(size.bits + 2), self.value.bit_count(), 0, size.bits)
