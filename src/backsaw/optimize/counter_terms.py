"""Tells debug information how to work out a loop's values from a counter that strength reduction has kept.

If `p` starts at `a` and steps by 4, then an `i` that counted from 0 is `(p - a) / 4`, while something still holds `a`.
"""

from __future__ import annotations

from backsaw.mir import generic as G
from backsaw.mir.terms import Resolver, Term, constant, leaf, operation
from backsaw.optimize.affine import Affine, Counter, Induction


def describe_by_counters(induction: Induction, resolver: Resolver) -> None:
    kept = [counter for counter in induction.counters if counter.is_needed and counter.form.stride]
    own = [counter.phi for counter in kept]
    for value, form in induction.forms.items():
        fewest = -1
        for counter in [] if value in own else kept:
            rest = _rest(form, counter)
            if rest is not None and (fewest < 0 or len(rest.terms) < fewest):
                fewest = len(rest.terms)
                resolver.equals[value] = _from_counter(form, counter, rest, induction.bits)


def _rest(form: Affine, counter: Counter) -> Affine | None:
    """What the value adds to a multiple of the counter; if it is no multiple, what the counter started at."""
    if form.factor is not counter.form.factor:
        return None
    if form.stride % counter.form.stride == 0:
        return form.plus(counter.form, -(form.stride // counter.form.stride))
    return counter.form if form.factor is None else None


def _from_counter(form: Affine, counter: Counter, rest: Affine, bits: int) -> Term:
    stride = counter.form.stride
    if form.stride % stride == 0:
        return _sum(_times(leaf(counter.phi), form.stride // stride, bits), rest, bits)
    rounds = operation(G.SDIV, bits, [_sum(leaf(counter.phi), rest.times(-1), bits), constant(stride)])
    return _sum(_times(rounds, form.stride, bits), form, bits)


def _times(term: Term, factor: int, bits: int) -> Term:
    return term if factor == 1 else operation(G.MUL, bits, [term, constant(factor)])


def _sum(term: Term, form: Affine, bits: int) -> Term:
    """With the part of `form` that does not change."""
    for value, factor in form.terms.items():
        term = operation(G.ADD if factor > 0 else G.SUB, bits, [term, _times(leaf(value), abs(factor), bits)])
    return operation(G.ADD, bits, [term, constant(form.offset)]) if form.offset or term.op is None else term
