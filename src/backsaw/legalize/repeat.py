"""Loops inside an action or an intrinsic."""

from __future__ import annotations

from typing import final

from backsaw.mir.builder import Builder
from backsaw.mir.code import Value


@final
class Repeat:
    """Opens a loop that runs at least once. `values` begin as `initial`, and may have any type."""

    def __init__(self, b: Builder, initial: list[Value]) -> None:
        self.b = b
        self.rest = b.split()
        self.head = b.function.new_block()
        self.head.cold = self.rest.cold
        b.jump(self.head)
        b.start(self.head)
        self.values = [b.phi(value.type) for value in initial]
        self._feed(initial)

    def again_if(self, condition: Value, following: list[Value], chance: float = 0.9) -> None:
        """Closes the loop, and continues after it."""
        self._feed(following)
        self.b.branch(condition, self.head, self.rest, chance)
        self.b.start(self.rest)

    def _feed(self, sources: list[Value]) -> None:
        for phi, source in zip(self.values, sources, strict=True):
            self.b.feed(phi, source)
