"""Custom instructions take the sixteen user-defined functions of SPECIAL2."""

from backsaw.targets.custom import Custom
from backsaw.targets.mips.instructions import rd, rs, rt

rs1, rs2 = rs.but("rs1"), rt.but("rs2")
custom = Custom(rd, rs1, rs2, 512, lambda code: 0x70000010 | code >> 4 << 6 | code & 15)
