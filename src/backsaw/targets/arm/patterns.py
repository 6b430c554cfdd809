"""Which A32 and Thumb-2 instructions stand for each generic operation."""

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.code import CONSTANT, VIRTUAL, Instr, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.bundles import bundled, in_place
from backsaw.select.common import extend_by_shifts
from backsaw.select.guards import derived, has_one_use, is_local, negated, prefers_speed, runs_seldom, through, within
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
from backsaw.select.selector import Selector
from backsaw.stdlib import Callable
from backsaw.targets.arm import conditions, pseudos
from backsaw.targets.arm.conditions import ARITHMETIC, SHIFTS
from backsaw.targets.arm.fields import chunks
from backsaw.targets.arm.instructions import Wide, bit_field
from backsaw.targets.arm.isa import Isa, may_set_q

low_mask = constant.where(lambda value: value.number > 0 and is_power_of_two(value.number + 1))
EXTENSIONS = [("uxtb", G.AND, 0xFF), ("uxth", G.AND, 0xFFFF), ("sxtb", G.SEXT_INREG, 8), ("sxth", G.SEXT_INREG, 16)]


def common(isa: Isa, accesses: dict[str, Op], pic: bool) -> Patterns:
    """What Thumb-1 selects alike."""
    p = Patterns(isa.addressing)
    p.transfers(4, accesses["ldr"], accesses["str"], I32)
    for size, letter in [(1, "b"), (2, "h")]:
        for generic, stem in [(G.ZEXTLOAD, "ldr"), (G.SEXTLOAD, "ldrs"), (G.STORE, "str")]:
            p.transfer(generic, size, accesses[stem + letter], I32)  # NEON stores so few bytes too
    p.select(constant.of(I32), isa.literal(constant))
    p.select(stack_address, isa.stack_address(stack_address, 0))
    if pic:
        p.select(symbol, pseudos.relative_address(isa, pseudos.GOT_ENTRY)(symbol))
        p.select(symbol.where(is_local), pseudos.relative_address(isa)(symbol))
    else:
        p.select(symbol, isa.literal(symbol))
    p.select_each({G.JUMP_INDIRECT: isa.jump_register, G.TRAP: isa.udf, G.DEBUG_TRAP: isa.bkpt})
    return p


def declare(isa: Wide, pic: bool) -> Patterns:
    p = common(isa, isa.memory, pic)
    _arithmetic(p, isa)
    _shifted_operands(p, isa)
    _multiplies(p, isa)
    _extensions(p, isa)
    _immediates(p, isa, pic)
    if isa.core.has_thumb2:
        _bit_fields(p, isa)
    for generic in (G.ADD_PAIR, G.SUB_PAIR):
        p.select(generic(x, y, z, w), lambda b, match: _add_pair(b, match, isa))
    conditions.declare(p, isa)
    return p


def _immediates(p: Patterns, isa: Wide, pic: bool) -> None:
    """Of equal patterns the last wins, so the best come last."""
    imm, alu = isa.imm, isa.alu
    if isa.core.uses_movt:
        p.select(constant.of(I32), pseudos.two_halves(isa)(constant), prefers_speed)
        if not pic:
            p.select(
                symbol.where(lambda value: abs(value.number) < 1 << 15), pseudos.two_halves(isa)(symbol), prefers_speed
            )
    if isa.core.has_thumb2:
        p.select(isa.movw.args[0], isa.movw(isa.movw.args[0]))
    inverted, complement = through(lambda number: ~number, imm)
    p.select(inverted, alu("mvn", "imm")(complement))
    p.select(imm, isa.mov_immediate(imm))
    for name, sign in [("add", 1), ("sub", -1)]:
        far, parts = _in_two_parts(sign)
        p.select(G.ADD(x, far), alu(name, "imm")(alu(name, "imm")(x, parts[0]), parts[1]), runs_seldom)
    p.select(G.AND(x, inverted), alu("bic", "imm")(x, complement))
    if isa.thumb:
        p.select(G.OR(x, inverted), alu("orn", "imm")(x, complement))
        add, sub = isa.thumb2.plain_immediate.values()
        below, size = negated(sub.args[1])
        p.select(G.ADD(x, add.args[1]), add(x, add.args[1]))
        p.select(G.ADD(x, below), sub(x, size))
    below, size = negated(imm)
    p.select(G.ADD(x, below), alu("sub", "imm")(x, size))
    p.select(G.SUB(imm, x), alu("rsb", "imm")(x, imm))
    p.select_each({generic: alu(name, "imm") for generic, name in ARITHMETIC.items()})
    if isa.thumb:  # adding -1 has no short form
        p.select(G.ADD(x, -1), alu("sub", "imm")(x, 1))


def _in_two_parts(sign: int) -> tuple[Field, list[Computed]]:
    field = Field("two_parts", accepts=lambda number: number * sign > 256 and len(chunks(number * sign)) == 2)
    return field, [
        derived(field, lambda number: chunks(number * sign)[0]),
        derived(field, lambda number: chunks(number * sign)[1]),
    ]


def _arithmetic(p: Patterns, isa: Wide) -> None:
    p.select_each({generic: isa.alu(name, "reg") for generic, name in ARITHMETIC.items()})
    p.select_each({generic: isa.shift_by_register[name] for generic, name in SHIFTS.items()})
    p.select_each({generic: isa.alu("mov", name) for generic, name in SHIFTS.items()})
    p.select(G.ROTR(x, G.AND(y, 31)), G.ROTR(x, y))
    p.select(G.XOR(x, -1), isa.alu("mvn", "reg")(x))
    for generic, name in [(G.AND, "bic"), (G.OR, "orn")][: 1 + isa.thumb]:
        p.select(generic(variable(x), G.XOR(y, -1).even_if_shared()), isa.alu(name, "reg")(x, y))
    p.select_each({G.CTLZ: isa.unary["clz"], G.BITREVERSE: isa.unary["rbit"], G.BSWAP: isa.unary["rev"]})
    if isa.core.version >= 5:
        p.select(G.EQ(x, 0), isa.alu("mov", "lsr")(isa.unary["clz"](x), 5))
    p.select(G.SLT(x, 0), isa.alu("mov", "lsr")(x, 31))


def _shifted_operands(p: Patterns, isa: Wide) -> None:
    for shift, form in SHIFTS.items():
        ways: list[tuple[Tree, str, Field | Hole]] = [(shift(y, isa.amount).even_if_shared(), form, isa.amount)]
        if not isa.thumb:
            ways.append((shift(y, Hole("z", kind=VIRTUAL)), form + " reg", z))
        for shifted, operand, amount in ways:
            for generic, name in ARITHMETIC.items():
                p.select(generic(variable(x), shifted), isa.alu(name, operand)(x, y, amount))
            p.select(G.SUB(shifted, variable(x)), isa.alu("rsb", operand)(x, y, amount))
            p.select(G.XOR(shifted, -1), isa.alu("mvn", operand)(y, amount))
            p.select(G.AND(x, G.XOR(shifted, -1)), isa.alu("bic", operand)(x, y, amount))


def _multiplies(p: Patterns, isa: Wide) -> None:
    p.select_each({G.MUL: isa.mul, G.UMUL_PAIR: isa.umull, G.SMUL_PAIR: isa.smull, G.SMULH: isa.smmul})
    p.select_each({G.SDIV: isa.sdiv, G.UDIV: isa.udiv})
    p.select(G.ADD(variable(z), G.MUL(x, y)), isa.mla(x, y, z))
    large = Field("large", accepts=lambda number: abs(number) > 4095 and not isa.imm.fits(number))
    p.select(G.ADD(G.MUL(x, y), large), isa.mla(x, y, large))
    if isa.core.has_thumb2:
        p.select(G.SUB(z, G.MUL(x, y)), isa.mls(x, y, z))
    for name, sign, excess in [("add", 1, -1), ("rsb", 1, 1), ("sub", -1, 1)]:
        factor, amount = _near_power(sign, excess)
        p.select(G.MUL(x, factor), isa.alu(name, "lsl")(x, x, amount))
    if isa.core.has_dsp:
        p.select(G.MUL(G.SEXT_INREG(x, 16), y.where(within(signed=16))), isa.smulbb(x, y))
        halves = G.MUL(G.SEXT_INREG(x, 16), G.SEXT_INREG(y, 16))
        p.select(halves, isa.smulbb(x, y))
        p.select(G.ADD(z, halves), isa.smlabb(x, y, z), lambda match: may_set_q(match.function))


def _near_power(sign: int, excess: int) -> tuple[Field, Computed]:
    """Takes the factors n for which n * sign + excess is a power of two, and gives its exponent."""
    factor = Field(
        "factor", low=1 - (1 << 30), high=1 << 30, accepts=lambda n: abs(n) > 2 and is_power_of_two(n * sign + excess)
    )
    return factor, derived(factor, lambda n: (n * sign + excess).bit_length() - 1)


def _extensions(p: Patterns, isa: Wide) -> None:
    extend_by_shifts(p, I32, G.SHL, G.ASHR)
    if isa.core.version < 6:
        return
    for name, generic, operand in EXTENSIONS:
        p.select(generic(x, operand), isa.unary[name](x))
        if isa.core.has_dsp:
            p.select(G.ADD(variable(x), generic(y, operand)), isa.extend_and_add[name](x, y))
    p.select(G.LSHR(G.BSWAP(x), 16).low_bits(16), isa.unary["rev16"](x))


def _is_immediate(isa: Wide, mask: int) -> bool:
    """Whether an `and` with it is one instruction anyway."""
    return isa.imm.fits(mask) or isa.imm.fits(~mask) or is_power_of_two(mask + 1)


def _fills_gap(match: Match) -> bool:
    """Whether the shifted value begins where the mask's zeros do, and has no ones beyond them."""
    lowest, width = bit_field(~match[constant].number)
    if match[other_constant].number != lowest:
        return False
    if "mask" in match.slots:
        return match[Hole("mask")].number == ~match[constant].number
    return match[y].unsigned_bits <= width or lowest + width == 32


def _bit_fields(p: Patterns, isa: Wide) -> None:
    def selected(width: Callable[[int], int]) -> tuple[Computed, Callable[[Match], bool]]:
        """The bits that a shift right by `other_constant` brings down, and whether they all lie in the word."""

        def mask(match: Match) -> int:
            return ((1 << width(match[constant].number)) - 1) << (match[other_constant].number & 63)

        return Computed(lambda match: signed(mask(match), 32)), lambda match: mask(match) < 1 << 32

    p.select(G.AND(x, low_mask), isa.ubfx(x, constant))
    hole = constant.where(lambda value: bit_field(~value.number)[1] > 0)
    cleared, gap = G.AND(x, hole), derived(constant, lambda mask: ~mask)
    needs_register = hole.where(lambda value: bit_field(~value.number)[1] > 0 and not _is_immediate(isa, value.number))
    p.select(G.AND(x.where(has_one_use), needs_register), isa.bfc(x, gap))
    for inserted in [G.AND(G.SHL(y, other_constant), Hole("mask", kind=CONSTANT)), G.SHL(y, other_constant)]:
        p.select(G.OR(cleared, inserted), isa.bfi(x, y, gap), _fills_gap)
    p.select(G.SEXT_INREG(x, constant), isa.sbfx(x, derived(constant, lambda bits: (1 << bits) - 1)))
    for shift in (G.LSHR, G.ASHR):
        mask, is_inside = selected(lambda mask: mask.bit_length())
        p.select(G.AND(shift(x, other_constant).even_if_shared(), low_mask), isa.ubfx(x, mask), is_inside)
        mask, is_inside = selected(lambda bits: bits)
        p.select(G.SEXT_INREG(shift(x, other_constant), constant), isa.sbfx(x, mask), is_inside)
    for shift, op in [(G.LSHR, isa.ubfx), (G.ASHR, isa.sbfx)]:
        p.select(shift(G.SHL(x, other_constant), constant), op(x, Computed(_surviving_bits)), _shifts_further_back)


def _shifts_further_back(match: Match) -> bool:
    return 0 < match[other_constant].number <= match[constant].number < 32


def _surviving_bits(match: Match) -> int:
    """Of a shift left by `other_constant` and then right by `constant`."""
    return (-1 << match[constant].number & 0xFFFFFFFF) >> match[other_constant].number


def _add_pair(b: Selector, match: Match, isa: Wide) -> None:
    instr = match.instr
    a, c, low, high = instr.args
    for product, total in [([a, c], [low, high]), ([low, high], [a, c])]:
        multiply = b.foldable(product[0])
        if instr.op is G.ADD_PAIR and multiply is not None and multiply.defs == product and product[1].uses == 1:
            accumulate = {G.UMUL_PAIR: isa.umlal, G.SMUL_PAIR: isa.smlal}.get(multiply.op)
            if accumulate is not None:
                b.insert(b.make(accumulate, instr.defs, multiply.args + total))
                return
    names = ("add", "adc") if instr.op is G.ADD_PAIR else ("sub", "sbc")
    first, second = (
        isa.alu(name, "imm" if word.kind == CONSTANT and isa.imm.fits(word.number) else "reg")
        for name, word in zip(names, (low, high), strict=True)
    )
    sign = b.foldable(high)
    if sign is not None and sign.op is G.ASHR and sign.args[1].equals(31):
        chain(b, instr, isa.flags.recording[first], isa.alu(names[1], "asr"), sign.args)
    else:
        chain(b, instr, isa.flags.recording[first], second)


def chain(b: Selector, instr: Instr, first: Op, second: Op, shifted: list[Value] | None = None) -> None:
    """Adds or subtracts pairs, by two instructions that the carry joins. `shifted` stands for the last source."""
    a, c, low, high = instr.args
    op = bundled(in_place(first) if a.uses == 1 else first, second)
    b.insert(b.make(op, instr.defs, [a, low, c, *(shifted or [high])]))
