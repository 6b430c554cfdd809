"""Custom instructions take the encoding of `cdp` for coprocessor 0, which A32 and Thumb-2 share."""

from backsaw.targets.arm.fields import register
from backsaw.targets.custom import Custom

rd, rs1, rs2 = register("rd", 12), register("rs1", 16), register("rs2", 0)
custom = Custom(rd, rs1, rs2, 128, lambda code: 0xEE000000 | code >> 3 << 20 | (code & 7) << 5)
