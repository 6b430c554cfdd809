"""The core and VFP registers, and their roles in the AAPCS. Two single registers make up each double."""

from collections.abc import Iterable

from backsaw.ir.types import F32, F64, I32
from backsaw.mir.code import Register

_NAMES = [f"r{number}" for number in range(13)] + ["sp", "lr", "pc"]
R = [Register(name, I32, number, [number], number) for number, name in enumerate(_NAMES)]
S = [Register(f"s{number}", F32, number, [16 + number], 64 + number) for number in range(32)]
D = [Register(f"d{number}", F64, number, [16 + 2 * number, 17 + 2 * number], 256 + number) for number in range(16)]
IP, SP, LR, PC = R[12:]

ARGUMENTS = R[:4]
SAVED = R[4:12]
FLOAT_SAVED = D[8:]


def mask_of(registers: Iterable[Register]) -> int:
    """A bit for each encoding, as in a register list."""
    return sum(1 << register.number for register in registers)
