"""Vectors in a target's vector unit. All but this file is loaded by the first function that has a vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from backsaw.machine.target import Target
from backsaw.mir.function import Function

if TYPE_CHECKING:
    from backsaw.vectors.unit import Unit


def add_unit(target: Target, unit: Callable[[], Unit]) -> None:
    """Adds the pass "vectors". `unit` is called for each function that has a vector, so it should keep its answer."""

    def run(function: Function) -> None:
        if function.has_vectors() and "noimplicitfloat" not in function.source.attributes:
            from backsaw.vectors.driver import use_unit

            use_unit(function, unit())

    target.add_pass("protect", run, "vectors", keeps_uses=True)
