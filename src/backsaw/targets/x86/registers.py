"""The registers, their names at each width, and their roles in the psABI."""

from backsaw.ir.types import F64, F80, FLOAT, I64, Type, vector
from backsaw.mir.code import Register

_OLD = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"]
NAMES = {
    8: [name.removesuffix("x") + "l" for name in _OLD] + [f"r{number}b" for number in range(8, 16)],
    16: _OLD + [f"r{number}w" for number in range(8, 16)],
    32: ["e" + name for name in _OLD] + [f"r{number}d" for number in range(8, 16)],
    64: ["r" + name for name in _OLD] + [f"r{number}" for number in range(8, 16)],
}
_DWARF = [0, 2, 1, 3, 7, 6, 4, 5, *range(8, 16)]
RETURN_COLUMN = 16

R = [Register(name, I64, number, [number], _DWARF[number]) for number, name in enumerate(NAMES[64])]
XMM = [Register(f"xmm{number}", F64, number, [16 + number], 17 + number) for number in range(16)]
ST = [Register(f"st{number}", F80, number, [32 + number], 33 + number) for number in range(2)]  # only for results
WIDE = Type(FLOAT, "ymm", 256)  # carries vectors; see wide.py
YMM = [Register(f"ymm{number}", WIDE, number, [16 + number], 17 + number) for number in range(16)]
HALF = vector(2, I64)
UPPER = [Register(f"ymm{number}", HALF, number, [34 + number], 17 + number) for number in range(8)]  # see avx.py

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 = R[:12]
ARGUMENTS = [RDI, RSI, RDX, RCX, R8, R9]
TEMPORARIES = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
SAVED = [RBX, R[14], R[15], R[12], R[13], RBP]  # the last three make longer addresses
