"""Proves that an access which steps its base does what the plain access and the addition do.

Such forms are chosen after selection, by tune.indexing, so no pattern covers them.
"""

from __future__ import annotations

from typing import NamedTuple

from backsaw.ir.module import FUNCTION, Global
from backsaw.ir.types import VOID
from backsaw.machine.target import Target
from backsaw.meanings.reading import register_type, trees_of
from backsaw.mir.function import Function
from backsaw.mir.ops import Op
from backsaw.prover.results import Undecided
from backsaw.prover.solver import Problem
from backsaw.prover.terms import Term, all_of, any_of, constant, variable
from backsaw.soundness.claims import Claim
from backsaw.soundness.instances import unit_for
from backsaw.soundness.machine import Machine, Memory
from backsaw.soundness.numbers import Run
from backsaw.soundness.verdicts import MEANINGLESS, PROVED, REFUTED, SAMPLED, Verdict


class Stepping(NamedTuple):
    plain: Op
    form: Op
    is_before: bool

    @property
    def name(self) -> str:
        parts = ["add", self.plain.name] if self.is_before else [self.plain.name, "add"]
        return f"{' then '.join(parts)} -> {self.form.name}"


def added_steppings(target: Target) -> list[Stepping]:
    addressing = target.patterns.addressing
    return [
        Stepping(plain, form, forms is addressing.before)
        for forms in (addressing.before, addressing.after)
        for plain, form in forms.items()
        if form in target.plugin_ops
    ]


def decide_stepping(target: Target, stepping: Stepping, seconds: float) -> Verdict:
    plain, form, word = stepping.plain, stepping.form, target.word
    for op in (plain, form):
        if trees_of(target, op) is None:
            return Verdict(MEANINGLESS, f"`{op.name}` has no meaning")
    sources = [
        variable(each.name, register_type(target, each.type if each.is_register else word).bits) for each in form.args
    ]
    *values, base, step = sources
    unit = unit_for(target)
    function, run = Function(unit, Global(FUNCTION, "f", VOID, 0), target, 0), Run(lambda term, low, high: low)
    theirs, ours = Machine(function, run), Machine(function, run)
    ours.unknowns = theirs.unknowns
    results = theirs.results_of(plain, [*values, base, step if stepping.is_before else constant(0, word.bits)])
    *our_results, new_base = ours.results_of(form, sources)
    claims = [Claim("the new base", base + step, new_base)]
    claims += [Claim("the result", *pair) for pair in zip(results, our_results, strict=True)]
    claims += _memory_claims(theirs.memory, ours.memory, variable("a byte's address", word.bits))
    field, problem = form.args[-1], Problem(seconds)
    lowest, highest = max(field.low, -1 << word.bits - 1), min(field.high, (1 << word.bits - 1) - 1)
    fits = ~step.slt(lowest) & ~constant(highest, word.bits).slt(step) & (step & (field.step & -field.step) - 1).eq(0)
    try:
        if not problem.solve(fits & ~all_of(claim.holds() for claim in claims)):
            return Verdict(PROVED)
    except Undecided as error:
        return Verdict(SAMPLED, str(error))
    claim = next(claim for claim in claims if not problem.value(claim.holds()))
    inputs = {source.name: problem.value(source) for source in sources}
    return Verdict(REFUTED, f"{claim.what} differs", inputs, problem.value(claim.expected), problem.value(claim.actual))


def _memory_claims(theirs: Memory, ours: Memory, byte: Term) -> list[Claim]:
    read = [any_of(load.covers(byte) for load in each.loads) for each in (theirs, ours)]
    written = [any_of(store.covers(byte) for store in each.stores) for each in (theirs, ours)]
    return [
        Claim("whether it reads that byte", read[0], read[1]),
        Claim("whether it writes that byte", written[0], written[1]),
        Claim("that byte afterwards", theirs.byte(byte), ours.byte(byte)),
    ]
