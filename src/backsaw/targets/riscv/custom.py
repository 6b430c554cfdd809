"""Custom instructions take the R format in the major opcode custom-1."""

from backsaw.targets.custom import Custom
from backsaw.targets.riscv.instructions import rd, rs1, rs2

custom = Custom(rd, rs1, rs2, 1024, lambda code: code >> 3 << 25 | (code & 7) << 12 | 0x2B)
