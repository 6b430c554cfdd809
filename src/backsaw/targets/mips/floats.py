"""The floating-point unit: its instructions, and the patterns that select them."""

from backsaw.ir.types import F32, F64, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.code import RegisterSet
from backsaw.mir.ops import CHEAP, LOADS, STORES, Field, Op, commute, opposites
from backsaw.select.patterns import Patterns, boolean, on, tested, w, x, y, z
from backsaw.select.sequences import sequence
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.instructions import declare, near, rd, rs, rt
from backsaw.targets.mips.registers import FCC, ZERO, show_float
from backsaw.targets.mips.variant import Variant

COP1, COP1X = 0x11 << 26, 0x13 << 26
WORD_FORMAT, LONG_FORMAT = 20, 21
# The comparisons that the hardware has, from code 1 up. Their opposites make up the rest.
CONDITIONS = {G.FUNO: "un", G.FOEQ: "eq", G.FUEQ: "ueq", G.FOLT: "olt", G.FULT: "ult", G.FOLE: "ole", G.FULE: "ule"}
_CHANGES_FCC = RegisterSet([FCC])


def _field(name: str, type: Type) -> Field:
    return Field(name, [(0, 5, {"fd": 6, "fs": 11, "ft": 16, "fr": 21}[name])], type=type, show=show_float)


def _op(name: str, bits: int, results: list[Field], sources: list[Field], needs: str = "") -> Op:
    operands = ", ".join(f"{{{field.name}}}" for field in results + sources if field.tied < 0)
    return declare(Op(f"{name} {operands}", results, sources, bits), f"fpu {needs}")


def _convert(name: str, format: int, code: int, result: Type, source: Type, needs: str = "") -> Op:
    return _op(name, COP1 | format << 21 | code, [_field("fd", result)], [_field("fs", source)], needs)


def _move_in(name: str, code: int, type: Type, needs: str = "", reads: int = 32, keeps: bool = False) -> Op:
    fs = _field("fs", type)
    sources = [rt.but(reads=reads), *([fs.but("old", tied=0)] if keeps else [])]
    return declare(Op(f"{name} {{rt}}, {{fs}}", [fs], sources, COP1 | code << 21), f"fpu {needs}")


MFC1 = _op("mfc1", COP1, [rt], [_field("fs", F32)])
DMFC1 = _op("dmfc1", COP1 | 1 << 21, [rt], [_field("fs", F64)], "64")
MFHC1 = _op("mfhc1", COP1 | 3 << 21, [rt], [_field("fs", F64)], "r2")
MTC1, DMTC1 = _move_in("mtc1", 4, F32), _move_in("dmtc1", 5, F64, "64", reads=64)
MTC1_LOW, MTHC1 = _move_in("mtc1", 4, F64), _move_in("mthc1", 7, F64, "r2", keeps=True)


def _conditional_move(name: str, bits: int, result: Field, source: Field) -> Op:
    syntax = f"{name} {{{result.name}}}, {{{source.name}}}, $fcc0"
    return declare(Op(syntax, [result], [source, result.but("old", tied=0)], bits), "fpu pre6")


class Floats:
    """The instructions of one precision."""

    def __init__(self, type: Type, letter: str, format: int) -> None:
        fd, fs, ft, fr = (_field(name, type) for name in ["fd", "fs", "ft", "fr"])
        old = fd.but("old", tied=0)
        wide = type is F64
        base = COP1 | format << 21

        def op(name: str, code: int, sources: list[Field], needs: str = "") -> Op:
            return _op(f"{name}.{letter}", base | code, [fd], sources, needs)

        self.type = type
        whole = "d" if wide else "w"
        self.load = M.load(f"l{whole}c1", 0x31 + 4 * wide, "fpu", ft)
        self.store = M.store(f"s{whole}c1", 0x39 + 4 * wide, "fpu", ft)
        indexed = Op(f"l{whole}xc1 {{fd}}, {{rt}}({{rs}})", [fd], [rs, rt], COP1X | wide, LOADS)
        self.load_indexed = declare(indexed, "fpu r2 pre6")
        indexed = Op(f"s{whole}xc1 {{fs}}, {{rt}}({{rs}})", [], [fs, rs, rt], COP1X | 8 | wide, STORES)
        self.store_indexed = declare(indexed, "fpu r2 pre6")
        self.add, self.sub, self.mul, self.div = (
            op(name, code, [fs, ft]) for code, name in enumerate(["add", "sub", "mul", "div"])
        )
        self.sqrt, self.abs, self.move, self.neg = (
            op(name, code, [fs]) for code, name in enumerate(["sqrt", "abs", "mov", "neg"], 4)
        )
        self.madd = _op(f"madd.{letter}", COP1X | 0x20 | wide, [fd], [fr, fs, ft], "r2 pre6")
        self.msub = _op(f"msub.{letter}", COP1X | 0x28 | wide, [fd], [fr, fs, ft], "r2 pre6")
        self.maddf, self.msubf = op("maddf", 0x18, [fs, ft, old], "r6"), op("msubf", 0x19, [fs, ft, old], "r6")
        self.to_word = _convert(f"trunc.w.{letter}", format, 0x0D, F32, type)
        self.to_long = _convert(f"trunc.l.{letter}", format, 0x09, F64, type, "64")
        self.from_word = _convert(f"cvt.{letter}.w", WORD_FORMAT, 0x20 + wide, type, F32)
        self.from_long = _convert(f"cvt.{letter}.l", LONG_FORMAT, 0x20 + wide, type, F64, "64")
        self.from_other = _convert(
            f"cvt.{letter}.{'s' if wide else 'd'}", format ^ 1, 0x20 + wide, type, F32 if wide else F64
        )

        self.movz, self.movn = op("movz", 0x12, [fs, rt, old], "pre6"), op("movn", 0x13, [fs, rt, old], "pre6")
        self.move_if = [
            _conditional_move(f"mov{'ft'[truth]}.{letter}", base | truth << 16 | 0x11, fd, fs) for truth in (0, 1)
        ]
        self.sel = op("sel", 0x10, [fs, ft, old], "r6")
        self.compare: list[Op] = []  # sets the condition flag
        self.to_mask: list[Op] = []
        for code, name in enumerate(CONDITIONS.values(), 1):
            compare = Op(f"c.{name}.{letter} {{fs}}, {{ft}}", [], [fs, ft], base | 0x30 | code, clobbers=_CHANGES_FCC)
            self.compare.append(declare(compare, "fpu pre6"))
            masking = COP1 | WORD_FORMAT + wide << 21 | code
            self.to_mask.append(_op(f"cmp.{name.removeprefix('o')}.{letter}", masking, [fd], [fs, ft], "r6"))


SINGLE, DOUBLE = Floats(F32, "s", 16), Floats(F64, "d", 17)
PRECISIONS = {F32: SINGLE, F64: DOUBLE}

# Lists of two are indexed by the truth on which they act.
_MOVE_IF = [_conditional_move(f"mov{'ft'[truth]}", truth << 16 | 1, rd, rs) for truth in (0, 1)]
BC1 = [M.delayed(M.branch(f"bc1{'ft'[truth]}", COP1 | 8 << 21 | truth << 16, [near], "fpu pre6")) for truth in (0, 1)]
BC1_ON_MASK = [
    M.delayed(M.branch(name, COP1 | code << 21, [_field("ft", F32), near], "fpu r6"))
    for name, code in [("bc1eqz", 0x09), ("bc1nez", 0x0D)]
]
opposites(*BC1)
opposites(*BC1_ON_MASK)


_fd = _field("fd", F64)
DOUBLE_ZERO = sequence("zero.d", [_fd], [], MTC1_LOW(_fd, ZERO), MTHC1(_fd, ZERO, _fd), flags=CHEAP)


def declare_patterns(p: Patterns, variant: Variant) -> None:
    has_cop1x = 1 < variant.release < 6
    for f in PRECISIONS.values():
        if has_cop1x:
            p.addressing.declare(f.load, f.load_indexed)
            p.addressing.declare(f.store, f.store_indexed)
        p.transfers(f.type.bits // 8, f.load, f.store, f.type)
        _arithmetic(p, f, variant.release, has_cop1x and "nomadd4" not in variant.features)
        if variant.release == 6:
            _comparisons_by_mask(p, f)
    if variant.release < 6:
        _comparisons_by_flag(p)
    p.select_each({G.FPEXT: DOUBLE.from_other, G.FPTRUNC: SINGLE.from_other})
    p.select(G.BITCAST(x.of(F32)), MFC1(x))
    p.select(G.BITCAST(x).of(F32), MTC1(x))
    p.select(G.BITCAST(x.of(F64)), DMFC1(x))
    p.select(G.BITCAST(x).of(F64), DMTC1(x))
    p.select(G.MERGE(x, y), MTHC1(y, MTC1_LOW(x)))
    p.select(G.MERGE(MFC1(x.of(F64)), y), MTHC1(y, x))


def _arithmetic(p: Patterns, f: Floats, release: int, has_madd: bool) -> None:
    type = f.type
    p.select_each({G.FADD: f.add, G.FSUB: f.sub, G.FMUL: f.mul, G.FDIV: f.div}, type)
    p.select_each({G.FSQRT: f.sqrt, G.FABS: f.abs, G.FNEG: f.neg}, type)
    if release == 6:
        for fused in (G.FMA, G.FMULADD):
            p.select(fused(x, y, z).of(type), f.maddf(x, y, z))
            p.select(fused(G.FNEG(x), y, z).of(type), f.msubf(x, y, z))
    elif has_madd:  # these round the product too
        p.select(G.FADD(G.FMUL(x, y), z).of(type), f.madd(z, x, y))
        p.select(G.FSUB(G.FMUL(x, y), z).of(type), f.msub(z, x, y))
    p.select(G.FPTOSI(x.of(type)).of(I32), MFC1(f.to_word(x)))
    p.select(G.FPTOSI(x.of(type)).of(I64), DMFC1(f.to_long(x)))
    p.select(G.SITOFP(x.of(I32)).of(type), f.from_word(MTC1(x)))
    p.select(G.SITOFP(x.of(I64)).of(type), f.from_long(DMTC1(x)))


def _comparisons_by_flag(p: Patterns) -> None:
    """The condition is the truth of the one flag."""

    def move(moves: list[Op]) -> object:
        commute(moves[0], moves[1], 0)
        return on(tested, lambda truth: moves[truth](z, w))

    p.select(G.BRANCH(tested), on(tested, lambda truth: BC1[truth]()))
    p.select(boolean(x), on(x, lambda truth: _MOVE_IF[1 - truth](ZERO, M.LI(1))))
    p.select(G.SELECT(tested, z, w), move(_MOVE_IF))
    for f in PRECISIONS.values():
        p.select(G.SELECT(tested, z, w).of(f.type), move(f.move_if))
        for op, condition in zip(f.compare, CONDITIONS, strict=True):
            p.test(condition(x.of(f.type), y), 1, op(x, y))


def _comparisons_by_mask(p: Patterns, f: Floats) -> None:
    first, second = z.of(f.type), w
    p.select(G.SELECT(x, first, second), f.sel(w, z, (MTC1 if f is SINGLE else MTC1_LOW)(x)))
    for op, condition in zip(f.to_mask, CONDITIONS, strict=True):
        mask = op(x, y)
        p.select(condition(x.of(f.type), y), M.ANDI(MFC1(mask), 1))
        p.select(G.inverse(condition)(x.of(f.type), y), M.WORDS.addi(MFC1(mask), 1))
        for truth, generic in enumerate([G.inverse(condition), condition]):
            test = generic(x.of(f.type), y).even_if_shared()
            p.select(G.BRANCH(test), BC1_ON_MASK[truth](mask))
            p.select(G.SELECT(test, first, second), f.sel(w, z, mask) if truth else f.sel(z, w, mask))
