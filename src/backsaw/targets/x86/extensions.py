"""Optional instructions: POPCNT, LZCNT, BMI1, BMI2, SSE4.1's rounding, and FMA."""

from __future__ import annotations

from functools import partial

from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.ops import Op, commute
from backsaw.select.guards import derived
from backsaw.select.patterns import variable, x, y, z
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86.fields import LONG, QUAD, Width, declare, xmm, xmm_old, xmm_rm
from backsaw.targets.x86.floats import DOUBLE, SINGLE, Floats, in_place
from backsaw.targets.x86.legality import FLOATS

_FIRST = len(F.DECLARED)
_COUNTS = {"popcnt": (G.CTPOP, "popcnt", "B8"), "lzcnt": (G.CTLZ, "lzcnt", "BD"), "bmi": (G.CTTZ, "tzcnt", "BC")}
_SHIFTS = {G.SHL: ("shlx", "66"), G.LSHR: ("shrx", "F2"), G.ASHR: ("sarx", "F3")}
_ROUNDINGS = {"floor": 9, "ceil": 10, "trunc": 11, "rint": 4, "nearbyint": 12, "roundeven": 8}


class Bits:
    def __init__(self, w: Width) -> None:
        self.type, vex = w.type, w.register("vex")
        self.counts = {
            feature: w.declare(f"{name}? %{{rm}}, %{{reg}}", [w.reg], [w.rm], f"F3 0F {opcode}")
            for feature, (_, name, opcode) in _COUNTS.items()
        }
        self.andn = w.declare("andn? %{rm}, %{vex}, %{reg}", [w.reg], [vex, w.rm], "V 0F 38 F2")
        self.blsr = w.declare("blsr? %{rm}, %{vex}", [vex], [w.rm], "V 0F 38 F3 /1")
        self.blsi = w.declare("blsi? %{rm}, %{vex}", [vex], [w.rm], "V 0F 38 F3 /3")
        count = vex.but(reads=w.count.reads)
        self.shifts = {
            generic: w.declare(f"{name}? %{{vex}}, %{{rm}}, %{{reg}}", [w.reg], [w.rm, count], f"V {prefix} 0F 38 F7")
            for generic, (name, prefix) in _SHIFTS.items()
        }
        self.rorx = w.declare("rorx? ${imm}, %{rm}, %{reg}", [w.reg], [w.rm, w.amount], "V F2 0F 3A F0 ib")


def _fused(f: Floats) -> Op:
    """x * y + z, in the register of z or, commuted, of x."""
    vex, wide = xmm.but("vex"), "" if f is SINGLE else "W"
    adding, multiplying = (
        declare(f"vfmadd{order}{f.suffix} %{{rm}}, %{{vex}}, %{{reg}}", [xmm], [xmm_old, vex, xmm_rm], code)
        for order, code in [("231", f"V 66 {wide} 0F 38 B9"), ("213", f"V 66 {wide} 0F 38 A9")]
    )
    commute(adding, multiplying, 2)
    return adding


BITS = [Bits(LONG), Bits(QUAD)]
FUSED = {f.type: _fused(f) for f in (SINGLE, DOUBLE)}
ROUND = {
    f.type: in_place(f"round{f.suffix} ${{imm}}, %{{both}}, %{{both}}", f"66 0F 3A {opcode} ib", F.BYTE.imm)
    for f, opcode in [(SINGLE, "0A"), (DOUBLE, "0B")]
}
DECLARED = F.DECLARED[_FIRST:]


def _round(b: Legalizer, instr: Instr) -> Value | list[Value]:
    mode, source = _ROUNDINGS.get(str(instr.detail)), instr.args[0]
    return b.default(instr) if mode is None else b.machine(ROUND[source.type], source, mode, type=source.type)


def extend(target: Target) -> None:
    p, rules, features = target.patterns, target.rules, target.features
    target.assembly.add(DECLARED)
    for bits in BITS:
        type = bits.type
        for feature, (generic, _, _) in _COUNTS.items():
            if feature in features:
                rules.of(generic).legal_for(type)
                p.select(generic(x).of(type), bits.counts[feature](x))
        if "bmi" in features:
            p.select(G.AND(G.XOR(x, -1), variable(y)).of(type), bits.andn(x, y))
            p.select(G.AND(x, G.ADD(x, -1)).of(type), bits.blsr(x))
            p.select(G.AND(x, G.SUB(0, x)).of(type), bits.blsi(x))
        if "bmi2" in features:
            for generic, op in bits.shifts.items():
                p.select(generic(x, variable(y)).of(type), op(x, y))
            amount = bits.rorx.args[1]
            p.select(G.ROTR(x, amount).of(type), bits.rorx(x, amount))
            p.select(G.ROTL(x, amount).of(type), bits.rorx(x, derived(amount, partial(_opposite, type.bits))))
    if "sse4.1" in features:
        rules.of(G.FMATH).custom_for(FLOATS, _round)
    if "fma" in features:
        rules.of(G.FMA).legal_for(FLOATS)
        for type, op in FUSED.items():
            p.select(G.FMA(x, y, z).of(type), op(z, y, x))


def _opposite(bits: int, amount: int) -> int:
    return -amount % bits
