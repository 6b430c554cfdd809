"""Which instructions stand for each operation on registers, as far as the features allow."""

from __future__ import annotations

from collections.abc import Callable

from backsaw.ir.types import F32, F64, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.guards import derived
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole, Patterns, x, y, z
from backsaw.targets.x86.sse.instructions import LETTERS, ROWS, Encoding
from backsaw.vectors import idioms
from backsaw.vectors import operations as V
from backsaw.vectors.unit import undefined

# A letter for the width follows each.
_INTEGERS = {G.ADD: "padd", G.SUB: "psub", G.MUL: "pmull", G.SMULH: "pmulh", G.UMULH: "pmulhu", G.ABS: "pabs"}
_INTEGERS |= {G.SADDSAT: "padds", G.UADDSAT: "paddus", G.SSUBSAT: "psubs", G.USUBSAT: "psubus"}
_INTEGERS |= {G.SMIN: "pmins", G.SMAX: "pmaxs", G.UMIN: "pminu", G.UMAX: "pmaxu"}
_SHIFTS = {G.SHL: "psll", G.LSHR: "psrl", G.ASHR: "psra"}
_FLOATS = {G.FADD: "add", G.FSUB: "sub", G.FMUL: "mul", G.FDIV: "div", G.FSQRT: "sqrt"}
_PREDICATES = [G.FOEQ, G.FOLT, G.FOLE, G.FUNO, G.FUNE, G.FUGE, G.FUGT, G.FORD]  # by their codes
_MORE_PREDICATES = {G.FUEQ: 8, G.FONE: 12}
_ROUNDINGS = {"floor": 9, "ceil": 10, "trunc": 11, "rint": 4, "nearbyint": 12, "roundeven": 8}
_IN_ORDER = 0xD8  # for vpermq: what packing leaves in each half comes together
UNPACKS = {8: "bw", 16: "wd", 32: "dq", 64: "qdq"}


def _near_power(excess: int) -> tuple[Field, Computed]:
    """Takes a factor that exceeds a power of two by so much, and gives its exponent."""
    factor = Field("factor", low=3, high=1 << 30, accepts=lambda number: is_power_of_two(number - excess))
    return factor, derived(factor, lambda number: (number - excess).bit_length() - 1)


def _is_variable(match: Match) -> bool:
    """As a guard, it makes its pattern outweigh one for any constant."""
    return match[x].kind != CONSTANT


class Declarer:
    def __init__(self, p: Patterns, features: frozenset[str], i: Encoding) -> None:
        self.p, self.features, self.i = p, features, i
        self.is_wide = i.bits > 128

    def has(self, name: str) -> bool:
        return name in ROWS and ROWS[name].feature in self.features

    def type(self, lane: Type | int) -> Type:
        lane = integer(lane) if isinstance(lane, int) else lane
        return vector(self.i.bits // lane.bits, lane)

    def splat(self, width: int, number: int) -> Computed:
        return Computed(lambda match: match.function.constant(self.type(width), number))

    def upper(self, value: object) -> Tree:
        return self.i.upper(value, 1) if self.is_wide else self.i("pshufd")(value, 0xEE)

    def joined(self, low: Tree, high: Tree) -> Tree:
        return self.i("inserti128")(low, high, 1) if self.is_wide else self.i("punpcklqdq")(low, high)

    def declare(self) -> None:
        self._logic()
        for width in LETTERS:
            self._arithmetic(width)
            self._single_lanes(self.type(width))
            if width < 64:
                self._widening(width)
                self._narrowing(width)
        self._products()
        self._conversions()
        for lane in (F32, F64):
            self._floats(self.type(lane))
            self._single_lanes(self.type(lane))

    def _logic(self) -> None:
        p, i = self.p, self.i
        p.select_each({G.AND: i("pand"), G.OR: i("por"), G.XOR: i("pxor")})
        p.select(G.AND(G.XOR(x, -1).even_if_shared(), y), i("pandn")(x, y))
        p.select(V.UPPER(x), self.upper(x))
        if i.has_vex:
            p.select(G.SELECT(x, y, z), i.blend(z, y, x))
        if self.has("pshufb"):
            p.select(V.LOOKUP(x, y), i("pshufb")(x, y))
        for width, op in i.signs.items():
            p.select(V.SIGNS(x.of(self.type(width))), op(x))
            p.select(V.SIGNS(G.SLT(x.of(self.type(width)), 0)), op(x))

    def _arithmetic(self, width: int) -> None:
        p, i, type, letter = self.p, self.i, self.type(width), LETTERS[width]
        p.select_each({op: i(name + letter) for op, name in _INTEGERS.items() if self.has(name + letter)}, type)
        for op, name in [(G.EQ, "pcmpeq"), (G.SGT, "pcmpgt")]:
            if self.has(name + letter):
                p.select(op(x.of(type), y), i(name + letter)(x, y))
        if self.has(f"pminu{letter}"):
            p.select(G.ULE(x.of(type), y), i(f"pcmpeq{letter}")(i(f"pminu{letter}")(x, y), x))
        p.select(G.ADD(x, G.SUB(0, y).even_if_shared()).of(type), i(f"psub{letter}")(x, y))
        amount, move = Field("amount", low=0, high=width - 1), i.from_general(width)
        for op, name in _SHIFTS.items():
            if self.has(f"{name}v{letter}"):
                p.select(op(x, y).of(type), i(f"{name}v{letter}")(x, y))
            if self.has(name + letter):
                p.select(op(x, amount).of(type), i(f"{name}{letter}.i")(x, amount))
                count = i("pand")(move(y), self.splat(32, 0xFFFF)) if width == 16 else move(y)
                p.select(op(x, V.SPLAT(y).even_if_shared()).of(type), i(name + letter)(x, count))
        if not self.has(f"pmull{letter}") and width > 8:
            for name, excess in [("padd", 1), ("psub", -1)]:
                factor, exponent = _near_power(excess)
                p.select(
                    G.MUL(x, factor).of(type), i(name + letter)(i(f"psll{letter}.i")(x, exponent), x), _is_variable
                )
        if width == 8:
            p.select(G.SHL(x, 1).of(type), i("paddb")(x, x))
        if not self.has(f"pabs{letter}") and width < 32:
            p.select(
                G.ABS(x).of(type), i("pminub" if width == 8 else "pmaxsw")(i(f"psub{letter}")(self.splat(8, 0), x), x)
            )
        if width == 64 and not self.has("pcmpgtq"):
            p.select(G.SLT(x.of(type), 0), i("pshufd")(i("psrad.i")(x, 31), 0xF5))
        if width == 64 and not self.has("pcmpeqq"):
            halves = i("pcmpeqd")(x, y)
            p.select(G.EQ(x.of(type), y), i("pand")(i("pshufd")(halves, 0xB1), halves))

    def _products(self) -> None:
        p, i, words, doublewords = self.p, self.i, self.type(32), self.type(64)
        low = i("pmuludq")

        def high(value: Hole) -> Tree:
            return i("psrlq.i")(value, 32)

        if not self.has("pmulld"):
            even, odd = low(x, y), low(i("pshufd")(x, 0xF5), i("pshufd")(y, 0xF5))
            p.select(G.MUL(x, y).of(words), i("pshufd")(i("shufps")(even, odd, 0x88), 0xD8))
        for extension, name, least in [(G.SEXT, "pmulhw", -0x8000), (G.ZEXT, "pmulhuw", 0)] * (not self.is_wide):
            short = Field("short", low=least, high=least + 0xFFFF)
            narrowed = idioms.narrowed(short, self.type(16))
            for half, unpack in zip(V.HALVES[extension], ("punpcklwd", "punpckhwd"), strict=True):
                for factor, operand in [(half(y).even_if_shared(), y), (short, narrowed)]:
                    parts = i("pmullw")(x, operand), i(name)(x, operand)
                    p.select(G.MUL(half(x).even_if_shared(), factor).of(words), i(unpack)(*parts))

        def halves(hole: Hole) -> list[tuple[Tree, object]]:
            """Each is an operand without high bits, and a value with the same low ones."""
            plain = [G.LSHR(hole, 32), *(half(hole) for half in V.HALVES[G.ZEXT])]
            extended = [high(hole), *(self._extended(32, is_high, hole) for is_high in (False, True))]
            return [(G.AND(hole, 0xFFFFFFFF), hole), *zip(plain, extended, strict=True)]

        p.select(
            G.MUL(x, y).of(doublewords),
            i("paddq")(low(x, y), i("psllq.i")(i("paddq")(low(high(x), y), low(high(y), x)), 32)),
        )
        word = Field("word", low=0, high=0xFFFFFFFF)
        p.select(G.MUL(x, word).of(doublewords), i("paddq")(low(x, word), i("psllq.i")(low(high(x), word), 32)))
        for first, bare in halves(x):
            p.select(G.MUL(first.even_if_shared(), word).of(doublewords), low(bare, word))
            for second, other in halves(y):
                p.select(G.MUL(first, second.even_if_shared()).of(doublewords), low(bare, other))

    def _extended(self, width: int, is_high: bool, value: object, is_signed: bool = False) -> Tree:
        i, name = self.i, f"pmov{'s' if is_signed else 'z'}x{UNPACKS[width]}"
        if self.has(name) and (self.is_wide or is_signed or not is_high):
            return i(name)(self.upper(value) if is_high else value)
        unpack, zero = i(f"punpck{'h' if is_high else 'l'}{UNPACKS[width]}"), self.splat(8, 0)
        if not is_signed or width == 32:
            return unpack(value, i("pcmpgtd")(zero, value) if is_signed else zero)
        return i(f"psra{LETTERS[2 * width]}.i")(unpack(value, value), width)

    def _widening(self, width: int) -> None:
        for extension, letter in [(G.ZEXT, "z"), (G.SEXT, "s")]:
            low, high = V.HALVES[extension]
            for half in (low, high):
                self.p.select(half(x).of(self.type(2 * width)), self._extended(width, half is high, x, letter == "s"))
            if width < 32 and extension is G.ZEXT and not self.is_wide:
                below, above = (self.i(f"psubus{LETTERS[width]}")(*pair) for pair in [(x, y), (y, x)])
                for half in (low, high):
                    distance = G.ABS(G.SUB(half(x).even_if_shared(), half(y).even_if_shared())).of(self.type(2 * width))
                    self.p.select(distance, self._extended(width, half is high, self.i("por")(below, above)))
            if width < 32 and self.has(name := f"pmov{letter}x{LETTERS[width]}{LETTERS[4 * width]}"):
                self.p.select(low(low(x)).of(self.type(4 * width)), self.i(name)(x))

    def _narrowing(self, width: int) -> None:
        p, i, type = self.p, self.i, self.type(width)

        def select(
            ops: list[Op],
            source: Callable[[Hole], object],
            pack: Callable[[object, object], Tree],
            each: Callable[[Hole], object] = lambda hole: hole,
        ) -> None:
            for op in ops:
                for second, packed in [(source(y), pack(each(x), each(y))), (undefined, pack(each(x), each(x)))]:
                    p.select(op(source(x), second).of(type), i("permq")(packed, _IN_ORDER) if self.is_wide else packed)

        def itself(hole: Hole) -> Hole:
            return hole

        if width == 32:
            select([V.NARROW], itself, lambda a, b: i("shufps")(a, b, 0x88))
            select([V.NARROW], lambda hole: G.LSHR(hole, 32), lambda a, b: i("shufps")(a, b, 0xDD))
            return
        signed, unsigned, wide = f"packss{UNPACKS[width][::-1]}", f"packus{UNPACKS[width][::-1]}", LETTERS[2 * width]
        select([V.NARROW_SIGNED], itself, i(signed))
        select([V.NARROW], lambda hole: G.LSHR(hole, width), i(signed), lambda hole: i(f"psra{wide}.i")(hole, width))
        if self.has(unsigned):
            select([V.NARROW_UNSIGNED], itself, i(unsigned))
            select(
                [V.NARROW], itself, i(unsigned), lambda hole: i("pand")(hole, self.splat(2 * width, (1 << width) - 1))
            )
        else:
            select([V.NARROW], itself, i(signed), lambda hole: i("psrad.i")(i("pslld.i")(hole, 16), 16))
        for name, op in [(signed, V.NARROW_SIGNED), (unsigned, V.NARROW_UNSIGNED)]:
            for clamped in idioms.clamps(width, name == signed) if self.has(name) else []:
                select([V.NARROW, op], clamped, i(name))
        for halves in idioms.averages(G.ZEXT, rounds=True):
            for op in (V.NARROW, V.NARROW_UNSIGNED):
                p.select(op(*halves).of(type), i(f"pavg{LETTERS[width]}")(x, y))

    def _single_lanes(self, type: Type) -> None:
        p, i, width = self.p, self.i, type.element.bits
        count, letter, is_float = 128 // width, LETTERS[width], type.element in (F32, F64)
        index = Field("index", low=0, high=count - 1)

        def repeated(value: object) -> Tree:
            if self.has(f"pbroadcast{letter}"):
                return i(f"pbroadcast{letter}")(value)
            if width == 8:
                value = i("punpcklbw")(value, value)
            return i("pshufd")(i("pshuflw")(value, 0) if width < 32 else value, 0x44 if width == 64 else 0)

        def down(value: object, lane: Field) -> Tree:
            """Moves a lane of the first half to its start."""
            if width >= 32:
                return i("pshufd")(value, derived(lane, lambda at: 0xE4 >> at % count * width // 16))
            return i("psrldq")(value, derived(lane, lambda at: at % count * width // 8))

        p.select(V.SPLAT_LANE(x, 0).of(type), repeated(x))
        places: list[tuple[Field, object]] = [(index, x)]
        if self.is_wide:
            places.append((Field("index", low=count, high=2 * count - 1), self.upper(x)))
        for lane, source in places:
            if is_float:
                p.select(V.EXTRACT(x.of(type), lane), down(source, lane))
            elif width == 16 or "sse4.1" in self.features:
                p.select(V.EXTRACT(x.of(type), lane), i.extract(width)(source, derived(lane, lambda at: at % count)))
            elif width > 16:
                p.select(V.EXTRACT(x.of(type), lane), i.to_general(width)(down(source, lane)))
        if is_float:
            p.select(V.EXTRACT(x.of(type), 0), V.VIEW(x))
            return
        move = i.from_general(width)
        p.select(V.SPLAT(x).of(type), repeated(move(x)))
        p.select(V.INSERT(undefined, y, 0).of(type), move(y))
        if width > 16:
            p.select(V.EXTRACT(x.of(type), 0), i.to_general(width)(x))
        if not self.is_wide and (width == 16 or "sse4.1" in self.features):
            p.select(V.INSERT(x, y, index).of(type), i.insert(width)(x, y, index))

    def _floats(self, type: Type) -> None:
        p, i, suffix = self.p, self.i, "ps" if type.element is F32 else "pd"
        p.select_each({op: i(name + suffix) for op, name in _FLOATS.items()}, type)
        p.select(G.FNEG(x).of(type), i("pxor")(x, self.splat(type.element.bits, -1 << type.element.bits - 1)))
        codes = {op: code for code, op in enumerate(_PREDICATES)} | (_MORE_PREDICATES if i.has_vex else {})
        for op, code in codes.items():
            p.select(op(x.of(type), y), i(f"cmp{suffix}")(x, y, code))
        for op, name in [(G.FOLT, "min"), (G.FOGT, "max")]:  # each gives its second source unless the test holds
            p.select(G.SELECT(op(x, y).even_if_shared(), x, y).of(type), i(name + suffix)(x, y))
        for name, mode in _ROUNDINGS.items() if self.has("roundps") else []:
            p.select(V.ROUNDINGS[name](x).of(type), i(f"round{suffix}")(x, mode))
        for name, factor, total in [("fmadd", x, z), ("fnmadd", G.FNEG(x), z), ("fmsub", x, G.FNEG(z))]:
            for op in (G.FMA, G.FMULADD) if "fma" in self.features else ():
                p.select(op(factor, y, total).of(type), i.fused(name, type.element.bits)(z, x, y))

    def _conversions(self) -> None:
        p, i, floats, doubles = self.p, self.i, self.type(F32), self.type(F64)
        p.select(G.SITOFP(x).of(floats), i("cvtdq2ps")(x))
        p.select(G.FPTOSI(x.of(floats)), i("cvttps2dq")(x))
        offset = self.splat(64, 0x433 << 52)  # from this double on, the last bit counts ones
        for is_high, source in [(False, x), (True, self.upper(x))]:
            p.select(V.HALVES[G.FPEXT][is_high](x), i("cvtps2pd")(source))
            signed, unsigned = (V.HALVES[extension][is_high](x).even_if_shared() for extension in (G.SEXT, G.ZEXT))
            p.select(G.SITOFP(signed).of(doubles), i("cvtdq2pd")(source))
            p.select(
                G.SITOFP(unsigned).of(doubles), i("subpd")(i("por")(self._extended(32, is_high, x), offset), offset)
            )
        for op, name in [(V.FPNARROW, "cvtpd2ps"), (V.FPTOSI_NARROW, "cvttpd2dq")]:
            p.select(op(x, y), self.joined(i(name)(x), i(name)(y)))
            p.select(op(x, undefined), i(name)(x))
