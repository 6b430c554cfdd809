"""A shuffle's mask is one constant, so no pass can take it for a value that might vary."""

from __future__ import annotations

from struct import pack, unpack
from typing import Final

from backsaw.ir.types import integer
from backsaw.mir.code import Value
from backsaw.mir.function import Function

ANY_LANE: Final = -1


def shuffle_mask(function: Function, picks: list[int]) -> Value:
    """Each pick counts through the lanes of both sources."""
    packed = pack(f"<{len(picks)}i", *picks)
    return function.constant(integer(8 * len(packed)), int.from_bytes(packed, "little"))


def picks_of(mask: Value) -> list[int]:
    size = mask.type.bits // 8
    return list(unpack(f"<{size // 4}i", mask.unsigned.to_bytes(size, "little")))
