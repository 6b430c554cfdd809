"""The inverse of encoding: which numbers a field may hold, given an instruction's bits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from backsaw.mir.encoding import place
from backsaw.mir.ops import Field
from backsaw.prover.terms import signed

_MOST_LISTED = 1 << 20


def bits_of(field: Field) -> int:
    return sum(((1 << width) - 1) << position for _, width, position in field.place)


def numbers_in(field: Field, word: int) -> list[int]:
    """Of an immediate. If it has an `encode` and a vast range, only the usual numbers are tried."""
    own = word & bits_of(field)
    if field.encode is None and field.place:
        code = sum((word >> position & (1 << width) - 1) << lowest for lowest, width, position in field.place)
        period = 1 << max(lowest + width for lowest, width, _ in field.place)
        first = field.low + (code - field.low) % period
        near = range(first, field.high + 1, period) if field.high - first < 4 * period else [code, code - period]
        if found := [number for number in near if field.fits(number)]:
            return found
    return _table(field).get(own, [])


@lru_cache(maxsize=256)
def _table(field: Field) -> dict[int, list[int]]:
    table: dict[int, list[int]] = {}
    listed = range(field.low + -field.low % field.step, field.high + 1, field.step)
    is_small = (field.high - field.low) // field.step <= _MOST_LISTED
    for number in filter(field.fits, listed if is_small else sorted(set(_usual_numbers()))):
        table.setdefault(place(field, number), []).append(number)
    return table


def _usual_numbers() -> Iterator[int]:
    """What ISAs pack into a few bits: small numbers, rotated and repeated bytes, and runs of ones."""
    yield from range(-4096, 4097)
    for bits in (32, 64):
        ones = (1 << bits) - 1
        shapes = [*range(256), *((1 << length) - 1 for length in range(bits))]
        shapes += [byte * (ones // divisor) for byte in range(256) for divisor in (0xFF, 0xFFFF)]
        for shape in shapes:
            for turn in range(bits):
                number = signed(shape << turn | shape >> bits - turn, bits)
                yield from (number, ~number, -number)
