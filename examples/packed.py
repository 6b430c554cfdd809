"""Packed SIMD for RISC-V: sums, differences and averages of the bytes in an integer register.

clang's vectors, such as `unsigned char __attribute__((vector_size(4)))`, select them.
"""

from backsaw.ir.types import I8, I16, vector
from backsaw.mir import generic as G
from backsaw.mir.means import lanewise
from backsaw.select.patterns import x, y
from backsaw.targets.riscv.custom import custom, rs1, rs2

ISAS = ["riscv"]
ADD8 = custom("add8", 0, means=lanewise(G.ADD(rs1, rs2), I8))
SUB8 = custom("sub8", 1, means=lanewise(G.SUB(rs1, rs2), I8))
ADDSAT8 = custom("addsat8", 2, means=lanewise(G.UADDSAT(rs1, rs2), I8))
AVERAGE8 = custom("average8", 3, means=lanewise(G.LSHR(G.ADD(G.ZEXT(rs1), G.ZEXT(rs2)), 1).of(I16), I8))


def extend(target):
    count = target.word.bits // 8
    octets, wide = vector(count, I8), vector(count, I16)
    target.add_instructions(ADD8, SUB8, ADDSAT8, AVERAGE8)
    for generic, op in [(G.ADD, ADD8), (G.SUB, SUB8), (G.UADDSAT, ADDSAT8)]:
        target.patterns.select(generic(x, y).of(octets), op(x, y))
    total = G.ADD(G.ZEXT(x).even_if_shared(), G.ZEXT(y).even_if_shared())
    target.patterns.select(G.TRUNC(G.LSHR(total, 1).of(wide)).of(octets), AVERAGE8(x, y))
