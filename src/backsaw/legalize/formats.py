"""The binary floating-point formats."""

from __future__ import annotations

from typing import Final, final

from backsaw.errors import Unsupported
from backsaw.ir.types import BF16, F16, F32, F64, F80, F128, Type, integer


@final
class Format:
    def __init__(self, type: Type, fraction_bits: int) -> None:
        self.integer = integer(type.bits)
        self.fraction_bits = fraction_bits
        self.sign = 1 << (type.bits - 1)
        self.bias = (1 << (type.bits - fraction_bits - 2)) - 1
        self.least_normal = 1 << fraction_bits
        self.leading_bit = self.least_normal >> 1 if type is F80 else 0  # if it is spelled out, atop the fraction
        self.infinity = self.sign - self.least_normal | self.leading_bit
        self.quiet_nan = self.infinity | (self.leading_bit or self.least_normal) >> 1

    def power_of_two(self, exponent: int) -> int:
        """Its bits, or those of infinity if it is too great."""
        return min((exponent + self.bias) << self.fraction_bits | self.leading_bit, self.infinity)


_FRACTION_BITS: Final = {F16: 10, BF16: 7, F32: 23, F64: 52, F80: 64, F128: 112}
_FORMATS: Final = {type: Format(type, bits) for type, bits in _FRACTION_BITS.items()}


def format_of(type: Type) -> Format:
    if type not in _FORMATS:
        raise Unsupported(f"this operation on {type} is not supported on this target")
    return _FORMATS[type]


def is_short(type: Type) -> bool:
    return type is F16 or type is BF16
