"""The registers, and their roles in the two ABIs."""

from backsaw.ir.types import F64, F128, I32
from backsaw.mir.code import Register

R = [Register(f"r{number}", I32, number, [number], number) for number in range(32)]
F = [Register(f"f{number}", F64, number, [32 + number], 32 + number) for number in range(32)]
V = [Register(f"v{number}", F128, number, [64 + number], 77 + number) for number in range(32)]
LR = Register("lr", I32, 8, [96], 65)
CTR = Register("ctr", I32, 9, [97], 66)
# Only inline assembly changes the condition fields that a callee must keep. They are saved together, as the first.
KEPT_FIELDS, *OTHER_KEPT_FIELDS = (Register(f"cr{number}", I32, number, [98], 68 + number) for number in (2, 3, 4))

# r0 reads as zero in many places, so it is never allocated, and serves late code as scratch.
R0, SP, TOC = R[:3]
R11, R12 = R[11:13]
BASE_POINTER, GOT_POINTER, FRAME_POINTER = R[29:]

ARGUMENTS = R[3:11]
VOLATILE = R[3:13]
SAVED = R[:13:-1]
FLOAT_ARGUMENTS = F[1:14]
FLOAT_VOLATILE = F[:14]
FLOAT_SAVED = F[:13:-1]
VECTOR_ARGUMENTS = V[2:14]
VECTOR_VOLATILE = V[:20]
VECTOR_SAVED = V[:19:-1]
