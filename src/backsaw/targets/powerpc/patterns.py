"""Which instructions stand for each generic operation."""

from backsaw.ir.types import F32, F64, F128, FLOAT, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Symbol, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import signed
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select import common
from backsaw.select.addresses import Addressing
from backsaw.select.bundles import bundle
from backsaw.select.guards import derived, negated, runs_seldom
from backsaw.select.matcher import Match
from backsaw.select.patterns import (
    Hole,
    Patterns,
    address,
    constant,
    other_constant,
    stack_address,
    symbol,
    w,
    x,
    y,
    z,
)
from backsaw.stdlib import partial
from backsaw.targets.powerpc import addresses, conditions, pseudos, rotates
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import simm16, uimm16

variable = Hole("y", None, VIRTUAL)
addend = Field("addend", low=-0x80000000, high=0x7FFF7FFF, accepts=lambda n: not simm16.fits(n) and n & 0xFFFF != 0)
large = Field("large", low=0x8000)
upper = Field("upper", low=-0x80000000, high=0x7FFF0000, step=0x10000)
positive = Field("positive", low=1, high=0x8000)
negatable, negation = negated(simm16)
LONGEST_CONSTANT = 3  # instructions; a load takes two


def _not(operand: object) -> Tree:
    return G.XOR(operand, -1)


def declare(word: Type, features: frozenset[str], pic: bool) -> Patterns:
    p = Patterns(Addressing(repeats_sums=True))
    direct = symbol.where(_is_local) if word is I64 else None if pic else symbol
    _leaves(p, word, direct)
    _arithmetic(p, word)
    _logic(p, word)
    _carries(p)
    conditions.declare(p, word, "isel" in features)
    _comparisons(p, word)
    _memory(p, word, direct)
    _reversals(p, word, features)
    _floats(p)
    p.select_each({G.JUMP_INDIRECT: P.JUMP_REGISTER, G.TRAP: P.TRAP, G.DEBUG_TRAP: P.TRAP})
    return p


def _constant(b: Builder, match: Match) -> Value:
    value = match[constant]
    if value.type.kind == FLOAT:
        if value.number == 0 and value.type is not F128 and "vsx" in b.target.features:
            return b.machine(P.FLOAT_ZERO, type=value.type)
    elif len(pseudos.CONSTANTS.steps(value.number)) <= LONGEST_CONSTANT:
        return pseudos.CONSTANTS.build(b, value)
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
    p.select(G.ADD(x, addend), P.ADDI(P.ADDIS(x, high), low), runs_seldom)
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
    by_width |= {G.ROTL: (P.ROTLW, P.ROTLD), G.CTLZ: (P.CNTLZW, P.CNTLZD), G.CTTZ: (P.CNTTZW, P.CNTTZD)}
    by_width |= {G.CTPOP: (P.POPCNTW, P.POPCNTD)}
    shifts = {G.SHL: (P.SLWI, P.SLDI), G.LSHR: (P.SRWI, P.SRDI), G.ASHR: (P.SRAWI, P.SRADI)}
    for index, type in enumerate([I32, I64][: word.bits // 32]):
        for table in (by_width, shifts):
            p.select_each({generic: ops[index] for generic, ops in table.items()}, type)
        _recurrences(p, type, shifts[G.SHL][index])
        _division_by_powers(p, type, pseudos.DIVIDE_BY_POWER[index])
        common.extend_by_shifts(p, type, shifts[G.SHL][index], shifts[G.ASHR][index])
    p.select(G.SEXT_INREG(x, 8), P.EXTSB(x))
    p.select(G.SEXT_INREG(x, 16), P.EXTSH(x))
    if word is I64:
        p.select(G.SEXT_INREG(x, 32), P.EXTSW(x))
        p.select_each({G.SEXT: P.EXTSW, G.ZEXT: P.ZERO_EXTEND})
        p.select(G.AND(x, 0xFFFFFFFF), P.ZERO_EXTEND(x))
        p.select(G.SEXT(x).low_bits(32), x)
        p.select(G.ZEXT(x).low_bits(32), x)
        p.select(G.ANYEXT(x), x)
        p.select(G.TRUNC(x), x)


def _recurrences(p: Patterns, type: Type, shift: Op) -> None:
    """In `h = h * 33 + c`, each round waits for the last, and a shift and a sum are ready sooner than a product."""
    for step, rest in [(1, P.ADD(x, y)), (-1, P.SUBF(x, y))]:
        factor = Field("factor", low=3, high=0x7FFF, accepts=partial(lambda by, n: is_power_of_two(n - by), step))
        amount = derived(factor, partial(lambda by, n: (n - by).bit_length() - 1, step))
        p.select(G.ADD(G.MUL(x, factor), variable).of(type), P.ADD(shift(x, amount), rest), _is_recurrent)


def _is_recurrent(match: Match) -> bool:
    made = match[x].definition
    if made is None or runs_seldom(match) or match.function.prefers_size:
        return False
    return made.op is G.PHI or (made.op is G.ADD and any(arg.defined_by(G.MUL) for arg in made.args))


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


def _logic(p: Patterns, word: Type) -> None:
    p.select(G.AND(x, y), P.AND(x, y))
    p.select(G.OR(x, y), rotates.insert_or_combine)
    p.select(G.XOR(x, y), P.XOR(x, y))
    halves = constant.where(lambda value: value.unsigned >> 32 == 0 and value.unsigned > 0xFFFF)
    high, low = derived(constant, lambda n: n >> 16 & 0xFFFF), derived(constant, lambda n: n & 0xFFFF)
    for generic, on_low, on_high, inverted in [(G.OR, P.ORI, P.ORIS, P.NOR), (G.XOR, P.XORI, P.XORIS, P.EQV)]:
        p.select(generic(x, halves), on_low(on_high(x, high), low), runs_seldom)
        p.select(generic(x, halves), on_high(x, high), lambda match: match[constant].number & 0xFFFF == 0)
        p.select(generic(x, uimm16), on_low(x, uimm16))
        p.select(_not(generic(x, variable)), inverted(x, y))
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
    if word is I64:
        p.select(G.SHL(G.ZEXT(x), P.SLWI.args[1]), G.ZEXT(G.SHL(x, P.SLWI.args[1]).of(I32)), _stays_in_word)


def _stays_in_word(match: Match) -> bool:
    """A shift of the word can then be one rotation with the mask or the shift before it."""
    return match.function.level > 0 and match[x].unsigned_bits + match[P.SLWI.args[1]].number <= 32


def _carries(p: Patterns) -> None:
    p.select(G.ADD_PAIR(x, y, z, w), bundle(P.ADDC(x, z), P.ADDE(y, w)))
    p.select(G.ADD_PAIR(x, 0, z, w), bundle(P.ADDC(x, z), P.ADDZE(w)))
    p.select(G.ADD_PAIR(x, y, z, 0), bundle(P.ADDC(x, z), P.ADDZE(y)))
    p.select(G.ADD_PAIR(x, y, simm16, 0), bundle(P.ADDIC(x, simm16), P.ADDZE(y)))
    p.select(G.SUB_PAIR(x, y, z, w), bundle(P.SUBFC(z, x), P.SUBFE(w, y)))
    p.select(G.SUB_PAIR(x, y, z, 0), bundle(P.SUBFC(z, x), P.ADDME(y)))
    p.select(G.SUB_PAIR(x, y, positive, 0), bundle(P.ADDIC(x, derived(positive, lambda n: -n)), P.ADDME(y)))
    p.select(G.SUB_PAIR(simm16, 0, z, w), bundle(P.SUBFIC(z, simm16), P.SUBFZE(w)))


def _comparisons(p: Patterns, word: Type) -> None:
    """Booleans that need no test."""
    widths = [(I32, P.CNTLZW, P.SRWI), (I64, P.CNTLZD, P.SRDI)]
    for type, count, shift in widths[: word.bits // 32]:
        value = x.of(type)
        differences = [(variable, P.XOR(x, y)), (negatable, P.ADDI(x, negation)), (0, x)]
        for other, difference in differences:
            is_equal = shift(count(difference), type.bits.bit_length() - 1)
            p.select(G.EQ(value, other), is_equal)
            if type is word:
                p.select(G.NE(value, other), pseudos.IS_NONZERO(difference))
        p.select(G.SLT(value, 0), shift(x, type.bits - 1))
        p.select(G.SGE(value, 0), shift(P.NOT(x), type.bits - 1))
    p.select(G.SUB(0, G.ULT(x.of(word), y)), pseudos.BORROW(x, y))


def _memory(p: Patterns, word: Type, direct: Hole | None) -> None:
    for transfer in P.TRANSFERS:
        p.addressing.declare(transfer.offset, transfer.indexed, before=transfer.updating)
    p.addressing.steps[P.ADDI] = 1
    if direct is not None:
        p.addressing.add_symbolic(direct, addresses.HALVES[word])
    p.transfers(4, P.LWZ.offset, P.STW.offset, I32)
    p.narrow_transfers({2: [P.LHZ.offset, P.LHA.offset, P.STH.offset]})
    p.transfer(G.ZEXTLOAD, 1, P.LBZ.offset)
    p.select(G.SEXTLOAD(address).sized(1), P.EXTSB(P.LBZ.offset(address)))
    p.transfer(G.STORE, 1, P.STB.offset)
    if word is I64:
        p.transfer(G.STORE, 4, P.STW.offset, I64)
        p.transfer(G.ZEXTLOAD, 4, P.LWZ.offset)
        p.transfer(G.SEXTLOAD, 4, P.LWA.offset)
        p.transfers(8, P.LD.offset, P.STD.offset, I64)
    p.transfers(4, P.LFS.offset, P.STFS.offset, F32)
    p.transfers(8, P.LFD.offset, P.STFD.offset, F64)


def _reversals(p: Patterns, word: Type, features: frozenset[str]) -> None:
    p.select(G.BSWAP(x), rotates.swap_bytes)
    spare = word.bits - 16  # a halfword is reversed as a whole word, and shifted down
    p.select(G.LSHR(G.BSWAP(x).of(word), spare), P.RLWIMI(P.RLWINM(x, 24, 24, 31), x, 8, 16, 23))

    def reversal(operand: object, size: int) -> Tree:
        if size == 2:
            return G.LSHR(G.BSWAP(operand).of(word), spare)
        return G.BSWAP(operand).of(I64 if size == 8 else I32)

    for size in [2, 4, 8] if word is I64 and "ldbrx" in features else [2, 4]:
        load, store = (p.addressing.declare(ops[0][size], ops[1][size]) for ops in (P.LOAD_REVERSED, P.STORE_REVERSED))
        p.select(reversal((G.ZEXTLOAD if size == 2 else G.LOAD)(address).sized(size), size), load(address))
        p.select(G.STORE(reversal(z, size), address).sized(size), store(z, address))


def _floats(p: Patterns) -> None:
    """A float register holds a single-precision value as the equal double."""
    for type, f in [(F32, P.SINGLE), (F64, P.DOUBLE)]:
        p.select_each({G.FADD: f.add, G.FSUB: f.sub, G.FMUL: f.mul, G.FDIV: f.div, G.FSQRT: f.sqrt}, type)
        for fused in (G.FMA, G.FMULADD):
            p.select(fused(x, y, z).of(type), f.madd(x, y, z))
            p.select(fused(x, y, G.FNEG(z)).of(type), f.msub(x, y, z))
            p.select(G.FNEG(fused(x, y, z)).of(type), f.nmadd(x, y, z))
    p.select_each({G.FNEG: P.FNEG, G.FABS: P.FABS, G.FMINNUM: P.XSMINDP, G.FMAXNUM: P.XSMAXDP, G.FPTRUNC: P.FRSP})
    p.select(G.FNEG(G.FABS(x)), P.FNABS(x))
    p.select(G.FCOPYSIGN(x, y), P.FCPSGN(y, x))
    p.select(G.FPEXT(x), x)
    p.select(G.BITCAST(x).of(F64), P.MTFPRD(x))
    p.select(G.BITCAST(G.SEXT(x)).of(F64), P.MTFPRWA(x))
    p.select(G.BITCAST(G.ZEXT(x)).of(F64), P.MTFPRWZ(x))
    p.select(G.BITCAST(x).of(I64), P.MFFPRD(x))
    p.select(G.BITCAST(x).of(F32), P.UNPACK_SINGLE(P.MTFPRD(P.SLDI(x, 32))))
    p.select(G.BITCAST(x).of(I32), P.SRDI(P.MFFPRD(P.PACK_SINGLE(x)), 32))
