"""The general and the floating-point registers, and their roles in the AAPCS64.

A vector register is one unit, seen as a D or a Q register. Calls keep only the low halves of v8 to v15, so Q values are
never given those.
"""

from backsaw.ir.types import F64, F128, I64
from backsaw.mir.code import Register

# Those that are never allocated take the last units, so that the masks of all others fit a machine word.
_GENERAL_UNITS, _VECTOR_UNITS = [*range(16), 62, *range(16, 30)], [*range(32, 62), 63, 64]

X = [Register(f"x{number}", I64, number, [unit], number) for number, unit in enumerate(_GENERAL_UNITS)]
D = [Register(f"d{number}", F64, number, [unit], 64 + number) for number, unit in enumerate(_VECTOR_UNITS)]
Q = [Register(f"q{number}", F128, number, [unit], 64 + number) for number, unit in enumerate(_VECTOR_UNITS)]
# Both are encoded as 31. A field tells them apart by the sixth bit, for which it has no room.
SP, ZERO = Register("sp", I64, 31, [30], 31), Register("xzr", I64, 63, [31], 31)

RESULT_ADDRESS, STATIC_CHAIN, SCRATCH, BASE_POINTER, FP, LR = X[8], X[15], X[16], X[19], X[29], X[30]
ARGUMENTS = X[:8]
TEMPORARIES = X[8:16] + X[17:19]
SAVED = X[19:30]
FLOAT_TEMPORARIES = D[:8] + D[16:30]
FLOAT_SAVED = D[8:16]
