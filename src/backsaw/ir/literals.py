"""The bits of integer and floating-point literals."""

from __future__ import annotations

from struct import pack
from typing import Final

from backsaw.ir.limits import MAX_INTEGER_BITS
from backsaw.ir.types import BF16, DOUBLE_DOUBLE, F16, F32, F64, F80, F128, I1, Type
from backsaw.regexes import regex

INVALID: Final = -1

_HEX_INTEGER: Final = regex(r"[us]0x[0-9a-fA-F]+")
_DECIMAL_FLOAT: Final = regex(r"[-+]?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?")
_HEX_FLOAT: Final = regex(r"(0x[HRKLM]?|f0x)([0-9a-fA-F]+)")
_PREFIX_TYPES: Final = {"0xH": F16, "0xR": BF16, "0xK": F80, "0xL": F128, "0xM": DOUBLE_DOUBLE}
_FRACTION_BITS: Final = {F16: 10, BF16: 7, F32: 23, F128: 112}
_NAMED_DOUBLES: Final = {"+inf": 0x7FF0 << 48, "-inf": 0xFFF0 << 48, "+qnan": 0x7FF8 << 48, "-qnan": 0xFFF8 << 48}
_DIGITS_AT_ONCE: Final = 600  # `int` may be set to refuse more than 640


def integer_bits(token: str, type: Type) -> int:
    negative = token.startswith("-")
    digits = token[1:] if negative else token
    if digits.isdecimal() and len(digits) <= MAX_INTEGER_BITS:
        number = int(digits[:_DIGITS_AT_ONCE])
        for start in range(_DIGITS_AT_ONCE, len(digits), _DIGITS_AT_ONCE):
            piece = digits[start : start + _DIGITS_AT_ONCE]
            number = number * 10 ** len(piece) + int(piece)
        if negative:
            number = -number
    elif type is I1 and (token == "true" or token == "false"):
        number = 1 if token == "true" else 0
    elif _HEX_INTEGER.fullmatch(token):
        number = int(token[3:], 16)
        if token.startswith("s") and number:  # the highest set bit is the sign
            number -= 1 << number.bit_length()
    else:
        return INVALID
    return number & ((1 << type.bits) - 1)


def float_bits(token: str, type: Type) -> int:
    if _DECIMAL_FLOAT.fullmatch(token):
        return _from_double(int.from_bytes(pack("<d", float(token)), "little"), type)
    if token in _NAMED_DOUBLES:
        return _from_double(_NAMED_DOUBLES[token], type)
    found = _HEX_FLOAT.fullmatch(token)
    if found is None:
        return INVALID
    prefix: str = found[1]
    digits: str = found[2]
    bits = int(digits, 16)
    if prefix == "0x":
        return INVALID if bits >> 64 else _from_double(bits, type)
    if bits >> type.bits or _PREFIX_TYPES.get(prefix, type) is not type:
        return INVALID
    if type.bits == 128 and prefix != "f0x":  # the low half is written first
        return int(digits[:16], 16) | int(digits[16:] or "0", 16) << 64 if len(digits) >= 16 else bits << 64
    return bits


def _from_double(double: int, type: Type) -> int:
    """The same value in `type`, which must hold it exactly."""
    if type is F64 or type is DOUBLE_DOUBLE:
        return double
    if type is F80:  # it spells out the leading bit
        quad = _from_double(double, F128)
        return quad >> 112 << 64 | (1 << 63 if quad >> 112 & 0x7FFF else 0) | quad >> 49 & ((1 << 63) - 1)
    fraction_bits = _FRACTION_BITS[type]
    top_exponent = (1 << (type.bits - 1 - fraction_bits)) - 1
    sign = double >> 63 << (type.bits - 1)
    exponent = double >> 52 & 0x7FF
    significand = double & ((1 << 52) - 1)
    if exponent == 0x7FF:
        exponent_field = top_exponent
        shift = fraction_bits - 52
    elif exponent == 0 and significand == 0:
        return sign
    else:
        if exponent:
            significand |= 1 << 52
        scale = max(exponent, 1) - 1075 + (top_exponent >> 1)
        biased = max(scale + significand.bit_length() - 1, 1)
        if biased >= top_exponent:
            return INVALID
        exponent_field = biased - 1  # a normal number's leading bit adds the one
        shift = scale - biased + fraction_bits
    if shift < 0 and significand & ((1 << -shift) - 1):
        return INVALID
    return sign | (exponent_field << fraction_bits) + (significand << shift if shift >= 0 else significand >> -shift)
