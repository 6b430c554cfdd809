"""Which instructions stand for each generic operation. On RV64 an i32 is kept sign-extended if any user can tell."""

from collections.abc import Callable

from backsaw.ir.types import F32, F64, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import Access, Symbol, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.matcher import Match
from backsaw.select.patterns import (
    Computed,
    Patterns,
    at,
    constant,
    other_constant,
    stack_address,
    symbol,
    x,
    y,
    z,
)
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv import pseudos
from backsaw.targets.riscv.instructions import Floats, shamt5, shamt6, simm12
from backsaw.targets.riscv.registers import ZERO
from backsaw.targets.selection import derived, runs_seldom

zero = Field("zero", low=0, high=0)
two_adds = Field("two_adds", low=-4096, high=4094, accepts=lambda number: not simm12.fits(number))
low_mask = constant.where(lambda value: value.number > 2047 and is_power_of_two(value.number + 1))
high_mask = constant.where(lambda value: value.number < -2048 and is_power_of_two(-value.number))
one_bit = constant.where(lambda value: value.unsigned > 2047 and is_power_of_two(value.unsigned))
LONGEST_CONSTANT = 4  # instructions; a load takes two


def _from_constant(compute: Callable[[int], int]) -> Computed:
    return Computed(lambda match: compute(match[constant].number))


def declare(word: Type, floats: list[Floats], pic: bool) -> Patterns:
    p = Patterns()
    _leaves(p, pic)
    _arithmetic(p, word)
    _masks(p, word)
    _comparisons(p, word)
    _memory(p, word, floats, pic)
    if word is I64:
        _words_in_doublewords(p)
    for precision in floats:
        _floats(p, precision)
    p.select(G.FPEXT(x), R.FCVT_D_S(x))
    p.select(G.FPTRUNC(x), R.FCVT_S_D(x))
    p.select(G.JUMP_INDIRECT(x), R.JR(x))
    p.select(G.TRAP(), R.UNIMP())
    p.select(G.DEBUG_TRAP(), R.EBREAK())
    return p


def _constant(b: Builder, match: Match) -> Value:
    value = match[constant]
    if value.type is F32 or (value.type is F64 and value.number == 0):
        convert = R.SINGLE.from_bits if value.type is F32 else R.DOUBLE.from_integer["w"]
        return b.machine(convert, b.constant(I32, value.number))
    steps = pseudos.steps_for(value.number, b.word.bits) if value.type is not F64 else ()
    if len(steps) == 1:
        return b.machine(steps[0][0], steps[0][1], type=value.type)
    if 0 < len(steps) <= LONGEST_CONSTANT:
        return b.machine(pseudos.CONSTANT_PAIR if len(steps) == 2 else pseudos.LONG_CONSTANT, value, type=value.type)
    access = Access(8, 8)
    access.invariant = True
    load = pseudos.of_symbol(R.DOUBLE.load if value.type is F64 else R.LD)
    return b.machine(load, b.function.pooled(value), access=access, type=value.type)


def _is_local(value: Value) -> bool:
    return isinstance(value, Symbol) and value.local


def _is_in_reach(match: Match) -> bool:
    """Static code in the medium model may lie anywhere, and so too far from the 0 of an undefined weak symbol."""
    found = match[symbol]
    is_weak = isinstance(found, Symbol) and found.source is not None and found.source.linkage == "extern_weak"
    return not is_weak or match.function.target.options.code_model != "medium"


def _leaves(p: Patterns, pic: bool) -> None:
    p.select(constant, _constant)
    p.select(simm12, R.LI(simm12))
    p.select(zero, ZERO)
    p.select(stack_address, R.STACK_ADDRESS(stack_address, 0))
    direct = symbol.where(_is_local) if pic else symbol
    p.select(symbol, pseudos.GOT_ADDRESS(symbol))
    p.select(direct, pseudos.LOCAL_ADDRESS(symbol), None if pic else _is_in_reach)


def _arithmetic(p: Patterns, word: Type) -> None:
    plain = {G.ADD: R.ADD, G.SUB: R.SUB, G.MUL: R.MUL, G.SMULH: R.MULH, G.UMULH: R.MULHU}
    plain |= {G.SDIV: R.DIV, G.UDIV: R.DIVU, G.SREM: R.REM, G.UREM: R.REMU, G.SHL: R.SLL, G.LSHR: R.SRL, G.ASHR: R.SRA}
    for generic, op in plain.items():
        p.select(generic(x, y).of(word), op(x, y))
    for generic, op, with_immediate in [(G.AND, R.AND, R.ANDI), (G.OR, R.OR, R.ORI), (G.XOR, R.XOR, R.XORI)]:
        p.select(generic(x, y), op(x, y))
        p.select(generic(x, simm12), with_immediate(x, simm12))
    amount = shamt6 if word is I64 else shamt5
    for generic, op in [(G.SHL, R.SLLI), (G.LSHR, R.SRLI), (G.ASHR, R.SRAI)]:
        p.select(generic(x, amount).of(word), op(x, amount))
        if word is I32:  # the hardware ignores the other bits of an amount
            p.select(generic(x, G.AND(y, 31).even_if_shared()), generic(x, y))
    p.select(G.ADD(x, simm12).of(word), R.ADDI(x, simm12))
    halves = R.ADDI(R.ADDI(x, derived(two_adds, lambda n: n // 2)), derived(two_adds, lambda n: n - n // 2))
    p.select(G.ADD(x, two_adds).of(word), halves, runs_seldom)
    unused = _from_constant(lambda bits: word.bits - bits)
    p.select(G.SEXT_INREG(x, constant), R.SRAI(R.SLLI(x, unused), unused))
    down = Computed(lambda match: word.bits - match[constant].number + match[other_constant].number)
    p.select(
        G.ASHR(G.SEXT_INREG(x, constant), other_constant),
        R.SRAI(R.SLLI(x, unused), down),
        lambda match: 0 < match[other_constant].number < match[constant].number < 32,
    )


def _masks(p: Patterns, word: Type) -> None:
    """Two shifts replace a mask that would itself take instructions to make."""
    above = _from_constant(lambda mask: word.bits - mask.bit_length())
    below = _from_constant(lambda mask: (-mask).bit_length() - 1)
    p.select(G.AND(x, low_mask), R.SRLI(R.SLLI(x, above), above), runs_seldom)
    p.select(G.AND(x, high_mask), R.SLLI(R.SRLI(x, below), below), lambda m: m[constant].signed_bits > 32)

    def field_end(match: Match) -> int:
        return match[other_constant].number + match[constant].number.bit_length()

    def is_inside(match: Match) -> bool:
        return match[other_constant].number >= 0 and field_end(match) < match[x].type.bits

    to_top = Computed(lambda match: word.bits - field_end(match))
    p.select(G.AND(G.LSHR(x, other_constant), low_mask), R.SRLI(R.SLLI(x, to_top), above), is_inside)
    down = Computed(lambda match: word.bits - match[constant].number.bit_length() + match[other_constant].number)
    p.select(
        G.LSHR(G.AND(x, low_mask), other_constant),
        R.SRLI(R.SLLI(x, above), down),
        lambda match: 0 < match[other_constant].number < match[constant].number.bit_length(),
    )
    p.select(
        G.SHL(G.AND(x, low_mask), other_constant),
        R.SRLI(R.SLLI(x, above), to_top),
        lambda match: match[other_constant].number >= 0 and field_end(match) < match.instr.result.type.bits,
    )


def _comparisons(p: Patterns, word: Type) -> None:
    p.select(G.EQ(x, y), R.SLTIU(G.XOR(x, y), 1))
    p.select(G.NE(x, y), R.SLTU(ZERO, G.XOR(x, y)))
    p.select(G.EQ(x, 0), R.SLTIU(x, 1))
    p.select(G.NE(x, 0), R.SLTU(ZERO, x))
    for less, op, with_immediate in [(G.SLT, R.SLT, R.SLTI), (G.ULT, R.SLTU, R.SLTIU)]:
        at_least = G.inverse(less)
        p.select(less(x, y), op(x, y))
        p.select(less(x, simm12), with_immediate(x, simm12))
        p.select(at_least(x, y), R.XORI(less(x, y), 1))
    p.select(G.SGE(x, 1), R.SLT(ZERO, x))

    def branch(test: Tree, result: Tree, when: Callable[[Match], bool] | None = None) -> None:
        p.select(G.BRANCH(test.even_if_shared()), result, when)

    p.select(G.BRANCH(x), R.BNE(x, ZERO))
    branch(G.XOR(x, 1), R.BEQ(x, ZERO))
    for generic, op in {G.EQ: R.BEQ, G.NE: R.BNE, G.SLT: R.BLT, G.SGE: R.BGE, G.ULT: R.BLTU, G.UGE: R.BGEU}.items():
        branch(generic(x, y), op(x, y))
    branch(G.SLT(x, 1), R.BGE(ZERO, x))
    branch(G.SGE(x, 1), R.BLT(ZERO, x))
    to_sign = Computed(lambda match: word.bits - match[constant].unsigned_bits)
    for generic, on_zero, on_sign, below in [(G.EQ, R.BEQ, R.BGE, G.ULT), (G.NE, R.BNE, R.BLT, G.UGE)]:
        branch(generic(G.AND(x, low_mask), 0), on_zero(R.SLLI(x, to_sign), ZERO))
        branch(generic(G.AND(x, one_bit), 0), on_sign(R.SLLI(x, to_sign), ZERO))
        shifted = G.LSHR(x, Computed(lambda match: match[constant].unsigned_bits - 1))
        branch(below(x, one_bit), on_zero(shifted, ZERO), lambda match: match[constant].signed_bits > 32)


def _memory(p: Patterns, word: Type, floats: list[Floats], pic: bool) -> None:
    direct = symbol.where(_is_local) if pic else symbol

    def is_worth_folding(match: Match) -> bool:
        return runs_seldom(match) and _is_in_reach(match)

    def load(generic: Op, size: int, op: Op, type: Type | None = None) -> None:
        for address, result in [(at(x, simm12), op(x, simm12)), (direct, pseudos.of_symbol(op)(symbol))]:
            source = generic(address).sized(size)
            source.type = type
            p.select(source, result, is_worth_folding if address is direct else None)

    def store(size: int, op: Op, type: Type | None = None) -> None:
        value = y if type is None else y.of(type)
        p.select(G.STORE(value, at(x, simm12)).sized(size), op(y, x, simm12))
        p.select(G.STORE(value, direct).sized(size), pseudos.of_symbol(op)(y, symbol), is_worth_folding)

    for size, unsigned, signed, stored in [(1, R.LBU, R.LB, R.SB), (2, R.LHU, R.LH, R.SH), (4, R.LWU, R.LW, R.SW)]:
        load(G.ZEXTLOAD, size, unsigned)
        load(G.SEXTLOAD, size, signed)
        store(size, stored)
    load(G.LOAD, 4, R.LW)
    if word is I64:
        load(G.LOAD, 8, R.LD)
        store(8, R.SD)
    for precision in floats:
        size = precision.type.bits // 8
        load(G.LOAD, size, precision.load, precision.type)
        store(size, precision.store, precision.type)


def _words_in_doublewords(p: Patterns) -> None:
    ops = {G.ADD: R.ADDW, G.SUB: R.SUBW, G.MUL: R.MULW, G.SHL: R.SLLW, G.LSHR: R.SRLW, G.ASHR: R.SRAW}
    for generic, op in (ops | {G.SDIV: R.DIVW, G.UDIV: R.DIVUW, G.SREM: R.REMW, G.UREM: R.REMUW}).items():
        p.select(generic(x, y).of(I32), op(x, y))
    for generic, op in [(G.SHL, R.SLLIW), (G.LSHR, R.SRLIW), (G.ASHR, R.SRAIW)]:
        p.select(generic(x, shamt5).of(I32), op(x, shamt5))
    p.select(G.ADD(x, simm12).of(I32), R.ADDIW(x, simm12))
    p.select(G.ADD(x, y).of(I32).low_bits(32), R.ADD(x, y))  # these compress with any registers
    p.select(G.SHL(x, shamt5).of(I32).low_bits(32), R.SLLI(x, shamt5))

    p.select(G.SEXT(x), x)
    p.select(G.ANYEXT(x), x)
    p.select(G.ZEXT(x), R.SRLI(R.SLLI(x, 32), 32))
    p.select(G.ZEXT(x).low_bits(32), x)
    p.select(G.ZEXT(x.where(lambda value: value.unsigned_bits < 32)), x)
    p.select(G.SHL(G.ZEXT(x).even_if_shared(), 32), R.SLLI(x, 32))
    p.select(
        G.SHL(G.ZEXT(x).even_if_shared(), shamt5),
        R.SRLI(R.SLLI(x, 32), derived(shamt5, lambda amount: 32 - amount)),
        lambda match: match[x].unsigned_bits == 32 and match.instr.args[0].uses == 1,
    )
    p.select(G.AND(x, 0xFFFFFFFF), R.SRLI(R.SLLI(x, 32), 32), runs_seldom)
    p.select(G.SEXT_INREG(x, 32), R.ADDIW(x, 0))
    p.select(G.TRUNC(x), R.ADDIW(x, 0))
    for generic in (G.ADD, G.SUB, G.MUL):
        p.select(G.TRUNC(generic(x, y)), ops[generic](x, y))
    p.select(G.TRUNC(G.ADD(x, simm12)), R.ADDIW(x, simm12))
    p.select(G.TRUNC(G.SHL(x, shamt5)), R.SLLIW(x, shamt5))
    p.select(G.TRUNC(G.LSHR(x, 32)), R.SRAI(x, 32))
    p.select(G.TRUNC(x).low_bits(32), x)
    p.select(G.TRUNC(x.where(lambda value: value.signed_bits <= 32)), x)


def _floats(p: Patterns, f: Floats) -> None:
    type = f.type
    binary = {G.FADD: f.add, G.FSUB: f.sub, G.FMUL: f.mul, G.FDIV: f.div, G.FCOPYSIGN: f.copy_sign}
    binary |= {G.FMINNUM: f.min, G.FMINIMUMNUM: f.min, G.FMAXNUM: f.max, G.FMAXIMUMNUM: f.max}
    for generic, op in binary.items():
        p.select(generic(x, y).of(type), op(x, y))
    for generic, op in {G.FOEQ: f.eq, G.FOLT: f.lt, G.FOLE: f.le}.items():
        p.select(generic(x.of(type), y), op(x, y))
    p.select(G.FNEG(x).of(type), f.negated_sign(x, x))
    p.select(G.FABS(x).of(type), f.xor_sign(x, x))
    p.select(G.FSQRT(x).of(type), f.sqrt(x))
    for fused in (G.FMA, G.FMULADD):
        p.select(fused(x, y, z).of(type), f.madd(x, y, z))
        p.select(fused(x, y, G.FNEG(z)).of(type), f.msub(x, y, z))
        p.select(fused(G.FNEG(x), y, z).of(type), f.nmsub(x, y, z))
        p.select(fused(x, G.FNEG(y), z).of(type), f.nmsub(x, y, z))
        p.select(fused(G.FNEG(x), y, G.FNEG(z)).of(type), f.nmadd(x, y, z))
    for integer, kind in [(I32, "w"), (I64, "l")]:
        p.select(G.FPTOSI(x.of(type)).of(integer), f.to_integer[kind](x))
        p.select(G.FPTOUI(x.of(type)).of(integer), f.to_integer[kind + "u"](x))
        p.select(G.SITOFP(x.of(integer)).of(type), f.from_integer[kind](x))
        p.select(G.UITOFP(x.of(integer)).of(type), f.from_integer[kind + "u"](x))
    p.select(G.BITCAST(x.of(type)), f.to_bits(x))
    p.select(G.BITCAST(x).of(type), f.from_bits(x))
