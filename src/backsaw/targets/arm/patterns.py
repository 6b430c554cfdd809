"""Which A32 and Thumb-2 instructions stand for each generic operation."""

from collections.abc import Callable

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, VIRTUAL, Symbol
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.matcher import Match
from backsaw.select.patterns import (
    Computed,
    Hole,
    Patterns,
    at,
    constant,
    other_constant,
    stack_address,
    symbol,
    w,
    x,
    y,
    z,
)
from backsaw.targets.arm import pseudos
from backsaw.targets.arm.conditions import ARITHMETIC, SHIFTS, foldable, is_variable
from backsaw.targets.arm.fields import chunks
from backsaw.targets.arm.instructions import Wide, bit_field
from backsaw.targets.arm.isa import Isa
from backsaw.targets.selection import runs_seldom

# An address, the instruction for it, its operands, and when to use it.
Addressing = tuple[object, Op, list[object], Callable[[Match], bool] | None]

index = Hole("y", kind=VIRTUAL)
base = x.where(lambda value: value.kind != CONSTANT)
local_symbol = symbol.where(lambda value: isinstance(value, Symbol) and value.local)
low_mask = constant.where(lambda value: value.number > 0 and is_power_of_two(value.number + 1))
LOADS = [(G.LOAD, 4, "ldr"), (G.ZEXTLOAD, 1, "ldrb"), (G.ZEXTLOAD, 2, "ldrh")]
LOADS += [(G.SEXTLOAD, 1, "ldrsb"), (G.SEXTLOAD, 2, "ldrsh")]
STORES = [(4, "str"), (1, "strb"), (2, "strh")]
EXTENSIONS = [("uxtb", G.AND, 0xFF), ("uxth", G.AND, 0xFFFF), ("sxtb", G.SEXT_INREG, 8), ("sxth", G.SEXT_INREG, 16)]


def computed(part: Field | Hole, compute: Callable[[int], int]) -> Computed:
    return Computed(lambda match: compute(match[part].number))


def negated(field: Field) -> tuple[Field, Computed]:
    """Takes the numbers whose negation fits `field`, and gives that negation."""
    source = Field("negated", high=-1, accepts=lambda number: field.fits(-number))
    return source, computed(source, lambda number: -number)


def is_worth_folding(match: Match) -> bool:
    """A sum is done in the access, unless it must be kept anyway."""
    address = match.instr.args[-1]
    assert address.definition is not None and address.definition.block is not None and match.instr.block is not None
    if address.definition.block.loop is not match.instr.block.loop:
        return False
    return address.uses == 1 or (address.uses == 2 and match.instr.op is G.STORE)


def common(p: Patterns, isa: Isa, pic: bool) -> None:
    """What Thumb-1 selects alike."""
    p.select(constant.of(I32), isa.literal(constant))
    p.select(stack_address, isa.stack_address(stack_address, 0))
    if pic:
        p.select(symbol, pseudos.relative_address(isa, pseudos.GOT_ENTRY)(symbol))
        p.select(local_symbol, pseudos.relative_address(isa)(symbol))
    else:
        p.select(symbol, isa.literal(symbol))
    p.select(G.JUMP_INDIRECT(x), isa.jump_register(x))
    p.select(G.TRAP(), isa.udf())
    p.select(G.DEBUG_TRAP(), isa.bkpt())


def declare(p: Patterns, isa: Wide, pic: bool) -> None:
    common(p, isa, pic)
    _arithmetic(p, isa)
    _shifted_operands(p, isa)
    _multiplies(p, isa)
    _extensions(p, isa)
    _immediates(p, isa, pic)
    _memory(p, isa)
    if isa.core.has_thumb2:
        _bit_fields(p, isa)
    p.select(G.ADD_PAIR(x, y, z, w), lambda b, match: _add_pair(b, match, isa))
    p.select(G.SUB_PAIR(x, y, z, w), lambda b, match: _add_pair(b, match, isa))


def _immediates(p: Patterns, isa: Wide, pic: bool) -> None:
    """Of equal patterns the last wins, so the best come last."""
    imm, alu = isa.imm, isa.alu
    if isa.core.uses_movt:
        p.select(constant.of(I32), pseudos.two_halves(isa)(constant), lambda match: not match.function.prefers_size)
        if not pic:
            p.select(symbol.where(lambda value: abs(value.number) < 1 << 15), pseudos.two_halves(isa)(symbol))
    if isa.core.has_thumb2:
        p.select(isa.movw.args[0], isa.movw(isa.movw.args[0]))
    inverted = Field("inverted", accepts=lambda number: imm.fits(~number))
    complement = computed(inverted, lambda number: ~number)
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
    for generic, name in ARITHMETIC.items():
        p.select(generic(x, imm), alu(name, "imm")(x, imm))


def _in_two_parts(sign: int) -> tuple[Field, list[Computed]]:
    field = Field("two_parts", accepts=lambda number: number * sign > 256 and len(chunks(number * sign)) == 2)
    return field, [
        computed(field, lambda number: chunks(number * sign)[0]),
        computed(field, lambda number: chunks(number * sign)[1]),
    ]


def _arithmetic(p: Patterns, isa: Wide) -> None:
    for generic, name in ARITHMETIC.items():
        p.select(generic(x, y), isa.alu(name, "reg")(x, y))
    for generic, name in SHIFTS.items():
        p.select(generic(x, y), isa.shift_by_register[name](x, y))
        p.select(generic(x, isa.amount), isa.alu("mov", name)(x, isa.amount))
    p.select(G.ROTR(x, G.AND(y, 31)), G.ROTR(x, y))
    p.select(G.XOR(x, -1), isa.alu("mvn", "reg")(x))
    for generic, name in [(G.AND, "bic"), (G.OR, "orn")][: 1 + isa.thumb]:
        p.select(generic(x, G.XOR(y, -1).even_if_shared()), isa.alu(name, "reg")(x, y), is_variable)
    for generic, name in [(G.CTLZ, "clz"), (G.BITREVERSE, "rbit"), (G.BSWAP, "rev")]:
        p.select(generic(x), isa.unary[name](x))
    p.select(G.EQ(x, 0), isa.alu("mov", "lsr")(isa.unary["clz"](x), 5))
    p.select(G.SLT(x, 0), isa.alu("mov", "lsr")(x, 31))


def _shifted_operands(p: Patterns, isa: Wide) -> None:
    for shift, form in SHIFTS.items():
        ways: list[tuple[Tree, str, Field | Hole]] = [(shift(y, isa.amount).even_if_shared(), form, isa.amount)]
        if not isa.thumb:
            ways.append((shift(y, Hole("z", kind=VIRTUAL)), form + " reg", z))
        for shifted, operand, amount in ways:
            for generic, name in ARITHMETIC.items():
                p.select(generic(x, shifted), isa.alu(name, operand)(x, y, amount), is_variable)
            p.select(G.SUB(shifted, x), isa.alu("rsb", operand)(x, y, amount), is_variable)
            p.select(G.XOR(shifted, -1), isa.alu("mvn", operand)(y, amount))
            p.select(G.AND(x, G.XOR(shifted, -1)), isa.alu("bic", operand)(x, y, amount))


def _multiplies(p: Patterns, isa: Wide) -> None:
    p.select(G.MUL(x, y), isa.mul(x, y))
    p.select(G.ADD(z, G.MUL(x, y)), isa.mla(x, y, z), lambda match: match[z].kind != CONSTANT)
    if isa.core.has_thumb2:
        p.select(G.SUB(z, G.MUL(x, y)), isa.mls(x, y, z))
    for name, sign, excess in [("add", 1, -1), ("rsb", 1, 1), ("sub", -1, 1)]:
        factor, amount = _near_power(sign, excess)
        p.select(G.MUL(x, factor), isa.alu(name, "lsl")(x, x, amount))
    p.select(G.UMUL_PAIR(x, y), isa.umull(x, y))
    p.select(G.SMUL_PAIR(x, y), isa.smull(x, y))
    p.select(G.SMULH(x, y), isa.smmul(x, y))
    p.select(G.SDIV(x, y), isa.sdiv(x, y))
    p.select(G.UDIV(x, y), isa.udiv(x, y))
    if isa.core.has_dsp:
        p.select(G.MUL(G.SEXT_INREG(x, 16), y.where(lambda value: value.signed_bits <= 16)), isa.smulbb(x, y))
        halves = G.MUL(G.SEXT_INREG(x, 16), G.SEXT_INREG(y, 16))
        p.select(halves, isa.smulbb(x, y))
        p.select(G.ADD(z, halves), isa.smlabb(x, y, z))


def _near_power(sign: int, excess: int) -> tuple[Field, Computed]:
    """Takes the factors n for which n * sign + excess is a power of two, and gives its exponent."""
    factor = Field(
        "factor", low=1 - (1 << 30), high=1 << 30, accepts=lambda n: abs(n) > 2 and is_power_of_two(n * sign + excess)
    )
    return factor, computed(factor, lambda n: (n * sign + excess).bit_length() - 1)


def _extensions(p: Patterns, isa: Wide) -> None:
    unused = computed(constant, lambda bits: 32 - bits)
    p.select(G.SEXT_INREG(x, constant), G.ASHR(G.SHL(x, unused), unused))
    for name, generic, operand in EXTENSIONS if isa.core.version >= 6 else []:
        p.select(generic(x, operand), isa.unary[name](x))
        if isa.core.has_dsp:
            p.select(G.ADD(x, generic(y, operand)), isa.extend_and_add[name](x, y), is_variable)
    if isa.core.version >= 6:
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
    cleared, gap = G.AND(x, hole), computed(constant, lambda mask: ~mask)
    needs_register = hole.where(lambda value: bit_field(~value.number)[1] > 0 and not _is_immediate(isa, value.number))
    p.select(G.AND(x, needs_register), isa.bfc(x, gap), lambda match: match[x].uses == 1)
    for inserted in [G.AND(G.SHL(y, other_constant), Hole("mask", kind=CONSTANT)), G.SHL(y, other_constant)]:
        p.select(G.OR(cleared, inserted), isa.bfi(x, y, gap), _fills_gap)
    p.select(G.SEXT_INREG(x, constant), isa.sbfx(x, computed(constant, lambda bits: (1 << bits) - 1)))
    for shift in (G.LSHR, G.ASHR):
        mask, is_inside = selected(int.bit_length)
        p.select(G.AND(shift(x, other_constant).even_if_shared(), low_mask), isa.ubfx(x, mask), is_inside)
        mask, is_inside = selected(int)
        p.select(G.SEXT_INREG(shift(x, other_constant), constant), isa.sbfx(x, mask), is_inside)
    for shift, op in [(G.LSHR, isa.ubfx), (G.ASHR, isa.sbfx)]:
        p.select(shift(G.SHL(x, other_constant), constant), op(x, Computed(_surviving_bits)), _shifts_further_back)


def _shifts_further_back(match: Match) -> bool:
    return 0 < match[other_constant].number <= match[constant].number < 32


def _surviving_bits(match: Match) -> int:
    """Of a shift left by `other_constant` and then right by `constant`."""
    return (-1 << match[constant].number & 0xFFFFFFFF) >> match[other_constant].number


def _memory(p: Patterns, isa: Wide) -> None:
    def forms(name: str) -> list[Addressing]:
        plain, indexed, scaled = isa.memory[name]
        offset = plain.args[-1]
        ways: list[Addressing] = [
            (at(x, offset), plain, [x, offset], None),
            (G.ADD(base, index).even_if_shared(), indexed, [x, y], is_worth_folding),
        ]
        if scaled is not None:
            amount = scaled.args[-1]
            address = G.ADD(base, G.SHL(y, amount).even_if_shared()).even_if_shared()
            ways.append((address, scaled, [x, y, amount], is_worth_folding))
        return ways

    for generic, size, name in LOADS:
        for address, op, operands, when in forms(name):
            p.select(generic(address).sized(size).of(I32), op(*operands), when)
    for size, name in STORES:
        for address, op, operands, when in forms(name):
            p.select(G.STORE(z.of(I32), address).sized(size), op(z, *operands), when)


def _add_pair(b: Builder, match: Match, isa: Wide) -> None:
    instr = match.instr
    a, c, low, high = instr.args
    for product, total in [((a, c), (low, high)), ((low, high), (a, c))] if instr.op is G.ADD_PAIR else []:
        multiply = foldable(product[0], b)
        if multiply is None or tuple(multiply.defs) != product or product[1].uses > 1:
            continue
        if multiply.op in (G.UMUL_PAIR, G.SMUL_PAIR):
            b.insert(
                b.make(isa.umlal if multiply.op is G.UMUL_PAIR else isa.smlal, instr.defs, [*multiply.args, *total])
            )
            return
    names = ("add", "adc") if instr.op is G.ADD_PAIR else ("sub", "sbc")
    first, second = (
        isa.alu(name, "imm" if word.kind == CONSTANT and isa.imm.fits(word.number) else "reg")
        for name, word in zip(names, (low, high), strict=True)
    )
    op = pseudos.with_carry(isa.flags.recording[first], second, a.uses == 1)
    b.insert(b.make(op, instr.defs, [a, low, c, high]))
