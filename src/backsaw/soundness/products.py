"""Brings products into one form, since the solver cannot see that two multipliers agree."""

from functools import cache

from backsaw.prover import terms
from backsaw.prover.terms import Term, binary, choose, postorder

_UPWARD = ("add", "sub", "mul", "and", "or", "xor")  # no bit of the result depends on a higher one


def normalized(root: Term) -> Term:
    """The low bits of a product become the product of the low bits, and its factors come in a fixed order."""
    rewritten: dict[Term, Term] = {}
    order: dict[Term, int] = {}

    def combine(op: str, a: Term, b: Term) -> Term:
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
        else:
            rewritten[term] = combine("mul", *operands) if term.op == "mul" else terms.rebuilt(term, operands)
    return rewritten[root]
