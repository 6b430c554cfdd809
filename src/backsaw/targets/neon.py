"""What NEON has alike on ARM and AArch64: its patterns on integers, its immediates and its conversion of halves.

Instructions go by their AArch64 names. One that widens reads the second half of its narrow sources if it `is_whole`,
and one that narrows then writes the second half, and takes the first from its first source.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from backsaw.ir.types import F16, F32, I16, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import Value
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.guards import derived, has_one_use
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole, Patterns, constant, w, x, y, z
from backsaw.stdlib import NamedTuple
from backsaw.vectors import idioms
from backsaw.vectors import operations as V
from backsaw.vectors.intrinsics import Call
from backsaw.vectors.unit import undefined

WIDTHS = (8, 16, 32, 64)
_SAME = {G.ADD: "add", G.SUB: "sub", G.MUL: "mul", G.SMIN: "smin", G.SMAX: "smax", G.UMIN: "umin", G.UMAX: "umax"}
_SAME |= {G.SADDSAT: "sqadd", G.UADDSAT: "uqadd", G.SSUBSAT: "sqsub", G.USUBSAT: "uqsub", G.ABS: "abs", G.CTLZ: "clz"}
_SAME |= {G.SHL: "ushl", G.SSHLSAT: "sqshl", G.USHLSAT: "uqshl"}
_COMPARISONS = {G.EQ: "cmeq", G.SGT: "cmgt", G.SGE: "cmge", G.UGT: "cmhi", G.UGE: "cmhs"}
_FLOAT_COMPARISONS = {G.FOEQ: "fcmeq", G.FOGT: "fcmgt", G.FOGE: "fcmge"}
_AGAINST_ZERO = {"eq": [G.EQ, G.FOEQ], "gt": [G.SGT, G.FOGT], "ge": [G.SGE, G.FOGE], "lt": [G.SLT, G.FOLT]}
_AGAINST_ZERO["le"] = [G.SLE, G.FOLE]
_CONVERSIONS = {G.SITOFP: "scvtf", G.UITOFP: "ucvtf"}
_TO_INTEGERS = {G.FPTOSI: "fcvtzs", G.FPTOSI_SAT: "fcvtzs", G.FPTOUI: "fcvtzu", G.FPTOUI_SAT: "fcvtzu"}
_SIGNS = {"s": (G.SEXT, G.ASHR), "u": (G.ZEXT, G.LSHR)}  # how each extends, and shifts right
_FUSING = (G.MUL, G.ABS, *V.HALVES[G.SEXT], *V.HALVES[G.ZEXT])  # a sum takes these over

Guard = Callable[[Match], bool] | None


def integers(width: int) -> Type:
    return vector(128 // width, integer(width))


def _dies(match: Match, hole: Hole) -> bool:
    made = match[hole].definition
    return made is not None and has_one_use(match[hole]) and made.block is match.block


def _is_apart(value: Value) -> bool:
    return value.definition is None or value.definition.op not in _FUSING


class Declarer(ABC):
    def __init__(self, p: Patterns) -> None:
        self.p = p

    @abstractmethod
    def op(self, name: str, width: int = 8, is_whole: bool = True) -> Op: ...

    @abstractmethod
    def has(self, name: str, width: int) -> bool: ...

    @abstractmethod
    def amount(self, direction: str, width: int) -> Field:
        """Of a shift, "<" or ">"."""

    @abstractmethod
    def lengthened(self, sign: str, width: int, is_high: bool) -> Tree:
        """Extends half of `x`."""

    @abstractmethod
    def upper(self) -> Tree:
        """Moves the second half of `x` to the first."""

    def declare_integers(self) -> None:
        self.p.select(V.UPPER(x), self.upper())
        self._logic()
        for width in WIDTHS:
            self._arithmetic(width)
        for width in WIDTHS[:-1]:
            self._narrowing(width)
            for sign in _SIGNS:
                self._widening(sign, width, False)
                self._widening(sign, width, True)
                self._averages(sign, width)
        self._long_products()

    def declare_floats(self, type: Type, when: Guard = None) -> None:
        """Comparisons, conversions and signs. Only those that `when` guards could tell a subnormal from zero."""
        p, width = self.p, type.element.bits
        self._comparisons(type, _FLOAT_COMPARISONS, when)
        p.select_each({generic: self.op(name, width) for generic, name in _CONVERSIONS.items()}, type)
        p.select(G.FABS(G.FSUB(x, y)).of(type), self.op("fabd", width)(x, y))  # if the difference is legal
        sign = Computed(lambda match: match.function.constant(integers(width), -1 << width - 1))
        p.select(G.FCOPYSIGN(x, y).of(type), self.op("bit")(x, y, sign))
        fraction, bias = (23, 127) if width == 32 else (52, 1023)
        scale = Field("scale", low=bias + 1 << fraction, high=bias + width << fraction, step=1 << fraction)
        for generic, name in _TO_INTEGERS.items():
            p.select(generic(x.of(type)), self.op(name, width)(x))
            exponent = derived(scale, lambda bits: (bits >> fraction) - bias)
            p.select(generic(G.FMUL(x, scale).of(type)), self.op(f"{name}.n", width)(x, exponent))

    def _logic(self) -> None:
        p, op = self.p, self.op
        p.select_each({G.AND: op("and"), G.OR: op("orr"), G.XOR: op("eor")})
        p.select(G.XOR(x, -1), op("mvn")(x))
        for generic, name in [(G.AND, "bic"), (G.OR, "orn")]:
            p.select(generic(x, G.XOR(y, -1).even_if_shared()), op(name)(x, y))
        # Each overwrites another source, so take one whose source dies here.
        p.select(G.SELECT(x, y, z), op("bsl")(x, y, z))
        p.select(G.SELECT(x, y, z), op("bif")(y, z, x), lambda match: _dies(match, y) and not _dies(match, x))
        p.select(G.SELECT(x, y, z), op("bit")(z, y, x), lambda match: _dies(match, z) and not _dies(match, x))

    def _comparisons(self, type: Type, names: dict[Op, str], when: Guard = None) -> None:
        p, width, is_float = self.p, type.element.bits, names is _FLOAT_COMPARISONS
        for generic, name in names.items():
            p.select(generic(x.of(type), y), self.op(name, width)(x, y), when)
        for condition, ops in _AGAINST_ZERO.items():
            p.select(ops[is_float](x.of(type), 0), self.op(f"{'f' * is_float}cm{condition}.0", width)(x), when)

    def _arithmetic(self, width: int) -> None:
        p, type, left, right = self.p, integers(width), self.amount("<", width), self.amount(">", width)

        def op(name: str) -> Op:
            return self.op(name, width)

        p.select_each({generic: op(name) for generic, name in _SAME.items() if self.has(name, width)}, type)
        if self.has("cmeq", width):
            self._comparisons(type, _COMPARISONS)
            p.select(G.NE(x.of(type), 0), op("cmtst")(x, x))
            p.select(G.NE(G.AND(x, y).of(type), 0), op("cmtst")(x, y))
        if self.has("neg", width):
            p.select(G.SUB(0, x).of(type), op("neg")(x))
        p.select(G.ADD(x, G.SUB(0, y).even_if_shared()).of(type), op("sub")(x, y))
        p.select(G.SHL(x, left).of(type), op("shl")(x, left))
        negate = op("neg") if self.has("neg", width) else self.op("neg")  # a shift reads only a byte of its amount
        for sign, (_, shift) in _SIGNS.items():
            p.select(shift(x, y).of(type), op(f"{sign}shl")(x, negate(y)))
            p.select(shift(x, right).of(type), op(f"{sign}shr")(x, right))
            p.select(G.ADD(z, shift(x, right)).of(type), op(f"{sign}sra")(z, x, right))
        joined = G.OR(G.SHL(x, constant), G.LSHR(y, right)).of(type)
        fills = lambda match: match[constant].number + match[right].number == width  # noqa: E731
        p.select(joined, op("sri")(op("shl")(x, constant), y, right), fills)
        counts = self.op("cnt")(x)
        for narrower in range(3, width.bit_length() - 1):
            counts = self.op("uaddlp", 1 << narrower)(counts)
        p.select(G.CTPOP(x).of(type), counts)
        if width < 64:
            p.select(G.ADD(z, G.MUL(x, y)).of(type), op("mla")(z, x, y))
            p.select(G.SUB(z, G.MUL(x, y)).of(type), op("mls")(z, x, y))
            p.select(G.SUB(G.SMAX(x, y), G.SMIN(x, y)).of(type), op("sabd")(x, y))
            p.select(G.SUB(G.UMAX(x, y), G.UMIN(x, y)).of(type), op("uabd")(x, y))

    def _long_products(self) -> None:
        """There is no product of doublewords, but for that of their halves."""

        def halves(hole: Hole) -> list[tuple[Tree, Tree]]:
            low, high = G.AND(hole, 0xFFFFFFFF).even_if_shared(), G.LSHR(hole, 32).even_if_shared()
            return [(low, self.op("xtn", 32, False)(hole)), (high, self.op("shrn", 32, False)(hole, 32))]

        multiply = self.op("umull", 32, False)
        for first, narrow_first in halves(x):
            for second, narrow_second in halves(y):
                self.p.select(G.MUL(first, second).of(integers(64)), multiply(narrow_first, narrow_second))

    def _widening(self, sign: str, width: int, is_high: bool) -> None:
        wide, extend, left = integers(2 * width), V.HALVES[_SIGNS[sign][0]][is_high], self.amount("<", width)
        first, second = extend(x).even_if_shared(), extend(y).even_if_shared()
        least = -1 << width - 1 if sign == "s" else 0
        short = Field("short", low=least, high=least + (1 << width) - 1)
        narrowed = idioms.narrowed(short, integers(width))

        def select(source: Tree, name: str, *operands: object) -> None:
            self.p.select(source.of(wide), self.op(sign + name, width, is_high)(*operands))

        self.p.select(extend(x).of(wide), self.lengthened(sign, width, is_high))
        select(G.SHL(first, left), "shll", x, left)
        for generic, name in [(G.ADD, "add"), (G.SUB, "sub")]:
            select(generic(z, first), f"{name}w", z, x)
            select(generic(first, second), f"{name}l", x, y)
        for factor, operand in [(second, y), (short, narrowed)]:
            select(G.MUL(first, factor), "mull", x, operand)
            select(G.ADD(z, G.MUL(first, factor)), "mlal", z, x, operand)
            select(G.SUB(z, G.MUL(first, factor)), "mlsl", z, x, operand)
        if not is_high:  # and the product of different halves
            mixed = G.MUL(V.HALVES[_SIGNS[sign][0]][1](x).even_if_shared(), second)
            select(mixed, "mull", self.upper(), y)
            select(G.ADD(z, mixed), "mlal", z, self.upper(), y)
        select(G.ABS(G.SUB(first, second)), "abdl", x, y)
        select(G.ADD(z, G.ABS(G.SUB(first, second))), "abal", z, x, y)

    def _narrowing(self, width: int) -> None:
        p, type, right, most_unsigned = self.p, integers(width), self.amount(">", width), (1 << width) - 1

        def select(source: Callable[[Hole, Hole], object], name: str, *rest: object, when: Guard = None) -> None:
            """`source` makes what each half is of one or two holes."""
            first, second = self.op(name, width, False), self.op(name, width)
            count = len(first.args) - len(rest)
            low = first(*[x, y][:count], *rest)
            p.select(V.NARROW(source(x, y), source(z, w)).of(type), second(low, *[z, w][:count], *rest), when)
            p.select(V.NARROW(source(x, y), undefined).of(type), low, when)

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
            if self.has("uzp2", width):
                p.select(V.NARROW(shift(x, width), shift(y, width)).of(type), self.op("uzp2", width)(x, y))

        if self.has("uzp1", width):
            p.select(V.NARROW(x, y).of(type), self.op("uzp1", width)(x, y))
            p.select(V.NARROW(x, undefined).of(type), self.op("xtn", width, False)(x))
        else:
            select(lambda a, _: a, "xtn")
        shifted(G.LSHR)
        shifted(G.ASHR)
        for is_signed, ending in [(True, "n"), (False, "un")]:
            for clamp in idioms.clamps(width, is_signed):
                saturate(clamp, ending)
        select(lambda a, _: G.UMIN(a, most_unsigned), "uqxtn")
        select(lambda a, _: G.UMIN(G.LSHR(a, right), most_unsigned), "uqshrn", right)

    def _averages(self, sign: str, width: int) -> None:
        for name, rounds in [("hadd", False), ("rhadd", True)]:
            for halves in idioms.averages(_SIGNS[sign][0], rounds):
                self.p.select(V.NARROW(*halves).of(integers(width)), self.op(sign + name, width)(x, y))


class Immediate(NamedTuple):
    """`code` is the eight bits that an instruction expands, and `mode` its fields op and cmode."""

    width: int
    lane: int  # before it is inverted
    mode: int
    code: int
    shift: int = 0
    shifts_ones: bool = False
    inverts: bool = False


def immediate_for(bits: int) -> Immediate | None:
    """That repeats a doubleword."""
    bytes = bits.to_bytes(8, "little")
    if set(bytes) <= {0, 255}:
        return Immediate(64, bits, 0x1E, sum((byte & 1) << at for at, byte in enumerate(bytes)))
    if len(set(bytes)) == 1:
        return Immediate(8, bytes[0], 0x0E, bytes[0])
    for width in (width for width in (16, 32) if bytes == bytes[: width // 8] * (64 // width)):
        for inverts in (False, True):
            lane = (~bits if inverts else bits) & (1 << width) - 1
            for shift in range(0, width, 8):
                code = lane >> shift & 255
                if lane == code << shift:
                    mode = inverts << 4 | (width == 16) << 3 | shift // 4
                    return Immediate(width, lane, mode, code, shift, False, inverts)
                if width == 32 and shift in (8, 16) and lane == (code + 1 << shift) - 1:
                    return Immediate(width, lane, inverts << 4 | 11 + shift // 8, code, shift, True, inverts)
    return None


def reversals(width: int) -> dict[str, list[int]]:
    """The lanes that each instruction picks."""
    return {f"rev{span}": [at ^ span // width - 1 for at in range(128 // width)] for span in WIDTHS if span > width}


def interleavings(count: int, part: int) -> dict[str, list[int]]:
    """The first or the second half of each result, from two sources of `count` lanes."""
    return {
        "zip": [part * count // 2 + at // 2 + at % 2 * count for at in range(count)],
        "uzp": [2 * at + part for at in range(count)],
        "trn": [(at & ~1) + part + at % 2 * count for at in range(count)],
    }


def convert_halves(call: Call) -> Value:
    t, narrow, wide = call.t, vector(4, I16), vector(4, F32)
    if call.name == "vcvtfp2hf":
        call.require((call.results, call.types) == ([narrow], [wide]))
        return t.bitcast(t.convert(G.FPTRUNC, call.args[0], vector(4, F16)), narrow)
    call.require((call.results, call.types) == ([wide], [narrow]))
    return t.convert(G.FPEXT, t.bitcast(call.args[0], vector(4, F16)), wide)
