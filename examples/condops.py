"""XVentanaCondOps for RISC-V: `c ? x : 0` becomes one instruction, and no integer select branches."""

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.select.patterns import x, y, z
from backsaw.targets.riscv.instructions import OR, r_type, rs1, rs2

ISAS = ["riscv"]
MASKC = r_type("vt.maskc", funct7=0, funct3=0b110, opcode=0x7B, means=G.SELECT(rs2, rs1, 0))
MASKCN = r_type("vt.maskcn", funct7=0, funct3=0b111, opcode=0x7B, means=G.SELECT(rs2, 0, rs1))


def extend(target):
    target.add_instructions(MASKC, MASKCN)
    target.rules.of(G.SELECT).legal_for(I32, target.word)
    for test, if_true, if_false in [(z, MASKC, MASKCN), (G.NE(z, 0), MASKC, MASKCN), (G.EQ(z, 0), MASKCN, MASKC)]:
        target.patterns.select(G.SELECT(test, x, 0), if_true(x, z))
        target.patterns.select(G.SELECT(test, 0, y), if_false(y, z))
        target.patterns.select(G.SELECT(test, x, y), OR(if_true(x, z), if_false(y, z)))
