"""A step of the pipeline, and how added ones find their places."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, final

if TYPE_CHECKING:
    from backsaw.mir.function import Function


@final
class Pass:
    """`stage` is what holds after it. -O0 skips one that `optimizes`. -run-pass runs `minor` ones on its way."""

    def __init__(
        self, name: str, run: Callable[[Function], None], stage: int, optimizes: bool = False, minor: bool = False
    ) -> None:
        self.name = name
        self.run = run
        self.stage = stage
        self.optimizes = optimizes
        self.minor = minor


@final
class Addition:
    """A pass of a target or a plug-in."""

    def __init__(self, after: str, run: Callable[[Function], None], name: str, keeps_uses: bool = False) -> None:
        self.after = after
        self.run = run
        self.name = name
        self.keeps_uses = keeps_uses

    def perform(self, function: Function) -> None:
        if not self.keeps_uses:
            function.has_use_counts = False
        self.run(function)
        if not self.keeps_uses:  # it may have counted them, and then changed more
            function.has_use_counts = False


def with_additions(core: list[Pass], additions: list[Addition]) -> list[Pass]:
    """Those added after one pass run in the order of their adding. A name that is taken gets a number."""
    passes = core.copy()
    anchors: dict[str, str] = {}
    for addition in additions:
        names = [step.name for step in passes]
        if addition.after not in names:
            continue  # plugins.validate reports it
        at = names.index(addition.after) + 1
        group = {addition.after}
        while at < len(names) and anchors.get(names[at]) in group:
            group.add(names[at])
            at += 1
        name, count = addition.name, 1
        while name in names:
            count += 1
            name = f"{addition.name}-{count}"
        anchors[name] = addition.after
        passes.insert(at, Pass(name, addition.perform, passes[at - 1].stage, minor=True))
    return passes
