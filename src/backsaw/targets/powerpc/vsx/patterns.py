"""Which instructions stand for each operation on registers. If little-endian, lane 0 is the manual's last element."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from backsaw.ir.types import F32, F64, F128, Type, integer, vector
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, Value
from backsaw.mir.ops import Field, Op, Tree, commute
from backsaw.select.guards import derived
from backsaw.select.patterns import Computed, Patterns, x, y, z
from backsaw.targets.powerpc.vsx import instructions as X
from backsaw.targets.powerpc.vsx.instructions import LETTERS, POWER8, POWER9, ROWS, VSX, vsx
from backsaw.vectors import idioms
from backsaw.vectors import operations as V
from backsaw.vectors.flushing import may_flush
from backsaw.vectors.unit import undefined

_SHIFTS = {G.SHL: "vsl*", G.LSHR: "vsr*", G.ASHR: "vsra*", G.ROTL: "vrl*"}
_INTEGERS = {G.ADD: "vaddu*m", G.SUB: "vsubu*m", G.MUL: "vmulu*m", **_SHIFTS}
_INTEGERS |= {G.CTLZ: "vclz*", G.CTTZ: "vctz*", G.CTPOP: "vpopcnt*"}
_INTEGERS |= {G.UADDSAT: "vaddu*s", G.SADDSAT: "vadds*s", G.USUBSAT: "vsubu*s", G.SSUBSAT: "vsubs*s"}
_INTEGERS |= {G.UMAX: "vmaxu*", G.SMAX: "vmaxs*", G.UMIN: "vminu*", G.SMIN: "vmins*"}
_COMPARISONS = {G.EQ: "vcmpequ", G.NE: "vcmpne", G.UGT: "vcmpgtu", G.SGT: "vcmpgts"}
_SIGNS = {"s": G.SEXT, "u": G.ZEXT}
# `*` stands for the precision.
_FLOATS = {G.FADD: "add*", G.FSUB: "sub*", G.FMUL: "mul*", G.FDIV: "div*", G.FSQRT: "sqrt*", G.FABS: "abs*"}
_FLOATS |= {G.FNEG: "neg*", G.FMINNUM: "min*", G.FMAXNUM: "max*"}
_ROUNDINGS = {"round": "", "trunc": "z", "ceil": "p", "floor": "m", "rint": "c", "nearbyint": "c", "roundeven": "c"}
_FLOATS |= {V.ROUNDINGS[name]: f"r*i{letter}" for name, letter in _ROUNDINGS.items()}
_FLOAT_COMPARISONS = {G.FOEQ: "eq", G.FOGT: "gt", G.FOGE: "ge"}
_CONVERSIONS = [("s", G.SITOFP, G.FPTOSI, G.FPTOSI_SAT), ("u", G.UITOFP, G.FPTOUI, G.FPTOUI_SAT)]


def _type(width: int) -> Type:
    return vector(128 // width, integer(width))


def _splat(width: int, number: int) -> Computed:
    return Computed(lambda match: match.function.constant(_type(width), number))


def _bytes(elements: Iterable[int]) -> Computed:
    number = int.from_bytes(bytes(elements), "big")
    return Computed(lambda match: match.function.constant(F128, number))


def _picked(first: object, second: object, elements: Iterable[int], size: int) -> Tree:
    return vsx("vperm")(first, second, _bytes(element * size + at for element in elements for at in range(size)))


_ZERO = _splat(8, 0)


class Declarer:
    """`moves` are the widths that go straight between the general and the vector registers."""

    def __init__(self, p: Patterns, big_endian: bool, features: frozenset[str], moves: tuple[int, ...]) -> None:
        self.p, self.big_endian, self.features, self.moves = p, big_endian, features, moves
        self.sides = "hl" if big_endian else "lh"  # where the first and the second half of the lanes are

    def has(self, name: str) -> bool:
        return name in ROWS and ROWS[name].feature in self.features

    def in_order(self, first: object, second: object) -> tuple[object, object]:
        """Two registers, as the manual would join them."""
        return (first, second) if self.big_endian else (second, first)

    def element(self, width: int, lane: int) -> int:
        return lane if self.big_endian else 128 // width - 1 - lane

    def declare(self, lanes: list[Type]) -> None:
        self._logic()
        for lane in lanes:
            self._single_lanes(vector(128 // lane.bits, lane))
            if lane not in (F32, F64):
                self._arithmetic(lane.bits)
                if integer(2 * lane.bits) in lanes:
                    self._widening(lane.bits)
                    self._narrowing(lane.bits)
        self._products()
        self._sums()
        if VSX in self.features:
            self._floats(vector(4, F32), "sp", "w")
            self._floats(vector(2, F64), "dp", "d")
            self._precisions()
        else:
            self._altivec_floats()

    def _logic(self) -> None:
        p = self.p
        p.select_each({G.AND: vsx("vand"), G.OR: vsx("vor"), G.XOR: vsx("vxor")})
        p.select(G.XOR(x, -1), vsx("vnor")(x, x))
        for op, name in [(G.AND, "vandc"), (G.OR, "vorc")]:
            if self.has(name):
                p.select(op(x, G.XOR(y, -1).even_if_shared()), vsx(name)(x, y))
        for op, name in [(G.OR, "vnor"), (G.AND, "vnand"), (G.XOR, "veqv")]:
            if self.has(name):
                p.select(G.XOR(op(x, y), -1), vsx(name)(x, y))
        p.select(G.SELECT(x, y, z), vsx("vsel")(z, y, x))

    def _arithmetic(self, width: int) -> None:
        p, type, letter = self.p, _type(width), LETTERS[width]
        ops = {op: vsx(own) for op, name in _INTEGERS.items() if self.has(own := name.replace("*", letter))}
        if not ops:
            return
        p.select_each(ops, type)
        for op, name in _COMPARISONS.items():
            if self.has(name + letter):
                p.select(op(x.of(type), y), vsx(name + letter)(x, y))
        p.select(G.ABS(x).of(type), ops[G.SMAX](x, ops[G.SUB](_ZERO, x)))
        p.select(G.ADD(x, G.SUB(0, y).even_if_shared()).of(type), ops[G.SUB](x, y))
        if self.has(f"vabsdu{letter}"):
            p.select(G.SUB(G.UMAX(x, y), G.UMIN(x, y)).of(type), vsx(f"vabsdu{letter}")(x, y))
        # Only the last bits of an amount count, so a small number in every byte often serves.
        amount = Field("amount", low=0, high=width - 1, accepts=lambda number: not 16 <= number < width - 16)
        span = max(width, 32)
        small = Computed(lambda match: match.function.constant(_type(8), (match[amount].number + 16) % span - 16))
        for op in _SHIFTS:
            p.select(op(x, amount).of(type), ops[op](x, small))

    def _products(self) -> None:
        p = self.p
        low_bytes = [1 + at // 2 * 2 + at % 2 * 16 for at in range(16)]
        p.select(G.MUL(x, y).of(_type(8)), _picked(vsx("vmuleub")(x, y), vsx("vmuloub")(x, y), low_bytes, 1))
        p.select(G.MUL(x, y).of(_type(16)), vsx("vmladduhm")(x, y, _ZERO))
        p.select(G.ADD(G.MUL(x, y), z).of(_type(16)), vsx("vmladduhm")(x, y, z))
        for sign, op in [("s", G.SMULH), ("u", G.UMULH)]:
            for width in (width for width in (8, 16, 32) if self.has(f"vmulo{sign}{LETTERS[width]}")):
                even, odd = (vsx(f"vmul{which}{sign}{LETTERS[width]}")(x, y) for which in "eo")
                p.select(op(x, y).of(_type(width)), self._even_elements(width, even, odd))
        if POWER8 not in self.features:
            half = _splat(8, -16)
            crossed = vsx("vmsumuhm")(x, vsx("vrlw")(y, half), _ZERO)
            p.select(G.MUL(x, y).of(_type(32)), vsx("vadduwm")(vsx("vmulouh")(x, y), vsx("vslw")(crossed, half)))
            return
        half, add = _splat(8, 32), vsx("vaddudm")
        crossed = add(*(vsx(name)(x, vsx("vrld")(y, half)) for name in ("vmuleuw", "vmulouw")))
        p.select(G.MUL(x, y).of(_type(64)), add(vsx("vmulouw")(x, y), vsx("vsld")(crossed, half)))
        for name, is_word in [("vmulouw", _is_unsigned_word), ("vmulosw", _is_signed_word)]:
            p.select(G.MUL(x.where(is_word), y.where(is_word)).of(_type(64)), vsx(name)(x, y))

    def _even_elements(self, width: int, first: object, second: object) -> Tree:
        """Those of the two registers, in turns."""
        if width == 32 and self.has("vmrgew"):
            return vsx("vmrgew")(first, second)
        count = 128 // width
        return _picked(first, second, [at // 2 * 2 + at % 2 * count for at in range(count)], width // 8)

    def _sums(self) -> None:
        """Those of all bytes or halfwords are too small to saturate. They end in the last element."""
        for width, name in [(8, "vsum4ubs"), (16, "vsum4shs")]:
            total = vsx("vsumsws")(vsx(name)(x, _ZERO), _ZERO)
            first = vsx(f"vsplt{LETTERS[width]}")(total, 128 // width - 1) if self.big_endian else total
            self.p.select(V.REDUCTIONS[G.ADD](x).of(_type(width)), first)
        for width in LETTERS if POWER8 in self.features and self.moves and not self.big_endian else ():
            signs = _bytes([128] * (16 - 128 // width) + list(range(0, 128, width)))
            self.p.select(V.SIGNS(x.of(_type(width))), X.TO_GENERAL[32](vsx("vbpermq")(x, signs)))

    def _widening(self, width: int) -> None:
        p, wide, letter = self.p, _type(2 * width), LETTERS[width]
        for side, unsigned, signed in zip(self.sides, V.HALVES[G.ZEXT], V.HALVES[G.SEXT], strict=True):
            merge, unpack = vsx(f"vmrg{side}{letter}"), f"vupk{side}s{letter}"
            p.select(unsigned(x).of(wide), merge(_ZERO, x))
            p.select(
                signed(x).of(wide), vsx(unpack)(x) if self.has(unpack) else merge(vsx("vsraw")(x, _splat(8, -1)), x)
            )
            if width == 32:
                continue
            for sign, extend in [("u", unsigned), ("s", signed)]:
                first, second = extend(x).even_if_shared(), extend(y).even_if_shared()
                even, odd = (vsx(f"vmul{which}{sign}{letter}")(x, y) for which in "eo")
                p.select(G.MUL(first, second).of(wide), vsx(f"vmrg{side}{LETTERS[2 * width]}")(even, odd))
                p.select(G.ABS(G.SUB(first, second)).of(wide), merge(_ZERO, self._distance(sign, letter)))
            for source, value in [
                (unsigned(x), x),
                (G.ABS(G.SUB(unsigned(x), unsigned(y))), self._distance("u", letter)),
            ]:
                self._quarters(width, side, source, value)

    def _distance(self, sign: str, letter: str) -> Tree:
        if sign == "u" and POWER9 in self.features:
            return vsx(f"vabsdu{letter}")(x, y)
        return vsx(f"vsubu{letter}m")(vsx(f"vmax{sign}{letter}")(x, y), vsx(f"vmin{sign}{letter}")(x, y))

    def _quarters(self, width: int, side: str, source: Tree, value: object) -> None:
        """`source` is one side of `value`, extended by zeros. One permutation also extends half of that again."""
        count = 32 // width
        for inner, extend in zip(self.sides, V.HALVES[G.ZEXT], strict=True):
            start = 4 * count + count * (2 * (side == "l") + (inner == "l"))
            elements = [start + at // 4 if at % 4 == 3 else 0 for at in range(4 * count)]
            self.p.select(extend(source).of(_type(4 * width)), _picked(_ZERO, value, elements, width // 8))

    def _narrowing(self, width: int) -> None:
        p, type, letter, wide = self.p, _type(width), LETTERS[width], LETTERS[2 * width]
        for sign, extension in _SIGNS.items():
            for halves in idioms.averages(extension, rounds=True):
                p.select(V.NARROW(*halves).of(type), vsx(f"vavg{sign}{letter}")(x, y))
        if not self.has(f"vpku{wide}um"):
            p.select(V.NARROW(x, y).of(type), _picked(*self.in_order(x, y), [1, 3, 5, 7], 4))
            return
        packs: list[tuple[Callable[[object], object], str]] = [(lambda value: value, f"u{wide}um")]
        packs += [(lambda value: G.UMIN(value, (1 << width) - 1), f"u{wide}us")]
        packs += [(clamp, f"s{wide}{sign}s") for sign in "su" for clamp in idioms.clamps(width, sign == "s")]
        for source, name in packs:
            p.select(V.NARROW(source(x), source(y)).of(type), vsx(f"vpk{name}")(*self.in_order(x, y)))
            p.select(V.NARROW(source(x), undefined).of(type), vsx(f"vpk{name}")(x, x))
        for shift in (G.LSHR, G.ASHR):
            upper = _picked(*self.in_order(x, y), range(0, 256 // width, 2), width // 8)
            p.select(V.NARROW(shift(x, width), shift(y, width)).of(type), upper)

    def _single_lanes(self, type: Type) -> None:
        p, lane, width = self.p, type.element, type.element.bits
        index = Field("index", low=0, high=type.count - 1)

        def repeated(value: object, element: Callable[[int], int] | int) -> Tree:
            scale = 3 if width == 64 else 1
            which = element * scale if isinstance(element, int) else derived(index, lambda at: element(at) * scale)
            return vsx("xxpermdi")(value, value, which) if width == 64 else vsx(f"vsplt{LETTERS[width]}")(value, which)

        picked = repeated(x, lambda at: self.element(width, at))
        p.select(V.SPLAT_LANE(x, index).of(type), picked)
        if lane is F64:
            p.select(V.SPLAT(x).of(type), X.FROM_DOUBLES(x, x, 0))
            p.select(V.EXTRACT(x.of(type), index), X.TO_DOUBLE(*picked.operands))
            return
        if POWER8 not in self.features if lane is F32 else max(width, 32) not in self.moves:
            return
        into, element = (X.FROM_SINGLE, 0) if lane is F32 else (X.FROM_GENERAL[max(width, 32)], 64 // width - 1)
        is_one_step = width == 32 and lane is not F32 and POWER9 in self.features
        p.select(V.SPLAT(x).of(type), X.SPLAT_GENERAL(x) if is_one_step else repeated(into(x), element))
        if width >= 32:
            out: Op = X.TO_SINGLE if lane is F32 else X.TO_GENERAL[width]
            p.select(V.EXTRACT(x.of(type), index), out(picked))
            p.select(V.EXTRACT(x.of(type), self.element(width, element)), out(x))

    def _floats(self, type: Type, precision: str, letter: str) -> None:
        p = self.p
        p.select_each({op: vsx("xv" + name.replace("*", precision)) for op, name in _FLOATS.items()}, type)
        p.select(G.FCOPYSIGN(x, y).of(type), vsx(f"xvcpsgn{precision}")(y, x))
        for op, name in _FLOAT_COMPARISONS.items():
            p.select(op(x.of(type), y), vsx(f"xvcmp{name}{precision}")(x, y))
        for name, addend in [("add", z), ("sub", G.FNEG(z))]:
            on_addend, on_factor = (vsx(f"xvm{name}{overwritten}{precision}") for overwritten in "am")
            commute(on_addend, on_factor, 2)
            for fused in (G.FMA, G.FMULADD):
                p.select(fused(x, y, addend).of(type), on_addend(z, x, y))
                p.select(G.FNEG(fused(x, y, addend)).of(type), vsx(f"xvnm{name}a{precision}")(z, x, y))
        for sign, to_float, to_integer, _ in _CONVERSIONS:
            p.select(to_float(x).of(type), vsx(f"xvcv{sign}x{letter}{precision}")(x))
            p.select(to_integer(x.of(type)), vsx(f"xvcv{precision}{sign}x{letter}s")(x))

    def _precisions(self) -> None:
        """The floats that match two doubles are the words 0 and 2."""
        for side, op in zip(self.sides, V.HALVES[G.FPEXT], strict=True):
            self.p.select(op(x), vsx("xvcvspdp")(vsx(f"vmrg{side}w")(x, x)))
        for op, name in [(V.FPNARROW, "xvcvdpsp"), (V.FPTOSI_NARROW, "xvcvdpsxws")]:
            for second, pair in [(y, self.in_order(x, y)), (undefined, (x, x))]:
                even, odd = (vsx(name)(vsx("xxpermdi")(*pair, part)) for part in (0, 3))
                self.p.select(op(x, second), self._even_elements(32, even, odd))

    def _altivec_floats(self) -> None:
        """Linux starts the unit in the mode that takes a subnormal for zero. That changes no conversion."""
        p, type = self.p, vector(4, F32)
        for sign, to_float, *to_integers in _CONVERSIONS:
            p.select(to_float(x).of(type), vsx(f"vcf{sign}x")(x, 0))
            for op in to_integers:
                p.select(op(x.of(type)), vsx(f"vct{sign}xs")(x, 0))
        for name, letter in {"trunc": "z", "roundeven": "n", "rint": "n", "nearbyint": "n"}.items():
            p.select(V.ROUNDINGS[name](x).of(type), vsx(f"vrfi{letter}")(x))
        flushing = [(G.FADD(x, y), vsx("vaddfp")(x, y)), (G.FSUB(x, y), vsx("vsubfp")(x, y))]
        flushing += [(G.FMUL(x, y), vsx("vmaddfp")(x, y, vsx("vslw")(_splat(8, -1), _splat(8, -1))))]  # plus -0
        flushing += [(fused(x, y, z), vsx("vmaddfp")(x, y, z)) for fused in (G.FMA, G.FMULADD)]
        flushing += [(V.ROUNDINGS[name](x), vsx(f"vrfi{_ROUNDINGS[name]}")(x)) for name in ("floor", "ceil")]
        flushing += [(op(x, y), vsx(f"vcmp{name}fp")(x, y)) for op, name in _FLOAT_COMPARISONS.items()]
        for source, result in flushing:
            p.select(source, result, may_flush)


def _is_unsigned_word(value: Value) -> bool:
    made = value.definition
    if made is None:
        return value.kind == CONSTANT and 0 <= value.number < 1 << 32
    if made.op is G.AND or made.op is G.LSHR:
        return made.args[1].equals(0xFFFFFFFF if made.op is G.AND else 32)
    return made.op in V.HALVES[G.ZEXT]


def _is_signed_word(value: Value) -> bool:
    made = value.definition
    return made.op in V.HALVES[G.SEXT] if made else value.kind == CONSTANT and -1 << 31 <= value.number < 1 << 31
