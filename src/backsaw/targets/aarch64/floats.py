"""Floating point: its instructions and their patterns. An fp128 lives in a Q register, and the runtime computes it."""

from backsaw.ir.types import F32, F64, F128, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Value
from backsaw.mir.ops import CHEAP, EFFECTS, Field, Op
from backsaw.select.constants import pool_access
from backsaw.select.matcher import Match
from backsaw.select.patterns import Patterns, constant, on, x, y, z
from backsaw.select.sequences import sequence
from backsaw.targets.aarch64 import fields as F
from backsaw.targets.aarch64.fields import vector
from backsaw.targets.aarch64.instructions import ADRP, FLAGS, WIDTHS, X, choice, declare, plain, setting
from backsaw.targets.aarch64.memory import LOAD
from backsaw.targets.aarch64.pseudos import CONSTANTS

CONDITIONS = {G.FOEQ: F.EQ, G.FOLT: F.MI, G.FOLE: F.LS, G.FOGT: F.GT, G.FOGE: F.GE, G.FUNO: F.VS}
BINARY = {G.FMUL: "fmul", G.FDIV: "fdiv", G.FADD: "fadd", G.FSUB: "fsub"}  # in the order of their codes
BINARY |= {G.FMAXIMUM: "fmax", G.FMINIMUM: "fmin", G.FMAXNUM: "fmaxnm", G.FMINNUM: "fminnm"}
UNARY = {G.FABS: "fabs", G.FNEG: "fneg", G.FSQRT: "fsqrt"}
# By the routine of libm: the instruction's letter, and its code.
ROUNDINGS = {"roundeven": ("n", 0), "ceil": ("p", 1), "floor": ("m", 2), "trunc": ("z", 3), "round": ("a", 4)}
ROUNDINGS |= {"rint": ("x", 6), "nearbyint": ("i", 7)}
LONGEST_CONSTANT = 2  # instructions that make its bits; a load takes two, and waits


class Precision:
    def __init__(self, type: Type) -> None:
        self.type = type
        rd, rn, rm, ra = (vector(name, type) for name in ("rd", "rn", "rm", "ra"))
        kind = 0x1E200000 | (type is F64) << 22

        def unary(name: str, code: int, result: Field = rd) -> Op:
            return plain(name, result, [rn], kind | 0x4000 | code << 15)

        self.binary = {op: plain(BINARY[op], rd, [rn, rm], kind | 0x800 | code << 12) for code, op in enumerate(BINARY)}
        self.fnmul = plain("fnmul", rd, [rn, rm], kind | 0x8800)
        self.move = unary("fmov", 0)
        self.unary = {op: unary(UNARY[op], code) for code, op in enumerate(UNARY, 1)}
        self.round = {routine: unary(f"frint{letter}", 8 + code) for routine, (letter, code) in ROUNDINGS.items()}
        self.to_other = unary("fcvt", 4 + (type is F32), vector("rd", F64 if type is F32 else F32))
        self.to_half = unary("fcvt", 7, vector("rd", F32, "h{}"))
        self.fmadd, self.fmsub, self.fnmadd, self.fnmsub = (
            plain(name, rd, [rn, rm, ra], kind ^ 0x1200000 | (code & 1) << 15 | code >> 1 << 21)
            for code, name in enumerate(["fmadd", "fmsub", "fnmadd", "fnmsub"])
        )
        self.move_immediate = plain("fmov", rd, [F.float_immediate(type)], kind | 0x1000, CHEAP)
        self.fcsel = choice("fcsel", [rd, rn, rm], kind | 0xC00)
        self.compare = setting("fcmp {rn}, {rm}", [], [rn, rm], kind | 0x2000)
        self.compare_zero = setting("fcmp {rn}, #0.0", [], [rn], kind | 0x2008)
        self.signal = setting("fcmpe {rn}, {rm}", [], [rn, rm], kind | 0x2010, EFFECTS)
        FLAGS.compares |= {self.compare, self.compare_zero}
        self.to_integer: dict[tuple[str, Type], Op] = {}
        self.from_integer: dict[tuple[str, Type], Op] = {}
        for integer, width in WIDTHS.items():
            for name, code in [("fcvtzs", 0x18), ("fcvtzu", 0x19), ("fcvtas", 4)]:
                self.to_integer[name, integer] = plain(name, width.rd, [rn], width.wide | kind | code << 16)
            for name, code in [("scvtf", 2), ("ucvtf", 3)]:
                self.from_integer[name, integer] = plain(name, rd, [width.rn], width.wide | kind | code << 16)
        same = WIDTHS[I64 if type is F64 else I32]
        self.to_bits = plain("fmov", same.rd, [rn], same.wide | kind | 0x60000)
        self.from_bits = plain("fmov", rd, [same.rn], same.wide | kind | 0x70000)


SINGLE, DOUBLE = Precision(F32), Precision(F64)
PRECISIONS = {F32: SINGLE, F64: DOUBLE}
FROM_HALF = plain("fcvt", vector("rd", F32), [vector("rn", F32, "h{}")], 0x1EE24000)
CLEAR = declare("movi {rd}, #0", [vector("rd", F64, "v{}.2d")], [], 0x6F00E400, CHEAP)
COUNT_BITS = plain("cnt", vector("rd", F64, "v{}.8b"), [vector("rn", F64, "v{}.8b")], 0x0E205800)
ADD_BYTES = plain("addv", vector("rd", F32, "b{}"), [vector("rn", F64, "v{}.8b")], 0x0E31B800)

_twice = Field("rn", [(0, 5, 5), (0, 5, 16)], type=F128, show=vector("rn", F128, "v{}.16b").show)
MOVE_WHOLE = plain("mov", vector("rd", F128, "v{}.16b"), [_twice], 0x4EA01C00)
_SET_LOW = plain("fmov", vector("rd", F128, "d{}"), [X.rn], DOUBLE.from_bits.bits)
_SET_HIGH = plain("fmov", vector("rd", F128, "v{}.d[1]"), [Field("old", type=F128, tied=0), X.rn], 0x9EAF0000)
_GET_HIGH = plain("fmov", X.rd, [vector("rn", F128, "v{}.d[1]")], 0x9EAE0000)
_low, _high, _whole = X.rd.but("low"), X.rd.but("high"), vector("rn", F128)
_SPLIT = sequence("split", [_low, _high], [_whole], DOUBLE.to_bits(_low, _whole), _GET_HIGH(_high, _whole))


def _constant(b: Builder, match: Match) -> Value:
    value = match[constant]
    type, precision = value.type, PRECISIONS.get(value.type)
    if value.number == 0:
        return b.machine(CLEAR, type=type)
    if precision is not None:
        if precision.move_immediate.args[0].fits(value.number):
            return b.machine(precision.move_immediate, value)
        bits = b.constant(I64, value.unsigned)
        if len(CONSTANTS.steps(bits.number)) <= LONGEST_CONSTANT:
            return b.machine(precision.from_bits, bits)
    pooled = b.function.pooled(value)
    if b.target.options.code_model == "tiny":
        return b.machine(LOAD[type].plain, pooled, 0, access=pool_access(value))
    return b.machine(LOAD[type].low, b.machine(ADRP, pooled.but(F.PAGE)), pooled.but(F.LOW), access=pool_access(value))


def add_patterns(p: Patterns) -> None:
    for type in (F32, F64, F128):
        p.select(constant.of(type), _constant)
    for precision in PRECISIONS.values():
        _arithmetic(p, precision)
        _conversions(p, precision)
    p.select(G.MERGE(x, y), _SET_HIGH(_SET_LOW(x), y))
    p.select(G.UNMERGE(x), _SPLIT(x))


def _arithmetic(p: Patterns, f: Precision) -> None:
    type = f.type
    p.select_each(f.binary | f.unary, type)
    p.select(G.FNEG(G.FMUL(x, y)).of(type), f.fnmul(x, y))
    for fused in (G.FMA, G.FMULADD):
        p.select(fused(x, y, z).of(type), f.fmadd(x, y, z))
        p.select(fused(x, y, G.FNEG(z).even_if_shared()).of(type), f.fnmsub(x, y, z))
        for factors in [(G.FNEG(x).even_if_shared(), y), (x, G.FNEG(y).even_if_shared())]:
            p.select(fused(*factors, z).of(type), f.fmsub(x, y, z))
            p.select(fused(*factors, G.FNEG(z).even_if_shared()).of(type), f.fnmadd(x, y, z))
    for generic, condition in CONDITIONS.items():
        p.test(generic(x.of(type), y), condition, f.compare(x, y))
        p.test(generic(x.of(type), 0), condition, f.compare_zero(x))
    p.select(G.SELECT(x, y, z).of(type), on(x, lambda condition: f.fcsel[condition](y, z)))


def _conversions(p: Patterns, f: Precision) -> None:
    type = f.type
    p.select((G.FPEXT if type is F32 else G.FPTRUNC)(x), f.to_other(x))
    p.select(G.BITCAST(x.of(type)), f.to_bits(x))
    p.select(G.BITCAST(x).of(type), f.from_bits(x))
    for integer in WIDTHS:
        for name, generics in [("fcvtzs", [G.FPTOSI, G.FPTOSI_SAT]), ("fcvtzu", [G.FPTOUI, G.FPTOUI_SAT])]:
            for generic in generics:
                p.select(generic(x.of(type)).of(integer), f.to_integer[name, integer](x))
        for name, generic in [("scvtf", G.SITOFP), ("ucvtf", G.UITOFP)]:
            p.select(generic(x.of(integer)).of(type), f.from_integer[name, integer](x))
