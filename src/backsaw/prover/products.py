"""Hides multiplication from the solver, which cannot see that a long multiplication equals a wide one.

Every product is written out in words, as on paper, and the product of two words becomes an unknown function of them.
If a claim holds for every such function, it holds for multiplication.
"""

from backsaw.prover.terms import TRUE, Term, choose, concat, constant, intern, postorder, rebuilt


def without_products(formula: Term, word: int) -> Term | None:
    """A formula that can be satisfied if `formula` can, or None if no product of unknowns is wider than a word."""
    rewritten: dict[Term, Term] = {}
    products = _Products(word)
    is_worthwhile = False
    for term in postorder(formula, rewritten.__contains__):
        operands = [rewritten[operand] for operand in term.operands]
        if term.op == "mul" and term.bits >= word and not operands[1].is_constant:
            rewritten[term] = products.long(*operands)
            is_worthwhile |= term.bits > word
        else:
            rewritten[term] = rebuilt(term, operands)
    return rewritten[formula] & products.facts if is_worthwhile else None


class _Products:
    def __init__(self, word: int) -> None:
        self._word = word
        self.facts = TRUE

    def long(self, a: Term, b: Term) -> Term:
        total = constant(0, a.bits)
        if a.op == "sext" or b.op == "sext":  # a negative number is its bits, less a power of two
            a, b = (a, b) if a.op == "sext" else (b, a)
            narrow = a.operands[0]
            return self.long(narrow.zext(a.bits), b) - choose(narrow.bit(-1), b << narrow.bits, total)
        for low, x in self._words(a):
            for other_low, y in self._words(b):
                if low + other_low < a.bits:
                    total += self._short(x, y).zext(a.bits) << low + other_low
        return total

    def _words(self, x: Term) -> list[tuple[int, Term]]:
        lows = range(0, x.bits, self._word)
        words = ((low, x.extract(low, min(self._word, x.bits - low)).zext(self._word)) for low in lows)
        return [(low, word) for low, word in words if word is not constant(0, self._word)]

    def _short(self, x: Term, y: Term) -> Term:
        product, swapped = (intern("apply", 2 * x.bits, (concat(*pair),), name="product") for pair in ((x, y), (y, x)))
        is_bounded = product.ult(((1 << x.bits) - 1) ** 2 + 1)
        self.facts &= product.eq(swapped) & product.eq(0).eq(x.eq(0) | y.eq(0)) & is_bounded
        return product
