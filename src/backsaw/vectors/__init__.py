"""Vectors in a target's vector unit. All but this file is loaded by the first function that has a vector."""

from __future__ import annotations

from importlib import import_module

from backsaw.machine.target import Target
from backsaw.mir.function import Function
from backsaw.stdlib import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from backsaw.vectors.unit import Unit


class _Used:
    unit: Unit | None = None
    extend: Callable[[Unit], Unit] | None = None


def add_unit(target: Target, module: str) -> None:
    """Adds the pass "vectors". That module's `unit_for(function)` gives the `Unit`, and should make each only once."""

    def run(function: Function) -> None:
        if function.has_vectors():
            from backsaw.vectors.driver import may_use_unit, use_unit

            if may_use_unit(function):
                used, unit = function.record(_Used), import_module(module).unit_for(function)
                used.unit = unit = used.extend(unit) if used.extend else unit
                use_unit(function, unit)

    target.add_pass("protect", run, "vectors", keeps_uses=True)


def extend_unit(target: Target, extend: Callable[[Unit], Unit]) -> None:
    """For plug-ins. Targets share their units, so `extend` gives a copy."""

    def run(function: Function) -> None:
        function.record(_Used).extend = extend

    target.add_pass("keep-frame", run, "extend-unit", keeps_uses=True)


def add_unit_pass(target: Target, after: str, name: str) -> None:
    """Adds a pass that only the functions that used the unit go through: its `passes[name]`, if it has that."""

    def run(function: Function) -> None:
        unit = function.record(_Used).unit
        if unit is not None and name in unit.passes:
            unit.passes[name](function)

    target.add_pass(after, run, name, keeps_uses=True)
