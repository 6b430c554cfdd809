"""What a RISC-V core with D has, declared anew for a target without it. So these run both for real and simulated."""

from backsaw.mir import generic as G
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.plugins.registers import RegisterFile
from backsaw.targets.riscv.instructions import rd, rs1, rs2

ISAS = ["riscv64"]

FILE = RegisterFile(["ft0", "ft1", "ft2", "ft3"], 64)
fd, fs1, fs2 = (FILE.field(name, field.place) for name, field in [("fd", rd), ("fs1", rs1), ("fs2", rs2)])
both = FILE.field("fs", [*rs1.place, *rs2.place])
signed = Field("offset", [(0, 12, 20)], low=-2048, high=2047)
split = Field("offset", [(0, 5, 7), (5, 7, 25)], low=-2048, high=2047)

MOVE = Op("fmv.d {fd}, {fs}", [fd], [both], 0x22000053)
LOAD = Op("fld {fd}, {offset}({rs1})", [fd], [rs1, signed], 0x3007, LOADS)
STORE = Op("fsd {fs2}, {offset}({rs1})", [], [fs2, rs1, split], 0x3027, STORES)
JOIN, SPLIT = Op("fmv.d.x {fd}, {rs1}", [fd], [rs1], 0xF2000053), Op("fmv.x.d {rd}, {fs1}", [rd], [fs1], 0xE2000053)
FLIP = Op("fsgnjx.d {fd}, {fs1}, {fs2}", [fd], [fs1, fs2], 0x22002053, means=G.XOR(fs1, G.AND(fs2, 1 << 63)))


def extend(target):
    FILE.add_to(target, move=MOVE, load=LOAD, store=STORE, join=JOIN, split=SPLIT)
    target.add_instructions(FLIP)
    target.intrinsics["flip"] = FLIP
