"""Instructions of every shape, for any 32-bit ISA. No chip has them, so they run only as their meanings."""

from importlib import import_module

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.means import low
from backsaw.mir.ops import Op
from backsaw.plugins.registers import Pairs
from backsaw.select.patterns import variable, w, x, y, z
from backsaw.targets import package_for

PAIRS = Pairs(64)


def extend(target):
    isa = import_module(f"backsaw.targets.{package_for(target.options.triple)}.custom")
    rd, rs1, rs2, bits = isa.rd, isa.rs1, isa.rs2, isa.custom.bits
    pd, ps1, ps2 = (PAIRS.field(field.name, field.place) for field in (rd, rs1, rs2))
    old, total, high = rd.but("old", tied=0), pd.but("total", tied=0), rs1.but("high")

    mix = isa.custom("mix", 0, means=G.XOR(G.AND(rs1, 0xFF), rs2))
    mac = Op("mac {rd}, {rs1}, {rs2}", [rd], [old, rs1, rs2], bits(1), means=G.ADD(old, G.MUL(rs1, rs2)))
    both = [G.MUL(rs1, rs2), G.UMULH(rs1, rs2)]
    mulwide = Op("mulwide {rd}, {rs1}, {rs2}", [rd, high], [rs1.but(tied=1), rs2], bits(2), means=both)
    add64 = Op("add64 {rd}, {rs1}, {rs2}", [pd], [ps1, ps2], bits(3), means=G.ADD(ps1, ps2))
    step = G.ADD(G.ROTL(total, 7), G.XOR(G.ZEXT(low(rs1)), G.SHL(G.ZEXT(low(rs2)), 32)))
    stir = Op("stir {rd}, {rs1}, {rs2}", [pd], [total, rs1, rs2], bits(4), means=step)

    PAIRS.add_to(target)
    target.add_instructions(mix, mac, mulwide, add64, stir)
    target.rules.of(G.UMUL_PAIR, G.ADD_PAIR).legal_for(I32)
    target.intrinsics["stir"] = stir
    select = target.patterns.select
    select(G.XOR(G.AND(x, 0xFF), y), mix(x, y))
    select(G.ADD(variable(x), G.MUL(y, z)), mac(x, y, z))
    select(G.UMUL_PAIR(x, y), mulwide(x, y))
    select(G.ADD_PAIR(x, y, z, w), PAIRS.split(add64(PAIRS.join(x, y), PAIRS.join(z, w))))
