"""Decides one pattern."""

from __future__ import annotations

import copy
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from backsaw.errors import Unsupported
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT
from backsaw.mir.unit import Unit
from backsaw.prover.results import Undecided
from backsaw.prover.solver import Problem, is_possible
from backsaw.prover.terms import TRUE, Term, all_of, any_of, signed
from backsaw.select import tables
from backsaw.select.tables import Matcher, Node
from backsaw.soundness.claims import Claim, Comparison
from backsaw.soundness.instances import AsksForKind, Instance
from backsaw.soundness.machine import Meaningless, Misfit
from backsaw.soundness.normal_form import normalized, with_unknown_products
from backsaw.soundness.numbers import Excluded, Run, TooMany, explore, term_of, variables_of

PROVED, SAMPLED, REFUTED, MEANINGLESS, UNUSED = "proved", "sampled", "refuted", "without a meaning", "unused"
MOST_RUNS = 1200  # of one pattern, each for a set of constants
MOST_GUESSES = 20
SAMPLES = 500
SAMPLE_SECONDS = 0.2  # after which a sample's registers get values too
_HIDDEN = ("unknown ", "choice ", "guess ", "register of ", "uses of ", "kind of ", "is busy", "is small")


@dataclass
class Verdict:
    status: str
    reason: str = ""
    inputs: dict[str, int] = field(default_factory=dict)
    expected: int | None = None
    actual: int | None = None
    is_guarded: bool = False  # by code that asks more than an instance can tell


class Mode(NamedTuple):
    """Whatever is left out admits more cases than can occur: a proof still stands, but a refutation does not."""

    guard: bool = True
    rivals: bool = False  # only where no better pattern matches
    constants: bool = False  # in every hole; without them, a run that could tell starts over


_EXACT = Mode(rivals=True, constants=True)


class Trial:
    def __init__(self, unit: Unit, matcher: Matcher, is_test: bool, seconds: float) -> None:
        self.unit = unit
        self.matcher = matcher
        self.is_test = is_test
        self.seconds = seconds
        self.has_matched = False
        self._multiplies = _multiplies(matcher.source)
        self.has_code = matcher.when is not None or matcher.result is None
        self.has_code |= any(_has_code(node) for node in (matcher.source, matcher.result) if node is not None)

    def decide(self) -> Verdict:
        verdict = self._attempt(Mode())
        if verdict.status == REFUTED:
            verdict = self._attempt(_EXACT)
        if verdict.is_guarded and self._attempt(Mode(guard=False)).status == PROVED:
            return Verdict(PROVED)
        if verdict.status != SAMPLED:
            return verdict
        try:
            sampled = self._judge(_samples(), _EXACT)
        except Undecided as error:
            return Verdict(MEANINGLESS, str(error))
        if sampled.status == UNUSED and not self.has_matched:
            return Verdict(MEANINGLESS, f"{verdict.reason}, and no sample matches it")
        return sampled if sampled.status in (REFUTED, MEANINGLESS) else verdict

    def _attempt(self, mode: Mode) -> Verdict:
        runs = explore(self.seconds)
        try:
            verdict = self._judge(islice(runs, MOST_RUNS), mode)
            is_open = verdict.status in (PROVED, UNUSED) and next(runs, None) is not None
        except AsksForKind:
            return self._attempt(mode._replace(constants=True))
        except TooMany:
            is_open = True
        except Undecided as error:
            return Verdict(SAMPLED, str(error))
        return Verdict(SAMPLED, "its constants are too many to try each") if is_open else verdict

    def _judge(self, runs: Iterator[Run], mode: Mode) -> Verdict:
        matcher, has_matched = self.matcher, False
        if not mode.guard:
            matcher = copy.copy(matcher)
            matcher.when, matcher.source = None, _unguarded(matcher.source)
        for run in runs:
            try:
                instance = Instance(self.unit, matcher, run, self.has_code or mode.rivals, mode.constants)
                claims = self._claims(instance, matcher, mode)
                found = self._refutation(instance, claims)
            except Excluded:
                claims, found = [], None
            except Meaningless as error:
                return Verdict(MEANINGLESS, str(error))
            if found is not None:
                return found
            if run.unmodelled and not run.is_sample:
                return Verdict(SAMPLED, run.unmodelled, is_guarded=True)
            has_matched = has_matched or bool(claims)
            self.has_matched |= has_matched
        return Verdict(PROVED if has_matched else UNUSED)

    def _claims(self, instance: Instance, matcher: Matcher, mode: Mode) -> list[Claim]:
        try:
            return Comparison(instance, matcher, self.is_test, mode.rivals).claims
        except Misfit as misfit:
            number = term_of(misfit.number, 65)
            return [Claim(f"!{misfit}", ~number, number)]
        except Exception as error:
            if isinstance(error, (Meaningless, Undecided)):
                raise
            if isinstance(error, Unsupported):
                raise Meaningless(str(error)) from None
            if isinstance(error, TypeError) and not instance.run.is_sample:
                raise Undecided(f"its code takes only plain numbers: {error}") from None
            return [Claim(f"!raises {type(error).__name__}: {error}", TRUE, ~TRUE)]

    def _refutation(self, instance: Instance, claims: list[Claim]) -> Verdict | None:
        goal = normalized(all_of(claim.holds() for claim in claims), instance.run.fixed)
        if goal is TRUE:
            return None
        problem = Problem(SAMPLE_SECONDS if instance.run.is_sample else self.seconds)
        question = instance.run.condition & normalized(instance.assumed, instance.run.fixed) & ~goal
        looser = with_unknown_products(question) if self._multiplies else question
        if looser is not question and not is_possible(looser, self.seconds):
            return None
        if not _has_example(problem, question, instance.run):
            return None
        claim = next(claim for claim in claims if not problem.value(claim.holds()))
        inputs = {
            each.name: problem.value(each)
            for each in sorted(
                variables_of(claim.expected.eq(claim.actual) & claim.actual.eq(0)), key=lambda each: each.name
            )
            if not each.name.startswith(_HIDDEN) and each not in instance.run.inputs
        }
        for slot, value in instance.holes.items():
            inputs[instance.names[slot]] = problem.value(instance.term(value))
        for term, sampled in instance.run.inputs.items():
            if "bits " in term.name or term.name.startswith("condition"):
                inputs[term.name] = sampled if instance.run.is_sample else problem.value(term)
        inputs = {name: n for name, n in inputs.items() if "bits read" not in name or n < instance.word.bits}
        if claim.what.startswith("!"):
            number = f"{signed(problem.value(claim.actual), 65)} " if claim.actual.bits > 1 else "it "
            return Verdict(REFUTED, number + claim.what[1:], inputs)
        return Verdict(
            REFUTED, f"{claim.what} differs", inputs, problem.value(claim.expected), problem.value(claim.actual)
        )


def _has_example(problem: Problem, question: Term, run: Run) -> bool:
    """One in which each guess about a table is true."""
    for _ in range(MOST_GUESSES):
        try:
            if not problem.solve(question):
                return False
        except Undecided:
            if not run.is_sample:
                raise
            return any(problem.allows(pins) for pins in _pinned(question))
        answers = [(term, signed(problem.value(term), term.bits), table) for table, term in run.guesses]
        wrong = [term.eq(number) for term, number, table in answers if table(number) != run.guesses[table, term]]
        if not wrong:
            return True
        question = ~any_of(wrong)
    raise Undecided("it rests on a table of constants")


def _has_code(node: Node) -> bool:
    is_code = node.accepts is not None and node.value_kind != CONSTANT
    return is_code or node.kind == tables.COMPUTED or any(map(_has_code, node.children))


def _multiplies(node: Node) -> bool:
    return node.op in (G.MUL, G.SMULO, G.UMULO) or any(map(_multiplies, node.children))


def _unguarded(node: Node) -> Node:
    made = copy.copy(node)
    made.accepts = node.accepts if node.value_kind == CONSTANT else None
    made.children = [_unguarded(child) for child in node.children]
    return made


def _awkward(source: random.Random, bits: int) -> int:
    """Small numbers, single bits, runs of ones and their neighbours, or any."""
    low, high = sorted(source.randrange(bits + 1) for _ in range(2))
    number = source.choice([low, 1 << low, (1 << high) - (1 << low), (1 << high) - 1, source.getrandbits(high or 1)])
    return (number + source.choice([0, 0, 0, 1, -1])) * source.choice([1, 1, -1])


def _samples() -> Iterator[Run]:
    source = random.Random(1)
    for _ in range(SAMPLES):
        yield Run(lambda term, low, high: low + (_awkward(source, term.bits) - low) % (high - low + 1), True)


def _pinned(question: Term) -> Iterator[list[Term]]:
    source, names = random.Random(1), sorted(variables_of(question), key=lambda each: each.name)
    for _ in range(8):
        yield [each.eq(_awkward(source, each.bits)) for each in names if each.bits >= 32]
