"""Floating point, whose encodings A32 and Thumb-2 share: its instructions and their patterns."""

from backsaw.ir.types import F32, F64, I32, Type
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.mir.ops import EFFECTS, LOADS, STORES, Field, Op
from backsaw.select.patterns import Patterns, at, constant, x, y, z
from backsaw.stdlib import Sequence, partial
from backsaw.targets.arm.conditions import FLOAT_CONDITIONS, select_by
from backsaw.targets.arm.fields import numbered_run, register, with_sign
from backsaw.targets.arm.isa import Isa

POSITIONS = {"vd": (12, 22), "vn": (16, 7), "vm": (0, 5)}
_READ_FLAGS = 0xEEF1FA10
offset = with_sign("imm", [(2, 8, 0)], 1020, 23, 4)
rt, rn = register("rt", 12), register("rn", 16)


def float_register(name: str, type: Type) -> Field:
    four, one = POSITIONS[name]
    return Field(name, [(1, 4, four), (0, 1, one)] if type is F32 else [(0, 4, four), (4, 1, one)], type=type)


def float_immediate(type: Type) -> Field:
    """The numbers that `vmov` takes: sixteen to thirty-one sixteenths, times a small power of two."""
    two, eighth, step = (0x40 << 24, 0x3E << 24, 1 << 19) if type is F32 else (0x40 << 56, 0x3FC << 52, 1 << 48)
    codes: dict[int, int] = {}
    for quarter, first in enumerate([two, eighth, two - (1 << type.bits - 1), eighth - (1 << type.bits - 1)]):
        codes |= numbered_run(first, step, 64 * quarter, 64)

    def show(value: Value) -> str:
        code = codes[value.number]
        return str((16 + (code & 15)) * 2.0 ** ((code >> 4 & 7 ^ 4) - 7) * (-1 if code & 128 else 1))

    return Field("imm", [(0, 4, 0), (4, 4, 16)], accepts=codes.__contains__, encode=codes.__getitem__, show=show)


class Precision:
    def __init__(self, isa: Isa, type: Type) -> None:
        self.type = type
        suffix, size = f"f{type.bits}", 0x100 if type is F64 else 0
        vd, vn, vm = (float_register(name, type) for name in POSITIONS)

        def declare(name: str, defs: Sequence[Field], args: Sequence[Field], bits: int) -> Op:
            operands = ", ".join([f"{{{field.name}}}" for field in [*defs, *args] if field.tied < 0])
            return isa.declare(Op(f"{name} {operands}", defs, args, bits | size))

        binary = {G.FADD: ("vadd", 0xEE300A00), G.FSUB: ("vsub", 0xEE300A40)}
        binary |= {G.FMUL: ("vmul", 0xEE200A00), G.FDIV: ("vdiv", 0xEE800A00)}
        unary = {G.FABS: ("vabs", 0xEEB00AC0), G.FNEG: ("vneg", 0xEEB10A40), G.FSQRT: ("vsqrt", 0xEEB10AC0)}
        self.binary = {op: declare(f"{name}.{suffix}", [vd], [vn, vm], bits) for op, (name, bits) in binary.items()}
        self.unary = {op: declare(f"{name}.{suffix}", [vd], [vm], bits) for op, (name, bits) in unary.items()}
        self.move = declare(f"vmov.{suffix}", [vd], [vm], 0xEEB00A40)
        self.vnmul = declare(f"vnmul.{suffix}", [vd], [vn, vm], 0xEE200A40)
        total = Field("total", type=type, tied=0)
        self.vmla, self.vmls, self.vnmls, self.vfma = (
            declare(f"{name}.{suffix}", [vd], [total, vn, vm], bits)
            for name, bits in [("vmla", 0xEE000A00), ("vmls", 0xEE000A40), ("vnmls", 0xEE100A00), ("vfma", 0xEEA00A00)]
        )
        sd, sm = float_register("vd", F32), float_register("vm", F32)
        self.from_signed = declare(f"vcvt.{suffix}.s32", [vd], [sm], 0xEEB80AC0)
        self.from_unsigned = declare(f"vcvt.{suffix}.u32", [vd], [sm], 0xEEB80A40)
        self.to_signed = declare(f"vcvt.s32.{suffix}", [sd], [vm], 0xEEBD0AC0)
        self.to_unsigned = declare(f"vcvt.u32.{suffix}", [sd], [vm], 0xEEBC0AC0)
        other = F64 if type is F32 else F32
        self.to_other = declare(f"vcvt.f{other.bits}.{suffix}", [float_register("vd", other)], [vm], 0xEEB70AC0)
        self.move_immediate = isa.declare(
            Op(f"vmov.{suffix} {{vd}}, #{{imm}}", [vd], [float_immediate(type)], 0xEEB00A00 | size)
        )
        self.load = isa.declare(Op("vldr {vd}, [{rn}, #{imm}]", [vd], [rn, offset], 0xED100A00 | size, LOADS))
        self.store = isa.declare(Op("vstr {vd}, [{rn}, #{imm}]", [], [vd, rn, offset], 0xED000A00 | size, STORES))
        stepped, step = Field("stepped", type=I32), Field("imm", low=type.bits // 8, high=type.bits // 8)
        for plain, name, bits in [(self.load, "vldmia", 0xECB00A00), (self.store, "vstmia", 0xECA00A00)]:
            defs, args = [*plain.defs, stepped], [*plain.args[:-2], rn.but(tied=len(plain.defs)), step]
            op = Op(f"{name} {{rn}}!, {{{{vd}}}}", defs, args, bits | size | type.bits // 32, plain.flags)
            isa.addressing.after[plain] = isa.declare(op)
        isa.addressing.unindexed.add(type)
        self.literal = isa.declare_literal(Op("vldr {vd}, {label}", [vd], [offset], 0xED1F0A00 | size))

        def compare(second: str, args: list[Field], bits: int) -> Op:
            """With the move that brings its answer to the flags, as the first of two words."""
            fields = [Field(one.name, [(a, b, c + 32) for a, b, c in one.place], type=type) for one in args]
            syntax = f"vcmp.{suffix} {{vd}}, {second}\nvmrs APSR_nzcv, fpscr"
            return isa.declare_compare(Op(syntax, [], fields, (bits | size) << 32 | _READ_FLAGS, size=8))

        self.compare, self.compare_zero = compare("{vm}", [vd, vm], 0xEEB40A40), compare("#0", [vd], 0xEEB50A40)


def _show_doubles(count: Value) -> str:
    return "{d8}" if count.number == 1 else f"{{d8-d{7 + count.number}}}"


class Vfp:
    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.precisions = {type: Precision(isa, type) for type in [F32, F64][: 1 + isa.core.has_doubles]}
        sn, dm = float_register("vn", F32), float_register("vm", F64)
        self.to_single = isa.declare(Op("vmov {vn}, {rt}", [sn], [rt], 0xEE000A10))
        self.from_single = isa.declare(Op("vmov {rt}, {vn}", [rt], [sn], 0xEE100A10))
        self.to_double = isa.declare(Op("vmov {vm}, {rt}, {rn}", [dm], [rt, rn], 0xEC400B10))
        self.from_double = isa.declare(Op("vmov {rt}, {rn}, {vm}", [rt, rn], [dm], 0xEC500B10))
        count = Field("count", [(0, 4, 1)], low=1, high=8, show=_show_doubles)  # from d8 up
        self.push = isa.declare(Op("vpush {count}", [], [count], 0xED2D8B00, STORES | EFFECTS))
        self.pop = isa.declare(Op("vpop {count}", [], [count], 0xECBD8B00, LOADS | EFFECTS))

    def add_patterns(self, p: Patterns) -> None:
        for precision in self.precisions.values():
            self._add_patterns(p, precision)
        p.select(G.BITCAST(x.of(F32)), self.from_single(x))
        p.select(G.BITCAST(x.of(I32)), self.to_single(x))
        p.select_each({G.MERGE: self.to_double, G.UNMERGE: self.from_double})

    def _add_patterns(self, p: Patterns, f: Precision) -> None:
        type, single = f.type, self.precisions[F32]
        p.select(constant.of(type), f.literal(constant))
        if self.isa.core.vfp >= 3:
            field = f.move_immediate.args[0]
            p.select(constant.of(type).where(lambda value: field.fits(value.number)), f.move_immediate(constant))
        p.select_each(f.binary | f.unary, type)
        p.transfers(type.bits // 8, f.load, f.store, type)
        for generic, condition in FLOAT_CONDITIONS.items():
            p.test(generic(x.of(type), y), condition, f.compare(x, y))
            p.test(generic(x.of(type), 0), condition, f.compare_zero(x))
        p.select(G.SELECT(x, y, z).of(type), partial(select_by, self.isa, f.move))
        # These round the product, just as two instructions would.
        p.select(G.FNEG(G.FMUL(x, y)).of(type), f.vnmul(x, y))
        p.select(G.FADD(z, G.FMUL(x, y)).of(type), f.vmla(z, x, y))
        p.select(G.FSUB(z, G.FMUL(x, y)).of(type), f.vmls(z, x, y))
        p.select(G.FSUB(G.FMUL(x, y), z).of(type), f.vnmls(z, x, y))
        p.select(G.FMA(x, y, z).of(type), f.vfma(z, x, y))
        p.select((G.FPEXT if type is F32 else G.FPTRUNC)(x), f.to_other(x))
        p.select(G.FPTOSI(x.of(type)), self.from_single(f.to_signed(x)))
        p.select(G.FPTOUI(x.of(type)), self.from_single(f.to_unsigned(x)))
        for generic, op in [(G.SITOFP, f.from_signed), (G.UITOFP, f.from_unsigned)]:
            p.select(generic(x).of(type), op(self.to_single(x)))
            for source, other in self.precisions.items():
                for inverse, convert in [(G.FPTOSI, other.to_signed), (G.FPTOUI, other.to_unsigned)]:
                    p.select(generic(inverse(x.of(source)).even_if_shared()).of(type), op(convert(x)))
            loaded = G.LOAD(at(x, offset))
            p.select(
                generic(loaded).of(type), op(single.load(x, offset)), lambda m: bool(m.access and m.access.align >= 4)
            )
