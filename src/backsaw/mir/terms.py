"""How a variable of the source follows from machine values: a small tree of generic operations.

A leaf starts as the value that translation gave. Just before selection it follows that value's replacements, and takes
the operation that defines it, so that it can still be worked out if the value is never put in a register.
"""

from __future__ import annotations

from typing import Final, final

from backsaw.ir.types import I64, INTEGER
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, PHYSICAL, STACK, UNDEFINED, Instr, Value
from backsaw.mir.ops import ALL_BITS, Op

DEEPEST: Final = 4  # operations from a variable to the values that it is worked out from

_WORKED_OUT: Final = frozenset(
    [G.ADD, G.SUB, G.MUL, G.AND, G.OR, G.XOR, G.SHL, G.LSHR, G.ASHR, G.SEXT_INREG, G.ZEXT, G.SEXT, G.ANYEXT]
    + [G.EQ, G.NE, G.SLT, G.SLE, G.SGT, G.SGE, G.ULT, G.ULE, G.UGT, G.UGE]
)
_RENAMING: Final = frozenset([G.TRUNC, G.BITCAST, G.MERGE, G.BUILD_VECTOR, G.FREEZE])


@final
class Term:
    """`value` if a place holds that, and otherwise `op` of the `args`. With neither, it is not known."""

    def __init__(self, bits: int, value: Value | None, op: Op | None, args: list[Term]) -> None:
        self.bits = bits
        self.value = value
        self.op = op
        self.args = args
        self.sure_bits = 0  # the low bits of `value` that are right even if no instruction reads them
        self.most_bits = ALL_BITS  # that can be right

    @property
    def right_bits(self) -> int:
        """After selection, which leaves undefined the bits that nothing demands."""
        return 0 if self.value is None else min(max(self.value.demanded, self.sure_bits), self.most_bits)


NO_TERMS: Final[list[Term]] = []
UNKNOWN: Final = Term(0, None, None, NO_TERMS)


def leaf(value: Value) -> Term:
    return Term(value.type.bits, value, None, NO_TERMS)


def constant(number: int) -> Term:
    """It takes the width of what it meets."""
    return Term(0, Value(CONSTANT, I64, (number + (1 << 63)) % (1 << 64) - (1 << 63)), None, NO_TERMS)


def operation(op: Op, bits: int, args: list[Term]) -> Term:
    return Term(bits, None, op, args)


@final
class Resolver:
    """Passes tell it where a value stops meaning what it did."""

    def __init__(self) -> None:
        self.lost: set[Value] = set()
        self.extended: dict[Value, tuple[Value, int]] = {}  # a load's result: what it now stands for, and its own bits
        self.equals: dict[Value, Term] = {}  # better ways to work a value out than its definition
        self.known: dict[Value, Term] = {}

    def follow(self, value: Value) -> Term:
        """A leaf for what has replaced the value."""
        first, previous = value, value
        while value.replacement is not None and value not in self.lost:
            previous, value = value, value.replacement
        if value in self.lost or value.kind == UNDEFINED or value.kind == PHYSICAL:
            return UNKNOWN
        term = Term(first.type.bits, value, None, NO_TERMS)
        extension = self.extended.get(value)
        if extension is not None and previous is not extension[0]:
            term.most_bits = extension[1]
        return term

    def resolve(self, term: Term, depth: int = DEEPEST) -> Term:
        if term.value is not None:
            return self._resolve_value(term.value, depth) if term.bits else term
        if term.op is None:
            return term
        return operation(term.op, term.bits, [self.resolve(arg, depth) for arg in term.args])

    def _resolve_value(self, value: Value, depth: int) -> Term:
        term = self.known.get(value)
        if term is not None:
            return term
        term = self.follow(value)
        made = None if term.value is None else term.value.definition
        if made is not None:
            self._take_definition(term, made, depth)
        equal = None if term.value is None or depth <= 0 else self.equals.get(term.value)
        if equal is not None:
            term.op, term.args = equal.op, [self.resolve(arg, depth - 1) for arg in equal.args]
        if depth > DEEPEST - 2:
            self.known[value] = term
        return term

    def _take_definition(self, term: Term, made: Instr, depth: int) -> None:
        op, access = made.op, made.access
        if op is G.PHI or op is G.COPY:
            term.sure_bits = ALL_BITS
        elif op is G.LOAD or op is G.ZEXTLOAD or op is G.SEXTLOAD:
            assert access is not None
            term.sure_bits = 8 * access.size
            if access.invariant and made.args[0].kind == STACK and term.most_bits == ALL_BITS:  # an argument
                loaded = operation(G.LOAD, term.sure_bits, [leaf(made.args[0])])
                term.op, term.args = G.SEXT if op is G.SEXTLOAD else G.ZEXT, [loaded]
        elif depth > (-DEEPEST if op in _RENAMING else 0) and _can_work_out(made):
            term.op, term.args = op, [self._resolve_value(arg, depth - 1) for arg in made.args]


def _can_work_out(instr: Instr) -> bool:
    return instr.op in _RENAMING or (instr.op in _WORKED_OUT and instr.args[0].type.kind == INTEGER)
