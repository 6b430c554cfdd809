"""Notices when a pattern's own code asks something to which an instance has only one of many answers."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any, TypeVar

from backsaw.soundness.numbers import current_run

T = TypeVar("T")

_SELECTOR = tuple(f"backsaw.select.{name}" for name in ("matcher", "tables", "selector", "bundles", "compound"))
_MACHINERY = (*_SELECTOR, "backsaw.soundness.", "backsaw.legalize.", "backsaw.check.")


def is_asked_by_pattern() -> bool:
    """For an attribute's getter. Machine IR's own helpers ask for whoever calls them."""
    frame = sys._getframe(2)
    while frame.f_back is not None and frame.f_globals["__name__"].startswith("backsaw.mir."):
        frame = frame.f_back
    return not frame.f_globals["__name__"].startswith(_MACHINERY)


def watched(thing: T, what: str, attributes: str) -> T:
    base: type = type(thing)
    thing.__class__ = _watching(base, what, attributes)
    return thing


@cache
def _watching(base: type, what: str, attributes: str) -> type:
    def watch(name: str) -> property:
        def get(self: object) -> Any:
            if is_asked_by_pattern():
                current_run().unmodelled = f"it asks for {what}'s {name.strip('_')}"
            return base if name == "__class__" else vars(self)[name]

        return property(get, lambda self, value: vars(self).__setitem__(name, value))

    return type(base.__name__, (base,), {name: watch(name) for name in attributes.split()})
