"""Guards and computed operands that patterns share. Here they are compiled, unlike a target's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from backsaw.mir.code import Symbol, Value
from backsaw.mir.ops import Field
from backsaw.select.holes import Computed, Hole, symbol
from backsaw.select.matcher import Match

BUSY: Final = 2.0  # runs of a block for each of its function


def derived(part: Field | Hole, compute: Callable[[int], int]) -> Computed:
    """An immediate computed from the constant that `part` matched."""
    return Computed(lambda match: compute(match[part].number))


def through(convert: Callable[[int], int], field: Field, low: int = -(1 << 64)) -> tuple[Field, Computed]:
    """Matches the numbers that fit `field` once they are converted, and gives them so."""
    source = Field(field.name, low=low, accepts=lambda number: field.fits(convert(number)))
    return source, derived(source, convert)


def negated(field: Field) -> tuple[Field, Computed]:
    return through(_negation, field)


def _negation(number: int) -> int:
    return -number


def relocated(modifier: str) -> Computed:
    """What `symbol` matched, inside a modifier such as "%lo({})"."""

    def compute(match: Match) -> Value:
        found = match[symbol]
        assert isinstance(found, Symbol)
        return found.but(modifier)

    return Computed(compute)


def is_local(value: Value) -> bool:
    return isinstance(value, Symbol) and value.local


def has_one_use(value: Value) -> bool:
    return value.uses == 1


def runs_seldom(match: Match) -> bool:
    """In a busy loop, a constant or an address is better made once, before the loop."""
    return match.block is None or match.block.frequency < BUSY


def prefers_size(match: Match) -> bool:
    return match.function.prefers_size


def prefers_speed(match: Match) -> bool:
    return not match.function.prefers_size


def within(unsigned: int = 0, signed: int = 0) -> Callable[[Value], bool]:
    """Accepts a value that is known to fit in so many bits, read the one way or the other."""
    return lambda value: value.unsigned_bits <= unsigned or value.signed_bits <= signed
