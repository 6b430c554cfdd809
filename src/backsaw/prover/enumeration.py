"""Decides a function that has no calls, and no loops but atomic retries, one sequence of accesses at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from backsaw.prover.abi import Call
from backsaw.prover.atomicity import Claim
from backsaw.prover.claims import REWRITES, Comparison
from backsaw.prover.counterexamples import counterexample
from backsaw.prover.explore import UNROLLED_ROUNDS, Ending, Explorer, Method
from backsaw.prover.flow import Flow
from backsaw.prover.products import without_products
from backsaw.prover.results import Result, Undecided
from backsaw.prover.solver import example_of, is_possible
from backsaw.prover.spec import Atomic, Interpreter, Run
from backsaw.prover.state import Setting, State
from backsaw.prover.task import Task
from backsaw.prover.terms import FALSE, Term, all_of


class Enumeration:
    def __init__(self, task: Task, flow: Flow) -> None:
        image = flow.image
        self._task = task
        self._flow = flow
        self._symbol = task.symbol
        self._call = Call(flow.isa, task.function, task.body, task.layout)
        interpreter = Interpreter(task, image)
        self._runs = interpreter.run(self._call.arguments)
        self._may_rewrite = interpreter.promises.allows_rewriting
        setting = Setting(flow.isa, image, self._seconds, frozenset(self._call.writable))
        self._entry = State(setting, flow.start, flow.isa.entry_registers(image, flow.start) | self._call.values)
        steps = [step for run in self._runs for step in run.steps]
        self._mixed = any(isinstance(step, Atomic) for step in steps) and (
            any(len(run.steps) > 1 for run in self._runs) or not all(isinstance(step, Atomic) for step in steps)
        )
        self._multiplies = "mul" in task.text
        self._notes: set[str] = set()

    @property
    def _seconds(self) -> float:
        self._task.budget.check()
        return min(self._task.seconds, self._task.budget.seconds)

    def decide(self, proved: Result) -> Result:
        doubt = self._doubt("induction")
        if doubt is None:
            return replace(proved, notes=sorted(self._notes))
        for comparison, run, ending in self._comparisons("unrolled"):
            if refuted := self._refutation(comparison, run, ending, proved):
                return refuted
        if any(loop.retries for loop in self._flow.loops.values()) and self._doubt("peeled") is None:
            return replace(proved, notes=sorted(self._notes))
        raise Undecided(
            self._doubt("unrolled", lenient=True) or f"bounded only: {UNROLLED_ROUNDS} rounds show no fault"
        )

    def _comparisons(self, method: Method) -> Iterator[tuple[Comparison, Run, Ending]]:
        explorer = Explorer(self._flow, method)
        endings = sorted(explorer.run(self._entry), key=lambda ending: len(ending.state.events))
        self._notes = explorer.notes
        for ending in endings:
            for run in self._runs:
                yield Comparison(self._call, self._entry, run, ending, self._mixed), run, ending

    def _doubt(self, method: Method, lenient: bool = False) -> str | None:
        """Why this is no proof, if it is not."""
        for comparison, _, ending in self._comparisons(method):
            claims = comparison.preconditions + comparison.claims
            if ending.kind == "cut off":
                claims = [] if lenient else [Claim(FALSE, "a loop is cut off")]
            failure = comparison.premise & ~all_of(claim.holds for claim in claims)
            if self._may_happen(failure):
                return self._explain(claims, failure) if lenient else ""
            if comparison.notes and is_possible(comparison.premise, self._seconds):
                self._notes.update(comparison.notes)
        return None

    def _may_happen(self, failure: Term) -> bool:
        looser = without_products(failure, self._flow.isa.bits) if self._multiplies else None
        return (looser is None or is_possible(looser, self._seconds)) and is_possible(failure, self._seconds)

    def _explain(self, claims: list[Claim], failure: Term) -> str:
        claim = self._first_failed(claims, failure)
        if claim.property is None:
            return claim.message
        return f"{claim.message}, unless the code relies on an undef, a frozen poison or a promise in the IR"

    def _first_failed(self, claims: list[Claim], failure: Term) -> Claim:
        model = example_of(failure, self._seconds)
        assert model
        return next(claim for claim in claims if not model.value(claim.holds))

    def _refutation(self, comparison: Comparison, run: Run, ending: Ending, result: Result) -> Result | None:
        claims = [c for c in comparison.claims if c.property and not (c.message == REWRITES and self._may_rewrite)]
        premise = comparison.premise & ~run.has_chosen & run.is_faithful
        premise &= all_of(claim.holds for claim in comparison.preconditions)
        failure = premise & ~all_of(claim.holds for claim in claims)
        if not is_possible(failure, self._seconds):
            return None
        claim = self._first_failed(claims, failure)
        # The earlier claims hold in the example, so that it shows one fault.
        failure = premise & all_of(each.holds for each in claims[: claims.index(claim)]) & ~claim.holds
        example = counterexample(claim, failure, self._call, self._entry, ending.state, self._symbol)
        code = self._flow.lines(claim.culprits)
        return replace(result, status="refuted", reason=claim.message, counterexample=example, code=code)
