"""Operands that the instruction sets share: registers, conditions, and immediates with odd encodings."""

from itertools import product

from backsaw.ir.types import I32
from backsaw.mir.code import Value
from backsaw.mir.function import signed
from backsaw.mir.ops import Field
from backsaw.stdlib import cache
from backsaw.targets.arm.registers import R

# The opposite of a condition differs in the lowest bit.
CONDITIONS = ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"]
EQ, NE, HS, LO, MI, PL, VS, VC, HI, LS, GE, LT, GT, LE = range(14)
SHIFTS = ["lsl", "lsr", "asr", "ror"]
HALVED = "({})/2"  # the modifier of an entry in a Thumb-2 jump table
LOW = 0xFF  # the registers that most 16-bit instructions can name

condition = Field("condition", low=0, high=13)
anything = Field("value")


def register(name: str, position: int) -> Field:
    return Field(name, [(0, 4, position)], type=I32)


def low_register(name: str, position: int) -> Field:
    return Field(name, [(0, 3, position)], type=I32, registers=LOW)


def unsigned(width: int, position: int, shift: int = 0, name: str = "imm", low: int = 0) -> Field:
    """`width` bits, that count in units of 1 << `shift`."""
    return Field(name, [(shift, width, position)], low=low, high=(1 << width) - 1 << shift, step=1 << shift)


def with_sign(name: str, place: list[tuple[int, int, int]], high: int, sign: int, step: int = 1) -> Field:
    """A magnitude, and the bit at `sign`, which says to add it."""
    return Field(
        name, [*place, (16, 1, sign)], low=-high, high=high, step=step, encode=lambda n: abs(n) | (n >= 0) << 16
    )


def numbered_run(first: int, step: int, code: int, count: int) -> dict[int, int]:
    """Evenly spaced numbers, with consecutive codes."""
    return dict(zip(range(first, first + count * step, step), range(code, code + count), strict=True))


@cache
def modified_immediates(thumb: bool) -> dict[int, int]:
    """The twelve-bit code of each number, read as signed, that a data-processing instruction takes.

    Most are a byte times a factor. Where two codes give one number, the later wins, as it does for assemblers.
    """
    codes: dict[int, int] = {}

    def add(factor: int, code: int, byte: int) -> None:
        codes.update(numbered_run(signed(byte * factor, 32), factor, code, 128))

    if thumb:
        for rotation in range(8, 32):
            add(1 << 32 - rotation, rotation << 7, 128)
        for (form, factor), byte in product([(3, 0x01010101), (2, 0x01000100), (1, 0x00010001)], (0, 128)):
            add(factor, form << 8 | byte, byte)
    else:
        for half, byte in product(range(15, 3, -1), (0, 128)):
            add(1 << 32 - 2 * half, half << 8 | byte, byte)
        for half in (3, 2, 1):  # the byte wraps around
            codes |= {signed(byte * 0x100000001 >> 2 * half, 32): half << 8 | byte for byte in range(256)}
    return codes | numbered_run(0, 1, 0, 256)


def chunks(number: int) -> list[int]:
    """Modified immediates of either instruction set that add up to a positive number."""
    parts = []
    while number:
        lowest = (number & -number).bit_length() - 1 & ~1
        parts.append(signed(number & 0xFF << lowest, 32))
        number &= ~(0xFF << lowest)
    return parts


def show_registers(mask: Value) -> str:
    return "{" + ", ".join([one.name for one in R if mask.number >> one.number & 1]) + "}"


def register_list(place: list[tuple[int, int, int]], allowed: int, least: int = 1) -> Field:
    def accepts(mask: int) -> bool:
        return not mask & ~allowed and mask.bit_count() >= least

    return Field("list", place, low=1, high=0xFFFF, accepts=accepts, show=show_registers)
