"""Which instructions stand for each generic operation."""

from collections.abc import Callable
from functools import cache

from backsaw.ir.types import F32, F64, F128, FLOAT, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Symbol, Value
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
from backsaw.targets.powerpc import addresses, conditions, pseudos, rotates
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import simm16, uimm16
from backsaw.targets.selection import derived, runs_seldom

variable = Hole("y", None, VIRTUAL)
addend = Field("addend", low=-0x80000000, high=0x7FFF7FFF)
large = Field("large", low=0x8000)
upper = Field("upper", low=-0x80000000, high=0x7FFF0000, step=0x10000)
positive = Field("positive", low=1, high=0x8000)
negatable = Field("negatable", low=-0x7FFF, high=0x8000)
LONGEST_CONSTANT = 3  # instructions; a load takes two


def _not(operand: object) -> Tree:
    return G.XOR(operand, -1)


def declare(word: Type, features: frozenset[str], pic: bool) -> Patterns:
    p = Patterns()
    direct = symbol.where(_is_local) if word is I64 else None if pic else symbol
    _leaves(p, word, direct)
    _arithmetic(p, word)
    _logic(p, word)
    _carries(p)
    _comparisons(p, word)
    _memory(p, word, direct)
    _reversals(p, word, features)
    _floats(p)
    p.select(G.JUMP_INDIRECT(x), P.JUMP_REGISTER(x))
    p.select(G.TRAP(), P.TRAP())
    p.select(G.DEBUG_TRAP(), P.TRAP())
    return p


def _constant(b: Builder, match: Match) -> Value:
    value = match[constant]
    if value.type.kind == FLOAT:
        if value.number == 0 and value.type is not F128 and "vsx" in b.target.features:
            return b.machine(P.FLOAT_ZERO, type=value.type)
        return addresses.load_constant(b, value)
    steps = pseudos.steps_for(value.number)
    if len(steps) == 1:
        return b.machine(steps[0][0], *steps[0][1], type=value.type)
    if len(steps) <= LONGEST_CONSTANT:
        return b.machine(pseudos.CONSTANT_PAIR if len(steps) == 2 else pseudos.LONG_CONSTANT, value, type=value.type)
    return addresses.load_constant(b, value)


def _is_local(value: Value) -> bool:
    return isinstance(value, Symbol) and value.local and not addresses.is_resolved_late(value)


def _leaves(p: Patterns, word: Type, direct: Hole | None) -> None:
    p.select(constant, _constant)
    p.select(simm16, P.LI(simm16))
    p.select(stack_address, P.STACK_ADDRESS(stack_address, 0))
    if direct is None:
        p.select(symbol, lambda b, match: addresses.from_got2(b, match[symbol]))
    elif word is I32:
        p.select(symbol, addresses.ABSOLUTE_ADDRESS(symbol))
    else:
        p.select(symbol, addresses.GOT_ADDRESS(symbol))
        p.select(direct, addresses.TOC_ADDRESS(symbol))


def _arithmetic(p: Patterns, word: Type) -> None:
    p.select(G.ADD(x, y), P.ADD(x, y))
    high, low = derived(addend, lambda n: pseudos.split(n)[0]), derived(addend, lambda n: pseudos.split(n)[1])
    p.select(G.ADD(x, addend), P.ADDI(P.ADDIS(x, high), low), _needs_two_adds)
    p.select(G.ADD(x, large), P.ADDI(x, derived(large, lambda n: signed(n, 16))), _adds_little)
    p.select(G.ADD(x, upper), P.ADDIS(x, derived(upper, lambda n: n >> 16)))
    p.select(G.ADD(x, simm16), P.ADDI(x, simm16))
    p.select(G.SUB(x, y), P.SUBF(y, x))
    p.select(G.SUB(simm16, x), P.SUBFIC(x, simm16))
    p.select(G.SUB(0, x), P.NEG(x))
    p.select(G.MUL(x, simm16), P.MULLI(x, simm16))
    by_width = {G.MUL: (P.MULLW, P.MULLD), G.SMULH: (P.MULHW, P.MULHD), G.UMULH: (P.MULHWU, P.MULHDU)}
    by_width |= {G.SDIV: (P.DIVW, P.DIVD), G.UDIV: (P.DIVWU, P.DIVDU), G.SREM: (P.MODSW, P.MODSD)}
    by_width |= {G.UREM: (P.MODUW, P.MODUD), G.SHL: (P.SLW, P.SLD), G.LSHR: (P.SRW, P.SRD), G.ASHR: (P.SRAW, P.SRAD)}
    by_width |= {G.ROTL: (P.ROTLW, P.ROTLD)}
    counts = {G.CTLZ: (P.CNTLZW, P.CNTLZD), G.CTTZ: (P.CNTTZW, P.CNTTZD), G.CTPOP: (P.POPCNTW, P.POPCNTD)}
    shifts = {G.SHL: (P.SLWI, P.SLDI), G.LSHR: (P.SRWI, P.SRDI), G.ASHR: (P.SRAWI, P.SRADI)}
    for index, type in enumerate([I32, I64][: word.bits // 32]):
        for generic, ops in by_width.items():
            p.select(generic(x, y).of(type), ops[index](x, y))
        for generic, ops in counts.items():
            p.select(generic(x).of(type), ops[index](x))
        for generic, ops in shifts.items():
            amount = ops[index].args[1]
            p.select(generic(x, amount).of(type), ops[index](x, amount))
        _division_by_powers(p, type, [pseudos.DIVIDE_WORD_BY_POWER, pseudos.DIVIDE_DOUBLEWORD_BY_POWER][index])
    unused = Computed(lambda match: match[x].type.bits - match[constant].number)
    p.select(G.SEXT_INREG(x, constant).of(I32), P.SRAWI(P.SLWI(x, unused), unused))
    p.select(G.SEXT_INREG(x, 8), P.EXTSB(x))
    p.select(G.SEXT_INREG(x, 16), P.EXTSH(x))
    if word is I64:
        p.select(G.SEXT_INREG(x, constant).of(I64), P.SRADI(P.SLDI(x, unused), unused))
        p.select(G.SEXT_INREG(x, 32), P.EXTSW(x))
        p.select(G.SEXT(x), P.EXTSW(x))
        p.select(G.ZEXT(x), P.ZERO_EXTEND(x))
        p.select(G.AND(x, 0xFFFFFFFF), P.ZERO_EXTEND(x))
        p.select(G.SEXT(x).low_bits(32), x)
        p.select(G.ZEXT(x).low_bits(32), x)
        p.select(G.ANYEXT(x), x)
        p.select(G.TRUNC(x), x)


def _division_by_powers(p: Patterns, type: Type, op: Op) -> None:
    """The legalizer rounds a negative dividend up before it shifts. Here the shift's carry does that."""
    amount, top = op.args[1], type.bits - 1
    rounding = G.LSHR(G.ASHR(x, top).even_if_shared(), constant)
    p.select(G.ASHR(G.ADD(x, G.LSHR(x, top)), 1).of(type), op(x, 1))
    p.select(
        G.ASHR(G.ADD(x, rounding), amount).of(type),
        op(x, amount),
        lambda match: match[constant].number + match[amount].number == type.bits,
    )


def _adds_little(match: Match) -> bool:
    """To the bits that anything reads."""
    return simm16.fits(signed(match[large].number, max(min(match.instr.result.demanded, 64), 16)))


def _needs_two_adds(match: Match) -> bool:
    number = match[addend].number
    return not simm16.fits(number) and number & 0xFFFF != 0 and runs_seldom(match)


def _logic(p: Patterns, word: Type) -> None:
    p.select(G.AND(x, y), P.AND(x, y))
    p.select(G.OR(x, y), rotates.insert_or_combine)
    p.select(G.XOR(x, y), P.XOR(x, y))
    halves = constant.where(lambda value: value.unsigned >> 32 == 0 and value.unsigned > 0xFFFF)
    high, low = derived(constant, lambda n: n >> 16 & 0xFFFF), derived(constant, lambda n: n & 0xFFFF)
    for generic, on_low, on_high, negated in [(G.OR, P.ORI, P.ORIS, P.NOR), (G.XOR, P.XORI, P.XORIS, P.EQV)]:
        p.select(generic(x, halves), on_low(on_high(x, high), low), runs_seldom)
        p.select(generic(x, halves), on_high(x, high), lambda match: match[constant].number & 0xFFFF == 0)
        p.select(generic(x, uimm16), on_low(x, uimm16))
        p.select(_not(generic(x, variable)), negated(x, y))
    p.select(_not(x), P.NOT(x))
    p.select(_not(G.AND(x, variable)), P.NAND(x, y))
    p.select(G.AND(variable, _not(x).even_if_shared()), P.ANDC(y, x))
    p.select(G.OR(variable, _not(x).even_if_shared()), P.ORC(y, x))
    p.select(G.AND(x, constant), rotates.rotate_and_mask)
    p.select(G.ROTL(x, constant), rotates.rotate_and_mask)
    for shift in (G.SHL, G.LSHR):
        for inner in (G.AND, G.SHL, G.LSHR):
            p.select(shift(inner(x, other_constant), constant), rotates.rotate_and_mask)
        if word is I64:
            p.select(shift(G.ZEXT(x).even_if_shared(), constant), rotates.rotate_and_mask)


def _carries(p: Patterns) -> None:
    p.select(G.ADD_PAIR(x, y, z, w), pseudos.ADD_PAIR(x, z, y, w))
    p.select(G.ADD_PAIR(x, 0, z, w), pseudos.ADD_WORD(x, z, w))
    p.select(G.ADD_PAIR(x, y, z, 0), pseudos.ADD_WORD(x, z, y))
    p.select(G.ADD_PAIR(x, y, simm16, 0), pseudos.ADD_SMALL(x, simm16, y))
    p.select(G.SUB_PAIR(x, y, z, w), pseudos.SUBTRACT_PAIR(z, x, w, y))
    p.select(G.SUB_PAIR(x, y, z, 0), pseudos.SUBTRACT_WORD(z, x, y))
    p.select(G.SUB_PAIR(x, y, positive, 0), pseudos.SUBTRACT_SMALL(x, derived(positive, lambda n: -n), y))
    p.select(G.SUB_PAIR(simm16, 0, z, w), pseudos.SUBTRACT_FROM_SMALL(z, simm16, w))


def _comparisons(p: Patterns, word: Type) -> None:
    p.select(G.BRANCH(x), conditions.branch)
    p.select(G.SELECT(x, y, z), conditions.select)
    for generic in G.INTEGER_COMPARISONS + G.FLOAT_COMPARISONS:
        if generic not in (G.SGT, G.SLE, G.UGT, G.ULE, G.FOGT, G.FOGE, G.FUGT, G.FUGE):  # these match, exchanged
            p.select(generic(x, y), conditions.boolean)
    widths = [(I32, P.CNTLZW, P.SRWI), (I64, P.CNTLZD, P.SRDI)]
    for type, count, shift in widths[: word.bits // 32]:
        value = x.of(type)
        differences = [(variable, P.XOR(x, y)), (negatable, P.ADDI(x, derived(negatable, lambda n: -n))), (0, x)]
        for other, difference in differences:
            is_equal = shift(count(difference), type.bits.bit_length() - 1)
            p.select(G.EQ(value, other), is_equal)
            if type is word:
                p.select(G.NE(value, other), pseudos.IS_NONZERO(difference))
        p.select(G.SLT(value, 0), shift(x, type.bits - 1))
        p.select(G.SGE(value, 0), shift(P.NOT(x), type.bits - 1))
    p.select(G.SUB(0, G.ULT(x.of(word), y)), pseudos.BORROW(x, y))


@cache
def _indexed_addresses() -> list[tuple[Tree, list[object]]]:
    """Sums of two registers, and those two."""
    in_register = Computed(lambda match: match[stack_address])
    terms = [(Hole("x", None, VIRTUAL), x), (symbol, symbol), (stack_address, in_register), (large, large)]
    return [(G.ADD(variable, term).even_if_shared(), [y, operand]) for term, operand in terms]


def _memory(p: Patterns, word: Type, direct: Hole | None) -> None:
    def by_symbol(op: Op) -> Callable[[Builder, Match], Value | None]:
        def make(b: Builder, match: Match) -> Value | None:
            instr = match.instr
            operands = [*instr.args[:-1], *addresses.split_address(b, match[symbol])]
            made = b.machine(op, *operands, access=instr.access, type=instr.result.type if instr.defs else None)
            return made if instr.defs else None

        return make

    def select(generic: Op, size: int, transfer: P.Transfer, type: Type | None = None) -> None:
        stored = [z if type is None else z.of(type)] if generic is G.STORE else []

        def source(address: object) -> Tree:
            tree = generic(*stored, address).sized(size)
            return tree if stored or type is None else tree.of(type)

        offset = transfer.offset.args[-1]
        p.select(source(at(x, offset)), transfer.offset(*stored, x, offset))
        for address, operands in _indexed_addresses():
            p.select(source(address), transfer.indexed(*stored, *operands))
        if direct is not None:
            p.select(source(direct), by_symbol(transfer.offset), _is_aligned if offset.step > 1 else None)

    for size, load, store in [(1, P.LBZ, P.STB), (2, P.LHZ, P.STH), (4, P.LWZ, P.STW), (8, P.LD, P.STD)]:
        if size * 8 <= word.bits:
            select(G.STORE, size, store, I64 if size == 8 else None)
            if size >= 4:
                select(G.LOAD, size, load, I64 if size == 8 else I32)
            if size * 8 < word.bits:
                select(G.ZEXTLOAD, size, load)
    p.select(G.SEXTLOAD(at(x, simm16)).sized(1), P.EXTSB(P.LBZ.offset(x, simm16)))
    for address, operands in _indexed_addresses():
        p.select(G.SEXTLOAD(address).sized(1), P.EXTSB(P.LBZ.indexed(*operands)))
    select(G.SEXTLOAD, 2, P.LHA)
    if word is I64:
        select(G.SEXTLOAD, 4, P.LWA)
    for type, load, store in [(F32, P.LFS, P.STFS), (F64, P.LFD, P.STFD)]:
        select(G.LOAD, type.bits // 8, load, type)
        select(G.STORE, type.bits // 8, store, type)
    p.select(G.LOAD(at(x, simm16)).sized(16), pseudos.LOAD_VECTOR(x, simm16))
    p.select(G.STORE(z, at(x, simm16)).sized(16), pseudos.STORE_VECTOR(z, x, simm16))


def _is_aligned(match: Match) -> bool:
    """Doubleword instructions have no room for the two low bits of an offset, whatever the access claims."""
    address = match[symbol]
    assert isinstance(address, Symbol)
    return address.number % 4 == 0 and address.source is not None and address.source.align >= 4


def _reversals(p: Patterns, word: Type, features: frozenset[str]) -> None:
    p.select(G.BSWAP(x), rotates.swap_bytes)
    spare = word.bits - 16  # a halfword is reversed as a whole word, and shifted down
    p.select(G.LSHR(G.BSWAP(x).of(word), spare), P.RLWIMI(P.RLWINM(x, 24, 24, 31), x, 8, 16, 23))

    def reversal(operand: object, size: int) -> Tree:
        if size == 2:
            return G.LSHR(G.BSWAP(operand).of(word), spare)
        return G.BSWAP(operand).of(I64 if size == 8 else I32)

    forms: list[tuple[object, list[object]]] = [(x, [x]), _indexed_addresses()[0]]
    for size in [2, 4, 8] if word is I64 and "ldbrx" in features else [2, 4]:
        load = G.ZEXTLOAD if size == 2 else G.LOAD
        for form, (address, operands) in enumerate(forms):
            p.select(reversal(load(address).sized(size), size), P.LOAD_REVERSED[form][size](*operands))
            p.select(G.STORE(reversal(z, size), address).sized(size), P.STORE_REVERSED[form][size](z, *operands))


def _floats(p: Patterns) -> None:
    """A float register holds a single-precision value as the equal double."""
    for type, f in [(F32, P.SINGLE), (F64, P.DOUBLE)]:
        for generic, op in {G.FADD: f.add, G.FSUB: f.sub, G.FMUL: f.mul, G.FDIV: f.div}.items():
            p.select(generic(x, y).of(type), op(x, y))
        p.select(G.FSQRT(x).of(type), f.sqrt(x))
        for fused in (G.FMA, G.FMULADD):
            p.select(fused(x, y, z).of(type), f.madd(x, y, z))
            p.select(fused(x, y, G.FNEG(z)).of(type), f.msub(x, y, z))
            p.select(G.FNEG(fused(x, y, z)).of(type), f.nmadd(x, y, z))
    p.select(G.FNEG(x), P.FNEG(x))
    p.select(G.FABS(x), P.FABS(x))
    p.select(G.FNEG(G.FABS(x)), P.FNABS(x))
    p.select(G.FCOPYSIGN(x, y), P.FCPSGN(y, x))
    p.select(G.FMINNUM(x, y), P.XSMINDP(x, y))
    p.select(G.FMAXNUM(x, y), P.XSMAXDP(x, y))
    p.select(G.FPEXT(x), x)
    p.select(G.FPTRUNC(x), P.FRSP(x))
    p.select(G.BITCAST(x).of(F64), P.MTFPRD(x))
    p.select(G.BITCAST(G.SEXT(x)).of(F64), P.MTFPRWA(x))
    p.select(G.BITCAST(G.ZEXT(x)).of(F64), P.MTFPRWZ(x))
    p.select(G.BITCAST(x).of(I64), P.MFFPRD(x))
    p.select(G.BITCAST(x).of(F32), P.UNPACK_SINGLE(P.MTFPRD(P.SLDI(x, 32))))
    p.select(G.BITCAST(x).of(I32), P.SRDI(P.MFFPRD(P.PACK_SINGLE(x)), 32))
