"""Custom instructions take the X form in primary opcode 22, the sandbox of Power ISA 3.1."""

from backsaw.targets.custom import Custom
from backsaw.targets.powerpc.instructions import ra, rb, rt

rd, rs1, rs2 = rt.but("rd"), ra.but("rs1"), rb.but("rs2")
custom = Custom(rd, rs1, rs2, 1024, lambda code: 22 << 26 | code << 1, "%")
