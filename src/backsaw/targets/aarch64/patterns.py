"""Which instructions stand for each generic operation. An i32 is kept zero-extended if any user can tell."""

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Tree
from backsaw.select.bundles import bundle
from backsaw.select.guards import derived, is_local, negated, runs_seldom, within
from backsaw.select.matcher import Match
from backsaw.select.patterns import (
    Computed,
    Hole,
    Patterns,
    constant,
    other_constant,
    stack_address,
    symbol,
    variable,
    w,
    x,
    y,
    z,
)
from backsaw.stdlib import Callable
from backsaw.targets.aarch64 import conditions, floats, memory, pseudos
from backsaw.targets.aarch64 import instructions as A
from backsaw.targets.aarch64.conditions import SHIFTS, extensions
from backsaw.targets.aarch64.fields import addend, is_bit_field, unsigned
from backsaw.targets.aarch64.instructions import FLAGS, W, Width, X
from backsaw.targets.aarch64.registers import ZERO

ARITHMETIC = {G.ADD: "add", G.SUB: "sub", G.AND: "and", G.OR: "orr", G.XOR: "eor"}
_INVERTING = {G.AND: "bic", G.OR: "orn", G.XOR: "eon"}
zero = Field("zero", low=0, high=0)
large = Field("large", accepts=lambda number: not addend.fits(abs(number)))
low_mask = Field("low_mask", low=1, accepts=lambda number: is_power_of_two(number + 1))


def declare(has_floats: bool, is_tiny: bool = False) -> Patterns:
    p = memory.with_accesses(has_floats, is_tiny)
    _leaves(p)
    if is_tiny:
        from backsaw.targets.aarch64 import tiny

        p.select(symbol, tiny.address)
    else:
        p.select(symbol, pseudos.GOT_ADDRESS(symbol))
        p.select(symbol.where(is_local), pseudos.ADDRESS(symbol))
    for width in (W, X):
        _arithmetic(p, width)
        _combined_operands(p, width)
        _multiplies(p, width)
        _bit_fields(p, width)
    _words_in_doublewords(p)
    _double_words(p)
    conditions.declare(p)
    if has_floats:
        floats.add_patterns(p)
    p.select_each({G.JUMP_INDIRECT: A.BR, G.TRAP: A.TRAP, G.DEBUG_TRAP: A.DEBUG_TRAP})
    return p


def _constant(b: Builder, match: Match) -> Value:
    value = match[constant]
    return pseudos.CONSTANTS.build(b, b.constant(I64, value.unsigned) if value.type is I32 else value)


def _leaves(p: Patterns) -> None:
    small = Field("small", low=0, high=0xFFFF)
    p.select(constant, _constant)
    p.select(small, W.movz(small))
    p.select(zero, ZERO)
    p.select(stack_address, A.STACK_ADDRESS(stack_address, 0))


def _arithmetic(p: Patterns, width: Width) -> None:
    type, alu = width.type, width.alu
    for name, sign in [("add", 1), ("sub", -1)]:
        two_parts = Field("two_parts", low=min(sign << 24, 0) + 1, high=max(sign << 24, 0) - 1)
        high, low = derived(two_parts, lambda n: abs(n) & ~0xFFF), derived(two_parts, lambda n: abs(n) & 0xFFF)
        p.select(
            G.ADD(x, two_parts).of(type), alu[name, "imm"](alu[name, "imm"](x, high), low), _needs_two_parts(two_parts)
        )
    for form in ("reg", "imm"):
        p.select_each({generic: alu[name, form] for generic, name in ARITHMETIC.items()}, type)
    below, size = negated(addend)
    p.select(G.ADD(x, below).of(type), alu["sub", "imm"](x, size))
    p.select(G.XOR(x, -1).of(type), alu["orn", "reg"](ZERO, x))
    for generic, name in _INVERTING.items():
        p.select(generic(variable(x), G.XOR(y, -1).even_if_shared()).of(type), alu[name, "reg"](x, y))
    p.select(G.XOR(G.XOR(x, variable(y)), -1).of(type), alu["eon", "reg"](x, y))
    p.select_each({generic: width.shift_by[name] for generic, name in SHIFTS.items()}, type)
    p.select_each({generic: width.shift[name] for generic, name in SHIFTS.items()}, type)
    p.select_each({G.SDIV: width.sdiv, G.UDIV: width.udiv}, type)
    p.select_each({G.CTLZ: width.clz, G.BITREVERSE: width.rbit, G.BSWAP: width.rev}, type)
    p.select(G.LSHR(G.BSWAP(x), width.bits - 16).of(type).low_bits(16), W.rev16(x))


def _needs_two_parts(field: Field) -> Callable[[Match], bool]:
    return lambda match: runs_seldom(match) and not addend.fits(abs(match[field].number))


def _combined_operands(p: Patterns, width: Width) -> None:
    """The last source may be shifted, and that of a sum may be extended first."""
    type, alu, amount = width.type, width.alu, width.amount
    for shift, form in SHIFTS.items():
        shifted = shift(y, amount).even_if_shared()
        for generic, name in ARITHMETIC.items():
            if (name, form) in alu:
                first = x if generic is G.SUB else variable(x)
                p.select(generic(first, shifted).of(type), alu[name, form](x, y, amount))
        for generic, name in _INVERTING.items():
            p.select(generic(variable(x), G.XOR(shifted, -1)).of(type), alu[name, form](x, y, amount))
        p.select(G.XOR(shifted, -1).of(type), alu["orn", form](ZERO, y, amount))
    for form, extended in extensions(width):
        for generic, name in [(G.ADD, "add"), (G.SUB, "sub")]:
            op, scaled = alu[name, form], G.SHL(extended, width.scale).even_if_shared()
            p.select(generic(variable(x), extended).of(type), op(x, y, 0))
            p.select(generic(variable(x), scaled).of(type), op(x, y, width.scale))


def _multiplies(p: Patterns, width: Width) -> None:
    def select(product: Callable[[], Tree], ops: A.Multiplies, second: Hole = y) -> None:
        p.select(product().of(width.type), ops.mul(x, second))
        p.select(G.ADD(variable(z), product()).of(width.type), ops.madd(x, second, z))
        p.select(G.ADD(product(), large).of(width.type), ops.madd(x, second, large))
        p.select(G.SUB(z, product()).of(width.type), ops.msub(x, second, z))

    select(lambda: G.MUL(x, y), width.multiplies)
    for name, sign, excess in [("add", 1, -1), ("sub", -1, 1)]:
        factor, amount = _near_power(sign, excess)
        p.select(G.MUL(x, factor).of(width.type), width.alu[name, "lsl"](x, x, amount))
    if width is X:
        p.select_each({G.SMULH: A.SMULH, G.UMULH: A.UMULH})
        first, second = G.SEXT(x).even_if_shared(), G.SEXT(y).even_if_shared()
        select(lambda: G.MUL(first, second), A.SIGNED)
        select(lambda: G.MUL(first, y.where(within(signed=32))), A.SIGNED)
        select(lambda: G.MUL(G.AND(x, 0xFFFFFFFF).even_if_shared(), y.where(within(unsigned=32))), A.UNSIGNED)
        short = within(signed=16)
        p.select(G.ADD(variable(z), G.SEXT(G.MUL(x.where(short), y.where(short)))), A.SIGNED.madd(x, y, z))


def _near_power(sign: int, excess: int) -> tuple[Field, Computed]:
    """Takes the factors n for which n * sign + excess is a power of two, and gives its exponent."""
    factor = Field(
        "factor", low=1 - (1 << 30), high=1 << 30, accepts=lambda n: abs(n) > 2 and is_power_of_two(n * sign + excess)
    )
    return factor, derived(factor, lambda n: (n * sign + excess).bit_length() - 1)


def _bit_fields(p: Patterns, width: Width) -> None:
    type, bits, amount = width.type, width.bits, width.amount
    size, back = Field("size", low=1, high=bits - 1), amount.but("back")

    def select(source: Tree, op: object, lowest: Callable[[Match], int], count: Callable[[Match], int]) -> None:
        """If the field lies within the register."""
        mask = Computed(lambda match: signed((1 << count(match)) - 1 << lowest(match), bits))
        assert callable(op)
        p.select(source.of(type), op(x, mask), lambda m: lowest(m) >= 0 < count(m) <= bits - lowest(m))

    def shifted(match: Match) -> int:
        return match[amount].number

    def ones(match: Match) -> int:
        return match[low_mask].number.bit_length()

    def kept(match: Match) -> int:
        return match[size].number

    p.select(G.SEXT_INREG(x, size).of(type), width.sbfx(x, derived(size, lambda count: (1 << count) - 1)))
    for count, op in width.extend.items():
        p.select(G.SEXT_INREG(x, count).of(type), op(x))
    for shift, op in [(G.LSHR, width.ubfx), (G.ASHR, width.sbfx)]:
        select(G.AND(shift(x, amount).even_if_shared(), low_mask), width.ubfx, shifted, ones)
        select(G.SEXT_INREG(shift(x, amount), size), width.sbfx, shifted, kept)
        both = shift(G.SHL(x, amount).even_if_shared(), back)
        select(both, op, lambda m: m[back].number - shifted(m), lambda m: bits - m[back].number)
    select(G.LSHR(G.AND(x, low_mask).even_if_shared(), amount), width.ubfx, shifted, lambda m: ones(m) - shifted(m))
    select(G.ASHR(G.SEXT_INREG(x, size).even_if_shared(), amount), width.sbfx, shifted, lambda m: kept(m) - shifted(m))
    select(G.SHL(G.AND(x, low_mask).even_if_shared(), amount), width.ubfiz, shifted, ones)
    select(G.SHL(G.SEXT_INREG(x, size).even_if_shared(), amount), width.sbfiz, shifted, kept)
    p.select(
        G.AND(G.SHL(x, amount), constant).of(type),
        width.ubfiz(x, constant),
        lambda m: _is_field_from(m[constant].number, shifted(m), bits),
    )
    joined = G.OR(G.SHL(x, back), G.LSHR(y, amount)).of(type)
    p.select(joined, width.extr(x, y, amount), lambda match: match[back].number + shifted(match) == bits)
    gap = derived(constant, lambda mask: ~mask)
    for inserted in [G.AND(G.SHL(y, other_constant), Hole("mask", kind=CONSTANT)), G.SHL(y, other_constant)]:
        p.select(G.OR(G.AND(x, constant), inserted).of(type), width.bfi(x, y, gap), _fills_gap)
    p.select(G.OR(G.AND(x, constant), G.AND(y, low_mask)).of(type), width.bfi(x, y, gap), _fills_bottom)


def _is_field_from(mask: int, lowest: int, bits: int) -> bool:
    return is_bit_field(mask, bits) and unsigned(mask & -mask, bits) == 1 << lowest


def _fills_gap(match: Match) -> bool:
    """Whether the shifted value begins where the mask's zeros do, and has no ones beyond them."""
    bits, gap, lowest = match[x].type.bits, ~match[constant].number, match[other_constant].number
    if not _is_field_from(gap, lowest, bits):
        return False
    if "mask" in match.slots:
        return match[Hole("mask")].number == gap
    return gap < 0 or gap >> lowest >= (1 << match[y].unsigned_bits) - 1


def _fills_bottom(match: Match) -> bool:
    return match[low_mask].number == ~match[constant].number


def _words_in_doublewords(p: Patterns) -> None:
    p.select(G.ZEXT(x), x)
    p.select(G.ANYEXT(x), x)
    p.select(G.SEXT(x), X.extend[32](x))
    p.select(G.SEXT(x).low_bits(32), x)
    p.select(G.SEXT(x.where(within(unsigned=31))), x)
    p.select(G.SEXT(G.SEXT_INREG(x, 8)), X.extend[8](x))
    p.select(G.SEXT(G.SEXT_INREG(x, 16)), X.extend[16](x))
    p.select(G.TRUNC(x), W.mov(x))
    p.select(G.TRUNC(x).low_bits(32), x)
    p.select(G.TRUNC(x.where(within(unsigned=32))), x)
    p.select(G.AND(x, 0xFFFFFFFF), W.mov(x))
    word, extended = W.amount, G.SEXT(x).even_if_shared()
    p.select(G.SHL(extended, word), X.sbfiz(x, derived(word, lambda n: signed(0xFFFFFFFF << n, 64))))
    p.select(G.ASHR(extended, word), X.sbfx(x, derived(word, lambda n: 0xFFFFFFFF >> n << n)))
    p.select(G.SEXT(G.ASHR(x, word)), X.sbfx(x, derived(word, lambda n: 0xFFFFFFFF >> n << n)))
    # A mask that only repeats within a word clears the upper half as well.
    short = Field("short", low=1, high=0xFFFFFFFE, accepts=lambda n: W.mask.fits(n) and not X.mask.fits(n))
    p.select(G.AND(x, short).of(I64), W.alu["and", "imm"](x, short))


def _double_words(p: Patterns) -> None:
    for generic, name, carrying in [(G.ADD_PAIR, "add", A.ADC), (G.SUB_PAIR, "sub", A.SBC)]:
        for form, low in [("reg", z), ("imm", addend)]:
            first = FLAGS.recording[X.alu[name, form]]
            p.select(generic(x, y, low, w), bundle(first(x, low), carrying(y, w)))
