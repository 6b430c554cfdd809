"""The registers, and their roles in o32 and n64. They go by number, since the two ABIs give them different names."""

from backsaw.ir.types import F32, F64, I32
from backsaw.mir.code import Register, Value

_NAMES = {0: "zero", 28: "gp", 29: "sp", 30: "fp", 31: "ra"}

R = [Register(f"${_NAMES.get(number, number)}", I32, number, [number], number) for number in range(32)]
ZERO, AT, V0, V1, A0, A1 = R[:6]
STATIC_CHAIN, S7, T9 = R[15], R[23], R[25]
GP, SP, FP, RA = R[28:]

# These hold a value only within the expansion of one pseudo-instruction.
HILO = Register("hilo", I32, 0, [32], 64)
FCC = Register("$fcc0", I32, 0, [33], -1)

# Where a double takes a pair of registers, the odd one is never used alone. So one unit serves in every mode.
# The odd ones come last: where they are not used, every mask of units fits a machine word.
_UNITS = [[34 + number // 2 + number % 2 * 16] for number in range(32)]
SINGLES = [Register(f"$f{number}", F32, number, _UNITS[number], 32 + number) for number in range(32)]
DOUBLES = [Register(f"$d{number}", F64, number, _UNITS[number], 32 + number) for number in range(32)]

TEMPORARIES = [V0, V1, AT, *R[8:16], R[24], *R[7:3:-1], T9]
SAVED = [*R[16:24], FP]

# Machine IR tells a double from a single by name; assembly does not.
_SPELLINGS: dict[Value, str] = {register: f"$f{register.number}" for register in SINGLES + DOUBLES}
show_float = _SPELLINGS.__getitem__
