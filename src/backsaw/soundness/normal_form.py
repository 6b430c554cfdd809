"""Brings sums and products into one form, since the solver cannot see that two adders or multipliers agree."""

from collections import Counter
from functools import cache

from backsaw.prover import terms
from backsaw.prover.terms import Term, binary, choose, postorder

_UPWARD = ("add", "sub", "mul", "and", "or", "xor")  # no bit of the result depends on a higher one


def _by_shifts(x: Term, factor: int) -> Term:
    """With the fewest terms, as a compiler would do it."""
    total, shift = terms.constant(0, x.bits), 0
    while factor and shift < x.bits:
        if factor & 1:
            total, factor = (total - (x << shift), factor + 1) if factor & 2 else (total + (x << shift), factor - 1)
        factor, shift = factor >> 1, shift + 1
    return total


def _cancelled(a: Term, b: Term) -> Term:
    """Whether two sums are equal, without the terms that they share."""
    left, right = _summands(a), _summands(b)
    shared = left & right
    sides = (sum((side - shared).elements(), terms.constant(0, a.bits)) for side in (left, right))
    return binary("eq", *sides) if shared else a.eq(b)


def _summands(term: Term) -> Counter[Term]:
    return _summands(term.operands[0]) + _summands(term.operands[1]) if term.op == "add" else Counter([term])


def normalized(root: Term, fixed: dict[Term, Term]) -> Term:
    """The low bits of a product become the product of the low bits, and its factors come in a fixed order."""
    rewritten = dict(fixed)
    order: dict[Term, int] = {}

    def combine(op: str, a: Term, b: Term) -> Term:
        if op == "mul" and b.is_constant:
            return _by_shifts(a, b.number)
        is_sorted = order.setdefault(a, len(order)) <= order.setdefault(b, len(order))
        return binary(op, a, b) if is_sorted or op != "mul" else binary(op, b, a)

    @cache
    def low(term: Term, bits: int) -> Term:
        if bits < term.bits and term.op in _UPWARD:
            return combine(term.op, low(term.operands[0], bits), low(term.operands[1], bits))
        if bits < term.bits and term.op == "choose":
            return choose(term.operands[0], low(term.operands[1], bits), low(term.operands[2], bits))
        if term.op in ("sext", "concat") and bits <= term.operands[-1].bits:
            return low(term.operands[-1], bits)
        return term.extract(0, bits)

    for term in postorder(root, rewritten.__contains__):
        operands = [rewritten[operand] for operand in term.operands]
        if term.op == "extract" and term.number == 0:
            rewritten[term] = low(operands[0], term.bits)
        elif term.op == "eq":
            rewritten[term] = _cancelled(*operands)
        else:
            rewritten[term] = combine("mul", *operands) if term.op == "mul" else terms.rebuilt(term, operands)
    return rewritten[root]


def with_unknown_products(root: Term) -> Term:
    """Each product becomes an unknown function of its factors. Then the solver need only see that those agree."""
    rewritten: dict[Term, Term] = {}
    for term in postorder(root, rewritten.__contains__):
        operands = [rewritten[operand] for operand in term.operands]
        if term.op == "mul":
            a, b = operands
            factors = choose(a.ult(b), terms.concat(a, b), terms.concat(b, a))
            rewritten[term] = terms.intern("apply", term.bits, (factors,), name="product")
        else:
            rewritten[term] = terms.rebuilt(term, operands)
    return rewritten[root]
