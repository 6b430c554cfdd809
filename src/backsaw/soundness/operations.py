"""The generic integer operations, as terms."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.mir import generic as G
from backsaw.mir.ops import Op
from backsaw.prover import terms
from backsaw.prover.terms import TRUE, Term, binary, choose, concat, constant

Extension = Callable[[Term, int], Term]


def _product(extend: Extension, a: Term, b: Term) -> Term:
    return extend(a, 2 * a.bits) * extend(b, 2 * a.bits)


def _funnel(a: Term, b: Term, amount: Term, is_left: bool) -> Term:
    count = (binary("urem", amount, a.bits) if a.bits & a.bits - 1 else amount & a.bits - 1).zext(2 * a.bits)
    return (concat(a, b) << count).extract(a.bits, a.bits) if is_left else (concat(a, b) >> count).zext(a.bits)


def _sign_extended(a: Term, kept: Term) -> Term:
    if kept.is_constant and 0 < kept.number <= a.bits:
        return a.zext(kept.number).sext(a.bits)
    spare = -kept + a.bits
    return (a << spare).ashr(spare)


def _overflowing(name: str, extend: Extension) -> Callable[..., list[Term]]:
    """With a third source, it is a carry or a borrow."""

    def compute(a: Term, b: Term, *carry: Term) -> list[Term]:
        bits = 2 * a.bits if name == "mul" else a.bits + 2
        exact = binary(name, extend(a, bits), extend(b, bits))
        for each in carry:
            exact = binary(name, exact, each.zext(bits))
        return [exact.zext(a.bits), ~extend(exact.zext(a.bits), bits).eq(exact)]

    return compute


def _saturating(name: str, extend: Extension) -> Callable[[Term, Term], Term]:
    def compute(a: Term, b: Term) -> Term:
        exact = binary(name, extend(a, 2 * a.bits + 1), extend(b, 2 * a.bits + 1))
        most = constant(-1, a.bits) >> (extend is Term.sext)
        return choose(
            extend(exact.zext(a.bits), exact.bits).eq(exact), exact.zext(a.bits), most ^ exact.bit(-1).sext(a.bits)
        )

    return compute


def _halves(whole: Term) -> list[Term]:
    return [whole.zext(whole.bits // 2), whole.extract(whole.bits // 2, whole.bits // 2)]


def _plain(name: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: binary(name, a, b)


# A boolean is one bit here.
OPERATIONS: dict[Op, Callable[..., Term | list[Term]]] = {
    **{G.BY_NAME[name]: _plain(name) for name in terms.FOLDS},
    G.UREM: lambda a, b: a - binary("udiv", a, b) * b,  # as a target without the instruction finds it
    G.SREM: lambda a, b: a - binary("sdiv", a, b) * b,
    G.NE: lambda a, b: ~a.eq(b),
    G.SGE: lambda a, b: ~a.slt(b),
    G.SGT: lambda a, b: b.slt(a),
    G.SLE: lambda a, b: ~b.slt(a),
    G.UGE: lambda a, b: ~a.ult(b),
    G.UGT: lambda a, b: b.ult(a),
    G.ULE: lambda a, b: ~b.ult(a),
    G.UMULH: lambda a, b: _halves(_product(Term.zext, a, b))[1],
    G.SMULH: lambda a, b: _halves(_product(Term.sext, a, b))[1],
    G.ROTL: lambda a, amount: _funnel(a, a, amount, True),
    G.ROTR: lambda a, amount: _funnel(a, a, amount, False),
    G.FSHL: lambda a, b, amount: _funnel(a, b, amount, True),
    G.FSHR: lambda a, b, amount: _funnel(a, b, amount, False),
    G.SMIN: lambda a, b: choose(a.slt(b), a, b),
    G.SMAX: lambda a, b: choose(a.slt(b), b, a),
    G.UMIN: lambda a, b: choose(a.ult(b), a, b),
    G.UMAX: lambda a, b: choose(a.ult(b), b, a),
    G.ABS: lambda a: choose(a.bit(-1), -a, a),
    G.CTLZ: terms.leading_zeros,
    G.CTTZ: terms.trailing_zeros,
    G.CTPOP: terms.count_ones,
    G.BSWAP: lambda a: terms.reverse(a, 8),
    G.BITREVERSE: lambda a: terms.reverse(a, 1),
    G.SEXT_INREG: _sign_extended,
    G.SELECT: lambda test, a, b: choose(~test.eq(0), a, b),
    G.UADDSAT: _saturating("add", Term.zext),
    G.SADDSAT: _saturating("add", Term.sext),
    G.USUBSAT: _saturating("sub", Term.zext),
    G.SSUBSAT: _saturating("sub", Term.sext),
    G.USHLSAT: _saturating("shl", Term.zext),
    G.SSHLSAT: _saturating("shl", Term.sext),
    G.UADDO: _overflowing("add", Term.zext),
    G.SADDO: _overflowing("add", Term.sext),
    G.USUBO: _overflowing("sub", Term.zext),
    G.SSUBO: _overflowing("sub", Term.sext),
    G.UMULO: _overflowing("mul", Term.zext),
    G.SMULO: _overflowing("mul", Term.sext),
    G.ADD_CARRY: _overflowing("add", Term.zext),
    G.SUB_BORROW: _overflowing("sub", Term.zext),
    G.ADD_PAIR: lambda a, b, c, d: _halves(concat(b, a) + concat(d, c)),
    G.SUB_PAIR: lambda a, b, c, d: _halves(concat(b, a) - concat(d, c)),
    G.ULT_PAIR: lambda a, b, c, d: concat(b, a).ult(concat(d, c)),
    G.SLT_PAIR: lambda a, b, c, d: concat(b, a).slt(concat(d, c)),
    G.UMUL_PAIR: lambda a, b: _halves(_product(Term.zext, a, b)),
    G.SMUL_PAIR: lambda a, b: _halves(_product(Term.sext, a, b)),
    **dict.fromkeys([G.COPY, G.ZEXT, G.TRUNC], lambda a: a),
}
_SHIFTS = (G.SHL, G.LSHR, G.ASHR, G.USHLSAT, G.SSHLSAT)
_WITH_AMOUNT = (*_SHIFTS, G.ROTL, G.ROTR, G.FSHL, G.FSHR, G.SEXT_INREG)


def compute(op: Op, widths: list[int], args: list[Term]) -> list[Term]:
    if op is G.SEXT:
        return [args[0].sext(widths[0])]
    if op in _WITH_AMOUNT:
        args = [*args[:-1], args[-1].zext(args[0].bits)]
    found = OPERATIONS[op](*args)
    return [term.zext(bits) for term, bits in zip(found if isinstance(found, list) else [found], widths, strict=True)]


def is_defined(op: Op, args: list[Term]) -> Term:
    """Elsewhere the operation may give any value."""
    if op in _SHIFTS:
        return args[1].ult(args[0].bits)
    if op is G.SEXT_INREG:
        return (args[1] - 1).ult(args[0].bits)
    if op is G.UDIV or op is G.UREM:
        return ~args[1].eq(0)
    if op is G.SDIV or op is G.SREM:
        return ~args[1].eq(0) & ~(args[0].eq(1 << args[0].bits - 1) & args[1].eq(-1))
    return TRUE
