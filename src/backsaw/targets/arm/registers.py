"""The registers, and their roles in the AAPCS. Two singles make up each double, and two doubles each of NEON's."""

from backsaw.ir.types import F32, F64, FLOAT, I32, Type
from backsaw.mir.code import Register
from backsaw.stdlib import Iterable

_NAMES = [f"r{number}" for number in range(13)] + ["sp", "lr", "pc"]
R = [Register(name, I32, number, [number], number) for number, name in enumerate(_NAMES)]
S = [Register(f"s{number}", F32, number, [16 + number], 64 + number) for number in range(32)]
D = [Register(f"d{number}", F64, number, [16 + 2 * number, 17 + 2 * number], 256 + number) for number in range(16)]
QUAD = Type(FLOAT, "quad", 128)  # carries vectors; see neon/bank.py
# Nothing else lives in d16 to d31, so each pair of those is one unit. DWARF has numbers only for the halves.
Q = [Register(f"q{n}", QUAD, n, range(16 + 4 * n, 20 + 4 * n) if n < 8 else [40 + n], -1) for n in range(16)]
IP, SP, LR, PC = R[12:]

ARGUMENTS = R[:4]
SAVED = R[4:12]
FLOAT_SAVED = D[8:]


def mask_of(registers: Iterable[Register]) -> int:
    """A bit for each encoding, as in a register list."""
    return sum(1 << register.number for register in registers)
