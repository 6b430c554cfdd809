"""Operands: registers by the names of their parts, conditions, and immediates with odd encodings."""

from backsaw.ir.types import F32, I32, Type
from backsaw.mir.code import Value
from backsaw.mir.encoding import branch_target
from backsaw.mir.ops import ALL_BITS, Field
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.stdlib import cache, lru_cache
from backsaw.targets.aarch64.registers import SP, ZERO

# The opposite of a condition differs in the lowest bit.
CONDITIONS = ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"]
EQ, NE, HS, LO, MI, PL, VS, VC, HI, LS, GE, LT, GT, LE = range(14)
POSITIONS = {"rd": 0, "rn": 5, "ra": 10, "rm": 16}
WITH_ZERO, WITH_STACK = ~(1 << SP.number), (2 << SP.number) - 1

# Modifiers. A page has no name in assembly, but is no plain address either.
PAGE, LOW, GOT_PAGE, GOT_LOW = "{}", ":lo12:{}", ":got:{}", ":got_lo12:{}"
THREAD_HIGH, THREAD_LOW = ":tprel_hi12:{}", ":tprel_lo12_nc:{}"
OFFSET_PAGE, OFFSET_LOW = ":gottprel:{}", ":gottprel_lo12:{}"
DESCRIPTOR_PAGE, DESCRIPTOR_LOW = ":tlsdesc:{}", ":tlsdesc_lo12:{}"


def word_name(register: Value) -> str:
    return "wsp" if register is SP else "wzr" if register is ZERO else f"w{register.number}"


@cache
def general(name: str, type: Type, registers: int = WITH_ZERO) -> Field:
    """An i32 is the low half of its register."""
    show, reads = (word_name, 32) if type is I32 else (None, ALL_BITS)
    return Field(name, [(0, 5, POSITIONS[name])], type=type, registers=registers, show=show, reads=reads)


@cache
def vector(name: str, type: Type, spelling: str = "") -> Field:
    spelling = spelling or {32: "s{}", 64: "d{}", 128: "q{}"}[type.bits]
    return Field(name, [(0, 5, POSITIONS[name])], type=type, show=lambda register: spelling.format(register.number))


def _page(name: str, number: int, spelling: str) -> Relocation:
    return Relocation(name, number, spelling, RELATIVE, align=4096, shift=12, origin=0 if spelling == PAGE else None)


def _low(name: str, number: int, spelling: str = LOW) -> Relocation:
    return Relocation(name, number, spelling, mask=0xFFF, origin=0 if spelling == LOW else None)


_PAGES = [
    _page("ADR_PREL_PG_HI21", 275, PAGE),
    _page("ADR_GOT_PAGE", 311, GOT_PAGE),
    _page("TLSIE_ADR_GOTTPREL_PAGE21", 541, OFFSET_PAGE),
    _page("TLSDESC_ADR_PAGE21", 562, DESCRIPTOR_PAGE),
]
_ADDED = [
    _low("ADD_ABS_LO12_NC", 277),
    _low("TLSLE_ADD_TPREL_LO12_NC", 551, THREAD_LOW),
    _low("TLSDESC_ADD_LO12", 564, DESCRIPTOR_LOW),
]
_ENTRIES = [
    _low("LD64_GOT_LO12_NC", 312, GOT_LOW),
    _low("TLSIE_LD64_GOTTPREL_LO12_NC", 542, OFFSET_LOW),
    _low("TLSDESC_LD64_LO12", 563, DESCRIPTOR_LOW),
]
_THREAD_HIGH = Relocation("TLSLE_ADD_TPREL_HI12", 549, THREAD_HIGH, shift=12, mask=0xFFF)

anything = Field("value")
page = Field("page", [(0, 2, 29), (2, 19, 5)], accepts=lambda number: False, relocations=_PAGES)
low_part = Field("low", [(0, 12, 10)], low=0, high=4095, relocations=_ADDED)
thread_high = Field("high", [(0, 12, 10)], low=0, high=4095, relocations=[_THREAD_HIGH])
entry_offset = Field("low", [(3, 9, 10)], low=0, high=4088, step=8, relocations=_ENTRIES)
near, nearest = branch_target([(2, 19, 5)]), branch_target([(2, 14, 5)])
far = branch_target([(2, 26, 0)], Relocation("JUMP26", 282, "", RELATIVE))
callee = branch_target([(2, 26, 0)], Relocation("CALL26", 283, "", RELATIVE))

addend = Field(
    "imm",
    [(0, 13, 10)],
    low=0,
    high=0xFFF000,
    accepts=lambda number: number < 4096 or not number & 0xFFF,
    encode=lambda number: number if number < 4096 else number >> 12 | 0x1000,
)


@cache
def low_offset(size: int) -> Field:
    """The low part of a symbol, in an access of so many bytes."""
    shift = size.bit_length() - 1
    relocation = _low(f"LDST{8 * size}_ABS_LO12_NC", [278, 284, 285, 286, 299][shift])
    return Field("low", [(shift, 12 - shift, 10)], low=0, high=4096 - size, step=size, relocations=[relocation])


@cache
def offset(size: int) -> Field:
    """A multiple of the size, or else any small number. Assemblers take `ldr` for `ldur` then."""

    def is_scaled(number: int) -> bool:
        return number >= 0 and not number % size

    return Field(
        "imm",
        [(0, 12, 10), (12, 1, 24)],
        low=-256,
        high=4095 * size,
        accepts=lambda number: number < 256 or is_scaled(number),
        encode=lambda number: number // size | 0x1000 if is_scaled(number) else (number & 0x1FF) << 2,
    )


def unsigned(number: int, bits: int) -> int:
    return number & (1 << bits) - 1


def bit_field(mask: int, bits: int) -> tuple[int, int]:
    """The lowest bit and the width of a mask; no width, if its ones are not all together."""
    mask = unsigned(mask, bits)
    lowest = max((mask & -mask).bit_length() - 1, 0)
    ones = mask >> lowest
    return lowest, 0 if ones & (ones + 1) else ones.bit_length()


def is_bit_field(mask: int, bits: int) -> bool:
    mask = unsigned(mask, bits)
    return mask != 0 and not mask + (mask & -mask) & mask


@lru_cache(1024)  # which also spares `backsaw check` from following each of the 5,334 codes
def logical_code(number: int, bits: int) -> int:
    """N, immr and imms for a rotated run of ones that repeats through the register; -1 for any other number."""
    element, size = unsigned(number, bits), bits
    while size > 2 and element >> size // 2 == unsigned(element, size // 2):
        size //= 2
        element = unsigned(element, size)
    start, ones = bit_field(element, size)
    if not ones:  # the run may wrap around
        gap, zeros = bit_field(~element, size)
        start, ones = gap + zeros, zeros and size - zeros
    if not 0 < ones < size:
        return -1
    return (size == 64) << 12 | -start % size << 6 | -2 * size & 0x3F | ones - 1


def halfword_code(number: int, bits: int) -> int:
    """Which halfword alone is not zero, and above that its place; -1 if there are several."""
    number = unsigned(number, bits)
    place = max(number.bit_length() - 1, 0) // 16
    return -1 if unsigned(number, 16 * place) else place << 16 | number >> 16 * place


def float_immediate(type: Type) -> Field:
    """The numbers that `fmov` takes: sixteen to thirty-one sixteenths, times a small power of two."""
    fraction, bias = (19, 127) if type is F32 else (48, 1023)

    def encode(number: int) -> int:
        magnitude = unsigned(number, type.bits - 1)
        code = (magnitude >> fraction) - (bias - 3 << 4)
        return (number < 0) << 7 | code ^ 0x40 if 0 <= code < 128 and not unsigned(magnitude, fraction) else -1

    def show(value: Value) -> str:
        code = encode(value.number)
        return str((16 + (code & 15)) * 2.0 ** ((code >> 4 & 7 ^ 4) - 7) * (-1 if code & 128 else 1))

    return Field("imm", [(0, 8, 13)], accepts=lambda number: encode(number) >= 0, encode=encode, show=show)
