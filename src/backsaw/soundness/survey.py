"""Gives each integer pattern of a target a verdict. The package must have been imported uncompiled."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import backsaw
from backsaw.driver.configure import build_target
from backsaw.driver.workers import run_in_workers
from backsaw.machine.options import Options
from backsaw.mir import code
from backsaw.mir import generic as G
from backsaw.mir.ops import WITNESS, Field, Op, Tree
from backsaw.plugins.loader import blaming
from backsaw.plugins.validate import is_on_vectors
from backsaw.select.patterns import TESTED, Pattern, boolean
from backsaw.select.tables import Matcher, table_for, tests_for
from backsaw.soundness.instances import is_integer, unit_for
from backsaw.soundness.lanes import decide_by_lane
from backsaw.soundness.numbers import Number, current_run
from backsaw.soundness.stepping import Stepping, added_steppings, decide_stepping
from backsaw.soundness.verdicts import MEANINGLESS, PROVED, REFUTED, SAMPLED, UNUSED, Trial, Verdict

_PACKAGE = Path(backsaw.__file__).parent
_WORST_FIRST = [REFUTED, MEANINGLESS, SAMPLED, PROVED, UNUSED]
_fits = Field.fits


def _fits_any(field: Field, number: Any) -> bool:
    """`Field.fits` remembers its answers, which would take a run for each number."""
    if type(number) is not Number:
        return _fits(field, number)
    is_in_range = field.low <= number <= field.high and not number % field.step
    return is_in_range and (field.accepts is None or current_run().holds(field.accepts, number))


def _shown(verdict: Verdict) -> dict[str, Any]:
    return {key: value for key, value in asdict(verdict).items() if key != "is_guarded"}


def _reads_flags(matcher: Matcher) -> bool:
    return matcher.source.op is boolean or any(node.value_kind == TESTED for node in matcher.source.children)


class Survey:
    def __init__(self, options: Options, seconds: float) -> None:
        Field.fits = _fits_any  # type: ignore[method-assign, assignment]
        vars(code)["_SHARED_BELOW"] = -1 << 256  # looking for a shared immediate would take a run for each number too
        self.seconds = seconds
        self.places: dict[object, tuple[str, int, bool]] = {}  # file, line, and whether a plug-in led there
        token = WITNESS.set(self._note)
        try:
            self.target = build_target(options)
        finally:
            WITNESS.reset(token)
        patterns = dict.fromkeys(self.target.patterns.all())
        self.integers = [pattern for pattern in patterns if is_integer(self._matchers(pattern)[0].source)]
        if not any(map(self._is_test, self.integers)):  # only floats set its flags
            self.integers = [pattern for pattern in self.integers if not _reads_flags(self._matchers(pattern)[0])]

    def _is_test(self, pattern: Pattern) -> bool:
        return any(pattern in group for group in self.target.patterns.tests.values())

    def _matchers(self, pattern: Pattern) -> list[Matcher]:
        """One for each order of its operands."""
        source, table = pattern.source, tests_for if self._is_test(pattern) else table_for
        ops = dict.fromkeys([source.op, source.op.swapped or source.op] if isinstance(source, Tree) else [G.COPY])
        return [each for op in ops for each in table(self.target.patterns, op).matchers if each.pattern is pattern]

    def name_of(self, pattern: Pattern) -> str:
        return self._matchers(pattern)[0].name

    def _note(self, declared: object) -> None:
        """A pattern stands at the innermost line of its plug-in, or else of its target."""
        if not isinstance(declared, (Pattern, Op)):
            return
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())]
        loading = [at for at, (file, _) in enumerate(lines) if Path(file).parent == _PACKAGE / "plugins"]
        own = [
            each
            for each in lines[: max(loading, default=0)]
            if not Path(each[0]).is_relative_to(_PACKAGE) and "<" not in each[0]
        ]
        built_in = [each for each in lines if Path(each[0]).is_relative_to(_PACKAGE / "targets")]
        if own or isinstance(declared, Pattern):
            self.places[declared] = (*(own or built_in)[0], bool(own))

    def results(self, only_plugins: bool, jobs: int, progress: Callable[[float], None]) -> list[dict[str, Any]]:
        added = [pattern for pattern in dict.fromkeys(self.target.patterns.all()) if self.places[pattern][2]]
        chosen = list(dict.fromkeys(added if only_plugins else self.integers + added))
        found = run_in_workers(lambda number: self._result(chosen[number]), [1] * len(chosen), jobs, progress)
        stepping = [self._stepping_result(each) for each in added_steppings(self.target)]
        return [result for result in found if result["plugin"] or result["status"] != UNUSED] + stepping

    def _stepping_result(self, stepping: Stepping) -> dict[str, Any]:
        file, line, _ = self.places.get(stepping.form, (self.target.options.plugins[-1], 1, True))
        about = {"file": file, "line": line, "pattern": stepping.name, "plugin": True}
        return about | _shown(decide_stepping(self.target, stepping, self.seconds))

    def verdict(self, pattern: Pattern) -> Verdict:
        if is_on_vectors(pattern):
            return decide_by_lane(self.target, pattern, self.seconds)
        if not is_integer(self._matchers(pattern)[0].source):
            return Verdict(MEANINGLESS, "only patterns on integers can be proved")
        worst = Verdict(UNUSED, "it matches nothing that is legal here, or another pattern always wins")
        for matcher in self._matchers(pattern):
            if worst.status not in (REFUTED, MEANINGLESS):
                with blaming(self.target.options):
                    found = Trial(unit_for(self.target), matcher, self._is_test(pattern), self.seconds).decide()
                worst = min(worst, found, key=lambda verdict: _WORST_FIRST.index(verdict.status))
        return worst

    def _result(self, pattern: Pattern) -> dict[str, Any]:
        file, line, is_added = self.places[pattern]
        about = {"file": file, "line": line, "pattern": self.name_of(pattern), "plugin": is_added}
        return about | _shown(self.verdict(pattern))
