"""Which instructions stand for each operation on registers, besides those that ARM has too."""

from backsaw.ir.types import F32, F64, Type, vector
from backsaw.mir import generic as G
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.patterns import Patterns, x, y, z
from backsaw.targets.aarch64.floats import BINARY, ROUNDINGS, UNARY
from backsaw.targets.aarch64.neon.instructions import LANES, LETTERS, ROWS, TBL, TBX, amount, by_lane, neon
from backsaw.targets.neon import Declarer, integers
from backsaw.vectors import operations as V
from backsaw.vectors.unit import undefined

_ACROSS = {G.ADD: "addv", G.SMIN: "sminv", G.SMAX: "smaxv", G.UMIN: "uminv", G.UMAX: "umaxv"}
_ACROSS_FLOATS = {G.FMINNUM: "fminnm", G.FMAXNUM: "fmaxnm", G.FMINIMUM: "fmin", G.FMAXIMUM: "fmax"}


class _Shared(Declarer):
    def op(self, name: str, width: int = 8, is_whole: bool = True) -> Op:
        return neon(name, width, is_whole)

    def has(self, name: str, width: int) -> bool:
        return width in ROWS[name].widths

    def amount(self, direction: str, width: int) -> Field:
        return amount(direction, width)

    def lengthened(self, sign: str, width: int, is_high: bool) -> Tree:
        return neon(f"{sign}shll", width, is_high)(x, 0)

    def upper(self) -> Tree:
        return LANES[64].splat_lane(x, 1)


def declare(p: Patterns) -> None:
    shared = _Shared(p)
    shared.declare_integers()
    p.select(V.LOOKUP(x, y), TBL(x, y))
    p.select(V.LOOKUP_MORE(x, y, z), TBX(z, x, y))
    p.select(G.BITREVERSE(x).of(integers(8)), neon("rbit")(x))
    p.select(V.REDUCTIONS[G.ADD](x).of(integers(64)), neon("addp", 64)(x, x))
    for width in LETTERS:
        _single_lanes(p, integers(width))
        if width < 64:
            p.select_each({V.REDUCTIONS[op]: neon(name, width) for op, name in _ACROSS.items()}, integers(width))
    for type in (vector(4, F32), vector(2, F64)):
        shared.declare_floats(type)
        _floats(p, type)
        _single_lanes(p, type)
    for op, is_high in [(V.FPEXT_LOW, False), (V.FPEXT_HIGH, True)]:
        p.select(op(x), neon("fcvtl", 32, is_high)(x))
    p.select(V.FPNARROW(x, y), neon("fcvtn", 32)(neon("fcvtn", 32, False)(x), y))
    p.select(V.FPNARROW(x, undefined), neon("fcvtn", 32, False)(x))


def _single_lanes(p: Patterns, type: Type) -> None:
    lanes = LANES[type.element.bits]
    index, other = lanes.index, lanes.other
    p.select(V.SPLAT_LANE(x, index).of(type), lanes.splat_lane(x, index))
    p.select(V.INSERT(x, V.EXTRACT(y.of(type), other), index).of(type), lanes.move(x, y, index, other))
    if type.element in (F32, F64):
        p.select(V.EXTRACT(x.of(type), index), lanes.to_float(x, index))
        p.select(V.INSERT(x, y, index).of(type), lanes.move(x, y, index, 0))
    else:
        p.select(V.EXTRACT(x.of(type), index), lanes.to_integer(x, index))
        p.select(V.INSERT(x, y, index).of(type), lanes.insert(x, y, index))
        p.select(V.SPLAT(x).of(type), lanes.splat(x))
        p.select(V.INSERT(undefined, y, index).of(type), lanes.splat(y))


def _floats(p: Patterns, type: Type) -> None:
    width, index = type.element.bits, LANES[type.element.bits].index
    names = BINARY | UNARY | {V.ROUNDINGS[name]: f"frint{row[0]}" for name, row in ROUNDINGS.items()}
    p.select_each({generic: neon(name, width) for generic, name in names.items()}, type)
    lane = V.SPLAT_LANE(y, index).even_if_shared()
    p.select(G.FMUL(x, lane).of(type), by_lane("fmul", width)(x, y, index))
    for fused in (G.FMA, G.FMULADD):
        for name, factor in [("fmla", x), ("fmls", G.FNEG(x).even_if_shared())]:
            for second, result in [(y, neon(name, width)(z, x, y)), (lane, by_lane(name, width)(z, x, y, index))]:
                p.select(fused(factor, second, z).of(type), result)
                p.select(fused(second, factor, z).of(type), result)
    for generic, name in _ACROSS_FLOATS.items():
        across = neon(f"{name}v", 32)(x) if width == 32 else neon(f"{name}p", 64)(x, x)
        p.select(V.REDUCTIONS[generic](x).of(type), across)
