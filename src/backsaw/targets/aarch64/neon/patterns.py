"""Which instructions stand for each operation on registers."""

from collections.abc import Callable

from backsaw.ir.types import F32, F64, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.guards import derived, has_one_use
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole, Patterns, constant, w, x, y, z
from backsaw.targets.aarch64.floats import BINARY, ROUNDINGS, UNARY
from backsaw.targets.aarch64.neon.instructions import LANES, LETTERS, ROWS, TBL, TBX, amount, by_lane, neon
from backsaw.vectors import idioms
from backsaw.vectors import operations as V
from backsaw.vectors.unit import undefined

_SAME = {G.ADD: "add", G.SUB: "sub", G.MUL: "mul", G.SMIN: "smin", G.SMAX: "smax", G.UMIN: "umin", G.UMAX: "umax"}
_SAME |= {G.SADDSAT: "sqadd", G.UADDSAT: "uqadd", G.SSUBSAT: "sqsub", G.USUBSAT: "uqsub", G.ABS: "abs", G.CTLZ: "clz"}
_SAME |= {G.SHL: "ushl", G.SSHLSAT: "sqshl", G.USHLSAT: "uqshl"}
_COMPARISONS = {G.EQ: "cmeq", G.SGT: "cmgt", G.SGE: "cmge", G.UGT: "cmhi", G.UGE: "cmhs"}
_FLOAT_COMPARISONS = {G.FOEQ: "fcmeq", G.FOGT: "fcmgt", G.FOGE: "fcmge"}
_AGAINST_ZERO = {"eq": [G.EQ, G.FOEQ], "gt": [G.SGT, G.FOGT], "ge": [G.SGE, G.FOGE], "lt": [G.SLT, G.FOLT]}
_AGAINST_ZERO["le"] = [G.SLE, G.FOLE]
_ACROSS = {G.ADD: "addv", G.SMIN: "sminv", G.SMAX: "smaxv", G.UMIN: "uminv", G.UMAX: "umaxv"}
_ACROSS_FLOATS = {G.FMINNUM: "fminnm", G.FMAXNUM: "fmaxnm", G.FMINIMUM: "fmin", G.FMAXIMUM: "fmax"}
_CONVERSIONS = {G.SITOFP: "scvtf", G.UITOFP: "ucvtf"}
_TO_INTEGERS = {G.FPTOSI: "fcvtzs", G.FPTOSI_SAT: "fcvtzs", G.FPTOUI: "fcvtzu", G.FPTOUI_SAT: "fcvtzu"}
_SIGNS = {"s": (G.SEXT, G.ASHR), "u": (G.ZEXT, G.LSHR)}  # how each extends, and shifts right
_FUSING = (G.MUL, G.ABS, *V.HALVES[G.SEXT], *V.HALVES[G.ZEXT])  # a sum takes these over


def _integers(width: int) -> Type:
    return vector(128 // width, integer(width))


def declare(p: Patterns) -> None:
    _logic(p)
    for width in LETTERS:
        _arithmetic(p, width)
        _single_lanes(p, _integers(width))
        if width < 64:
            _narrowing(p, width)
            for sign in _SIGNS:
                _widening(p, sign, width, False)
                _widening(p, sign, width, True)
                _averages(p, sign, width)
    _doublewords(p)
    for lane in (F32, F64):
        _floats(p, vector(128 // lane.bits, lane))
        _single_lanes(p, vector(128 // lane.bits, lane))
    for op, is_high in [(V.FPEXT_LOW, False), (V.FPEXT_HIGH, True)]:
        p.select(op(x), neon("fcvtl", 32, is_high)(x))
    p.select(V.FPNARROW(x, y), neon("fcvtn", 32)(neon("fcvtn", 32, False)(x), y))
    p.select(V.FPNARROW(x, undefined), neon("fcvtn", 32, False)(x))


def _logic(p: Patterns) -> None:
    p.select_each({G.AND: neon("and"), G.OR: neon("orr"), G.XOR: neon("eor"), V.LOOKUP: TBL})
    p.select(V.LOOKUP_MORE(x, y, z), TBX(z, x, y))
    p.select(V.UPPER(x), LANES[64].splat_lane(x, 1))
    p.select(G.XOR(x, -1), neon("mvn")(x))
    for op, name in [(G.AND, "bic"), (G.OR, "orn")]:
        p.select(op(x, G.XOR(y, -1).even_if_shared()), neon(name)(x, y))
    # Each overwrites another source, so take one whose source dies here.
    p.select(G.SELECT(x, y, z), neon("bsl")(x, y, z))
    p.select(G.SELECT(x, y, z), neon("bif")(y, z, x), lambda match: _dies(match, y) and not _dies(match, x))
    p.select(G.SELECT(x, y, z), neon("bit")(z, y, x), lambda match: _dies(match, z) and not _dies(match, x))


def _dies(match: Match, hole: Hole) -> bool:
    made = match[hole].definition
    return made is not None and has_one_use(match[hole]) and made.block is match.block


def _comparisons(p: Patterns, type: Type, names: dict[Op, str]) -> None:
    width, is_float = type.element.bits, names is _FLOAT_COMPARISONS
    for op, name in names.items():
        p.select(op(x.of(type), y), neon(name, width)(x, y))
    for condition, ops in _AGAINST_ZERO.items():
        p.select(ops[is_float](x.of(type), 0), neon(f"{'f' * is_float}cm{condition}.0", width)(x))


def _arithmetic(p: Patterns, width: int) -> None:
    type, left, right = _integers(width), amount("<", width), amount(">", width)

    def op(name: str) -> Op:
        return neon(name, width)

    p.select_each({generic: op(name) for generic, name in _SAME.items() if width in ROWS[name].widths}, type)
    _comparisons(p, type, _COMPARISONS)
    p.select(G.NE(x.of(type), 0), op("cmtst")(x, x))
    p.select(G.NE(G.AND(x, y).of(type), 0), op("cmtst")(x, y))
    p.select(G.SUB(0, x).of(type), op("neg")(x))
    p.select(G.ADD(x, G.SUB(0, y).even_if_shared()).of(type), op("sub")(x, y))
    p.select(G.SHL(x, left).of(type), op("shl")(x, left))
    for sign, (_, shift) in _SIGNS.items():
        p.select(shift(x, y).of(type), op(f"{sign}shl")(x, op("neg")(y)))
        p.select(shift(x, right).of(type), op(f"{sign}shr")(x, right))
        p.select(G.ADD(z, shift(x, right)).of(type), op(f"{sign}sra")(z, x, right))
    joined = G.OR(G.SHL(x, constant), G.LSHR(y, right)).of(type)
    fills = lambda match: match[constant].number + match[right].number == width  # noqa: E731
    p.select(joined, op("sri")(op("shl")(x, constant), y, right), fills)
    counts = neon("cnt")(x)
    for narrower in range(3, width.bit_length() - 1):
        counts = neon("uaddlp", 1 << narrower)(counts)
    p.select(G.CTPOP(x).of(type), counts)
    if width == 8:
        p.select(G.BITREVERSE(x).of(type), neon("rbit")(x))
    if width < 64:
        p.select(G.ADD(z, G.MUL(x, y)).of(type), op("mla")(z, x, y))
        p.select(G.SUB(z, G.MUL(x, y)).of(type), op("mls")(z, x, y))
        p.select(G.SUB(G.SMAX(x, y), G.SMIN(x, y)).of(type), op("sabd")(x, y))
        p.select(G.SUB(G.UMAX(x, y), G.UMIN(x, y)).of(type), op("uabd")(x, y))
        p.select_each({V.REDUCTIONS[generic]: op(name) for generic, name in _ACROSS.items()}, type)


def _doublewords(p: Patterns) -> None:
    """There is no product of these, but for that of their halves."""
    type = _integers(64)
    p.select(V.REDUCTIONS[G.ADD](x).of(type), neon("addp", 64)(x, x))

    def halves(hole: Hole) -> list[tuple[Tree, Tree]]:
        low, high = G.AND(hole, 0xFFFFFFFF).even_if_shared(), G.LSHR(hole, 32).even_if_shared()
        return [(low, neon("xtn", 32, False)(hole)), (high, neon("shrn", 32, False)(hole, 32))]

    for first, narrow_first in halves(x):
        for second, narrow_second in halves(y):
            p.select(G.MUL(first, second).of(type), neon("umull", 32, False)(narrow_first, narrow_second))


def _widening(p: Patterns, sign: str, width: int, is_high: bool) -> None:
    wide, extend, left = _integers(2 * width), V.HALVES[_SIGNS[sign][0]][is_high], amount("<", width)
    first, second = extend(x).even_if_shared(), extend(y).even_if_shared()
    least = -1 << width - 1 if sign == "s" else 0
    short = Field("short", low=least, high=least + (1 << width) - 1)
    narrowed = idioms.narrowed(short, _integers(width))

    def select(source: Tree, name: str, *operands: object) -> None:
        p.select(source.of(wide), neon(sign + name, width, is_high)(*operands))

    select(extend(x), "shll", x, 0)
    select(G.SHL(first, left), "shll", x, left)
    for generic, name in [(G.ADD, "add"), (G.SUB, "sub")]:
        select(generic(z, first), f"{name}w", z, x)
        select(generic(first, second), f"{name}l", x, y)
    for factor, operand in [(second, y), (short, narrowed)]:
        select(G.MUL(first, factor), "mull", x, operand)
        select(G.ADD(z, G.MUL(first, factor)), "mlal", z, x, operand)
        select(G.SUB(z, G.MUL(first, factor)), "mlsl", z, x, operand)
    select(G.ABS(G.SUB(first, second)), "abdl", x, y)
    select(G.ADD(z, G.ABS(G.SUB(first, second))), "abal", z, x, y)


def _is_apart(value: Value) -> bool:
    return value.definition is None or value.definition.op not in _FUSING


def _narrowing(p: Patterns, width: int) -> None:
    type, right = _integers(width), amount(">", width)
    most_unsigned = (1 << width) - 1

    def select(
        source: Callable[[Hole, Hole], Tree], name: str, *rest: object, when: Callable[[Match], bool] | None = None
    ) -> None:
        """`source` makes what each half is of one or two holes."""
        count = ROWS[name].shapes.count("w")
        low = neon(name, width, False)(*[x, y][:count], *rest)
        p.select(V.NARROW(source(x, y), undefined).of(type), low, when)
        p.select(V.NARROW(source(x, y), source(z, w)).of(type), neon(name, width)(low, *[z, w][:count], *rest), when)

    def saturate(clamp: Callable[[object], Tree], ending: str) -> None:
        select(lambda a, _: clamp(a), f"sqxt{ending}")
        select(lambda a, _: clamp(G.ASHR(a, right)), f"sqshr{ending}", right)

    def rounds(match: Match) -> bool:
        return match[constant].number == 1 << match[right].number >> 1

    def shifted(shift: Op) -> None:
        select(lambda a, _: shift(a, right), "shrn", right)
        select(lambda a, _: shift(G.ADD(a, constant), right), "rshrn", right, when=rounds)
        select(lambda a, b: shift(G.ADD(a.where(_is_apart), b.where(_is_apart)), width), "addhn")
        select(lambda a, b: shift(G.SUB(a, b.where(_is_apart)), width), "subhn")
        p.select(V.NARROW(shift(x, width), shift(y, width)).of(type), neon("uzp2", width)(x, y))

    p.select(V.NARROW(x, y).of(type), neon("uzp1", width)(x, y))
    p.select(V.NARROW(x, undefined).of(type), neon("xtn", width, False)(x))
    shifted(G.LSHR)
    shifted(G.ASHR)
    for is_signed, ending in [(True, "n"), (False, "un")]:
        for clamp in idioms.clamps(width, is_signed):
            saturate(clamp, ending)
    select(lambda a, _: G.UMIN(a, most_unsigned), "uqxtn")
    select(lambda a, _: G.UMIN(G.LSHR(a, right), most_unsigned), "uqshrn", right)


def _averages(p: Patterns, sign: str, width: int) -> None:
    for name, rounds in [("hadd", False), ("rhadd", True)]:
        for halves in idioms.averages(_SIGNS[sign][0], rounds):
            p.select(V.NARROW(*halves).of(_integers(width)), neon(sign + name, width)(x, y))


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
    names = BINARY | UNARY | _CONVERSIONS | {V.ROUNDINGS[name]: f"frint{row[0]}" for name, row in ROUNDINGS.items()}
    p.select_each({generic: neon(name, width) for generic, name in names.items()}, type)
    _comparisons(p, type, _FLOAT_COMPARISONS)
    p.select(G.FABS(G.FSUB(x, y)).of(type), neon("fabd", width)(x, y))
    sign = Computed(lambda match: match.function.constant(_integers(width), -1 << width - 1))
    p.select(G.FCOPYSIGN(x, y).of(type), neon("bit")(x, y, sign))
    lane = V.SPLAT_LANE(y, index).even_if_shared()
    p.select(G.FMUL(x, lane).of(type), by_lane("fmul", width)(x, y, index))
    for fused in (G.FMA, G.FMULADD):
        for name, factor in [("fmla", x), ("fmls", G.FNEG(x).even_if_shared())]:
            for second, result in [(y, neon(name, width)(z, x, y)), (lane, by_lane(name, width)(z, x, y, index))]:
                p.select(fused(factor, second, z).of(type), result)
                p.select(fused(second, factor, z).of(type), result)
    fraction, bias = (23, 127) if width == 32 else (52, 1023)
    scale = Field("scale", low=bias + 1 << fraction, high=bias + width << fraction, step=1 << fraction)
    for generic, name in _TO_INTEGERS.items():
        p.select(generic(x.of(type)), neon(name, width)(x))
        exponent = derived(scale, lambda bits: (bits >> fraction) - bias)
        p.select(generic(G.FMUL(x, scale).of(type)), neon(f"{name}.n", width)(x, exponent))
    for generic, name in _ACROSS_FLOATS.items():
        across = neon(f"{name}v", 32)(x) if width == 32 else neon(f"{name}p", 64)(x, x)
        p.select(V.REDUCTIONS[generic](x).of(type), across)
