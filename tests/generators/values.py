"""IR types, and their values as Python integers. A float is held as its bits."""

import math
import struct
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Type:
    bits: int  # of one lane
    lanes: int = 0  # 0 for a scalar
    is_float: bool = False

    def __str__(self):
        lane = {32: "float", 64: "double"}[self.bits] if self.is_float else f"i{self.bits}"
        return f"<{self.lanes} x {lane}>" if self.lanes else lane

    @property
    def count(self):
        return self.lanes or 1

    @property
    def lane(self):
        return replace(self, lanes=0)

    @property
    def suffix(self):
        """How an intrinsic's name spells this type."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{'f' if self.is_float else 'i'}{self.bits}"

    def of_integers(self, bits):
        return Type(bits, self.lanes)

    def literal(self, lanes):
        if self.lanes:
            return f"<{', '.join(f'{self.lane} {self.lane.literal([x])}' for x in lanes)}>"
        if self.is_float:
            return f"0x{from_float(to_float(lanes[0], self.bits), 64):016X}"
        return str(signed(lanes[0], self.bits))


def wrap(x, bits):
    return x & ((1 << bits) - 1)


def signed(x, bits):
    return x - (x >> (bits - 1) << bits)


def limits(bits, is_signed):
    return (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) if is_signed else (0, (1 << bits) - 1)


def saturate(x, bits, is_signed):
    low, high = limits(bits, is_signed)
    return max(low, min(high, x))


def to_float(x, bits):
    return struct.unpack("<f" if bits == 32 else "<d", x.to_bytes(bits // 8, "little"))[0]


def from_float(x, bits):
    """The bits of the float nearest to `x`, which may be an integer of any size."""
    if isinstance(x, int) and (excess := abs(x).bit_length() - (24 if bits == 32 else 53)) > 0:
        kept, rest = divmod(x, 1 << excess)
        x = (kept + (2 * rest + (kept & 1) > 1 << excess)) << excess
    try:
        return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", float(x)), "little")
    except OverflowError:
        return from_float(math.inf if x > 0 else -math.inf, bits)


def join(lanes, bits, byteorder):
    """The integer that a vector bitcasts to: lane 0 comes first in memory."""
    ordered = lanes if byteorder == "little" else lanes[::-1]
    return sum(x << (i * bits) for i, x in enumerate(ordered))


def split(x, bits, count, byteorder):
    lanes = [wrap(x >> (i * bits), bits) for i in range(count)]
    return lanes if byteorder == "little" else lanes[::-1]


def random_integer(rng, bits):
    """Leans towards what breaks carries and comparisons: extremes, runs of ones, words that are all one or zero."""
    match rng.randrange(8):
        case 0:
            x = rng.choice([0, 1, 2, -1, -2, 1 << (bits - 1), (1 << (bits - 1)) - 1])
        case 1:
            x = rng.choice([1, -1]) * (1 << rng.randrange(bits)) + rng.choice([-1, 0, 0, 1])
        case 2:
            x = rng.choice([1, -1]) * rng.getrandbits(rng.randint(1, bits))
        case 3:
            x = sum(rng.choice([0, 0xFFFFFFFF, rng.getrandbits(32)]) << at for at in range(0, bits, 32))
        case 4:
            x = rng.randint(-40, 40)
        case _:
            x = rng.getrandbits(bits)
    return wrap(x, bits)


def random_float(rng, bits):
    """Never a NaN, whose bits differ between ISAs."""
    if rng.random() < 0.2:
        return from_float(rng.choice([0.0, -0.0, 1.0, -1.0, 0.5, 1e-40, 5e-324, math.inf, -math.inf]), bits)
    return from_float(math.ldexp(rng.uniform(-1, 1), rng.choice([0, 4, 24, 32, 33, 64, rng.randint(-90, 120)])), bits)
