"""For RV32: immediates of odd shapes, accesses with their own addressing, a file of two-word registers, a branch."""

from backsaw.mir import generic as G
from backsaw.mir.means import low
from backsaw.mir.ops import BRANCHES, LOADS, STORES, Field, Op, opposites
from backsaw.plugins.registers import RegisterFile
from backsaw.select.patterns import address, x, y
from backsaw.targets.riscv.instructions import near, rd, rs1, rs2, simm12, store_offset

ISAS = ["riscv32"]

# Signed, in units of four, and in two parts.
scattered = Field("offset", [(2, 3, 9), (5, 2, 30)], low=-64, high=60, step=4)
words = Field("offset", [(2, 2, 30), (4, 3, 20)], low=-64, high=60, step=4)
LOAD_WORD = Op("lws {rd}, {offset}({rs1})", [rd], [rs1, words], 0x000B, LOADS, means=G.LOAD(G.ADD(rs1, words)))
STORE_WORD = Op(
    "sws {rs2}, {offset}({rs1})", [], [rs2, rs1, scattered], 0x100B, STORES, means=G.STORE(rs2, G.ADD(rs1, scattered))
)

ANY = Op("bany {rs1}, {rs2}, {label}", [], [rs1, rs2, near], 0x200B, BRANCHES, means=G.BRANCH(G.AND(rs1, rs2)))
NONE = Op(
    "bnone {rs1}, {rs2}, {label}", [], [rs1, rs2, near], 0x300B, BRANCHES, means=G.BRANCH(G.EQ(G.AND(rs1, rs2), 0))
)
opposites(ANY, NONE)

FILE = RegisterFile(["acc0", "acc1"], 64)
ad, as1 = FILE.field("ad", [(0, 1, 7)]), FILE.field("as", [(0, 1, 20)])
total = ad.but("total", tied=0)
mixed = G.ADD(G.ROTL(total, 7), G.XOR(G.ZEXT(low(rs1)), G.SHL(G.ZEXT(low(rs2)), 32)))
STIR = Op("stir {ad}, {rs1}, {rs2}", [ad], [total, rs1, rs2], 0x002B, means=mixed)


def extend(target):
    FILE.add_to(
        target,
        move=Op("acc.move {ad}, {as}", [ad], [as1], 0x102B),
        load=Op("acc.load {ad}, {imm}({rs1})", [ad], [rs1, simm12], 0x202B, LOADS),
        store=Op("acc.store {as}, {imm}({rs1})", [], [as1, rs1, store_offset], 0x302B, STORES),
        join=Op("acc.set {ad}, {rs1}, {rs2}", [ad], [rs1, rs2], 0x402B),
        split=Op("acc.get {rd}, {high}, {as}", [rd, rs1.but("high")], [as1], 0x502B),
    )
    target.add_instructions(LOAD_WORD, STORE_WORD, ANY, NONE, STIR)
    target.intrinsics["stir"] = STIR
    target.patterns.select(G.LOAD(address).sized(4), LOAD_WORD(address))
    target.patterns.select(G.STORE(y, address).sized(4), STORE_WORD(y, address))
    target.patterns.branch(G.NE(G.AND(x, y), 0), ANY(x, y))
    target.patterns.branch(G.EQ(G.AND(x, y), 0), NONE(x, y))
