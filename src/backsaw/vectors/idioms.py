"""Left sides of patterns that several units have an instruction for."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.ir.types import Type
from backsaw.mir import generic as G
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.patterns import Computed, x, y
from backsaw.vectors import operations as V
from backsaw.vectors.unit import undefined


def narrowed(field: Field, type: Type) -> Computed:
    """The constant that `field` matched, in the lanes of another register type."""
    return Computed(lambda match: match.function.constant(type, match[field].number))


def clamps(width: int, is_signed: bool) -> list[Callable[[object], Tree]]:
    """Each limits a signed value to what lanes of that width hold."""
    low, high = (-1 << width - 1, (1 << width - 1) - 1) if is_signed else (0, (1 << width) - 1)
    ways: list[Callable[[object], Tree]] = [
        lambda value: G.SMIN(G.SMAX(value, low), high),
        lambda value: G.SMAX(G.SMIN(value, high), low),
        lambda value: G.UMIN(G.SMAX(value, low), high),
    ]
    return ways[: 2 if is_signed else 3]


def averages(extension: Op, rounds: bool) -> list[tuple[Tree, object]]:
    """The sources of a narrowing that gives half the sum of `x` and `y`, which were extended so."""
    sums: list[Callable[[Tree, Tree], Tree]] = [G.ADD]
    if rounds:
        sums = [lambda a, b: G.ADD(G.ADD(a, 1), b), lambda a, b: G.ADD(G.ADD(a, b), 1)]
    sources: list[tuple[Tree, object]] = []
    for total in sums:
        for shift in [G.LSHR, G.ASHR][: 1 + (extension is G.SEXT)]:
            halves = V.HALVES[extension]
            low, high = (shift(total(half(x).even_if_shared(), half(y).even_if_shared()), 1) for half in halves)
            sources += [(low, high), (low, undefined)]
    return sources
