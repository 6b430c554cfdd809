"""Compiles minsize functions together, so that they can share outlined routines.

A cohort is one piece of work, and follows from the module alone, so the output does not depend on who does that work.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from backsaw.mir.function import Function
from backsaw.pipeline import passes_of, run_passes

LARGEST: Final = 2000  # functions; their text is no measure, as -g lengthens it
PASS: Final = "outline"


@final
class Halves:
    """What takes a function up to the pass, and what takes a function or a routine on from there."""

    def __init__(self, before: Callable[[Function], None], after: Callable[[Function], None]) -> None:
        self.before = before
        self.after = after


def form_cohorts(numbers: list[int]) -> list[list[int]]:
    count = -(-len(numbers) // LARGEST)
    return [numbers[len(numbers) * at // count : len(numbers) * (at + 1) // count] for at in range(count)]


def compile_cohort(functions: list[Function], numbering: int, halves: Halves) -> list[Function]:
    """Gives the routines. No function's number is as high as `numbering`."""
    from backsaw.late.outlining.routines import plan_outlining

    for function in functions:
        halves.before(function)
    routines = plan_outlining(functions, numbering)
    for function in functions + routines:
        halves.after(function)
    return routines


def _before(function: Function) -> None:
    passes = passes_of(function.target)
    run_passes(function, passes[: [step.name for step in passes].index(PASS)])


def _after(function: Function) -> None:
    passes = passes_of(function.target)
    run_passes(function, passes[[step.name for step in passes].index(PASS) :])


WHOLE_PIPELINE: Final = Halves(_before, _after)
