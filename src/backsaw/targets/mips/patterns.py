"""Which instructions stand for each generic operation. On MIPS64 an i32 is kept sign-extended if any user can tell."""

from collections.abc import Callable
from functools import partial

from backsaw.frame.table_pointer import has_local_binding
from backsaw.ir.module import FUNCTION
from backsaw.ir.types import F32, F64, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Access, Symbol, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op, Tree
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole, Patterns, at, constant, stack_address, symbol, w, x, y, z
from backsaw.targets.mips import floats, pseudos
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.got import select_from_large_table
from backsaw.targets.mips.instructions import DOUBLEWORDS, WORDS, Integers, offset, shamt5, simm16, uimm16
from backsaw.targets.mips.pseudos import through_hilo
from backsaw.targets.mips.registers import GP, ZERO
from backsaw.targets.mips.variant import Variant
from backsaw.targets.selection import derived, runs_seldom

LONGEST_CONSTANT = 3  # instructions; a load takes two

zero = Field("zero", low=0, high=0)
negative16 = Field("negative", low=-32767, high=-1)
low_mask = Field("mask", low=1, accepts=lambda number: is_power_of_two(number + 1))
long_mask = Field("mask", low=0x10000, accepts=low_mask.accepts)
one_bit = Field("bit", low=0x10000, accepts=is_power_of_two)
gap = Field("gap", high=-2, accepts=lambda number: is_power_of_two(~number + (~number & -~number)))  # one run of zeros
local_symbol = symbol.where(has_local_binding)
_index = z.where(lambda value: value.kind == VIRTUAL)


def _modified(modifier: str) -> Computed:
    def compute(match: Match) -> Value:
        found = match[symbol]
        assert isinstance(found, Symbol)
        return found.but(modifier)

    return Computed(compute)


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def _whole_sources(type: Type) -> Callable[[Match], bool] | None:
    """Any condition keeps the selector from assuming that a 32-bit instruction reads only its sources' low bits."""
    return (lambda match: True) if type is I32 else None


def declare(variant: Variant) -> Patterns:
    p = Patterns()
    _leaves(p, variant)
    _logic(p)
    for type in dict.fromkeys([I32, variant.word]):
        ops = M.INTEGERS[type.bits]
        _arithmetic(p, ops, type, variant.release)
        _products(p, ops, type, variant.release)
        if variant.release > 1:
            _bit_fields(p, ops, type)
    if variant.is_64:
        _words_in_doublewords(p, variant.release)
    _comparisons(p)
    _branches(p, variant)
    _selects(p, variant)
    _memory(p, variant)
    if variant.floats != "soft":
        floats.declare_patterns(p, variant)
    p.select(G.JUMP_INDIRECT(x), M.jumps_of(variant.release).jump_to(x))
    p.select(G.TRAP(), M.BREAK())
    p.select(G.DEBUG_TRAP(), M.BREAK())
    return p


def _constant(variant: Variant, b: Builder, match: Match) -> Value:
    value = match[constant]
    steps = pseudos.steps_for(value.number)
    if value.type is F32:
        if len(steps) == 1:
            return b.machine(floats.MTC1, b.constant(I32, value.number))
    elif value.type is F64:
        if variant.is_64 and len(steps) <= 2:
            return b.machine(floats.DMTC1, b.constant(I64, value.number))
        if value.number == 0 and variant.release > 1:
            return b.machine(floats.DOUBLE_ZERO)
    elif len(steps) == 1:
        return b.machine(*steps[0], type=value.type)
    elif len(steps) <= LONGEST_CONSTANT or not variant.uses_got:
        return b.machine(pseudos.CONSTANT_PAIR if len(steps) == 2 else pseudos.LONG_CONSTANT, value, type=value.type)
    access = Access(value.type.bits // 8, value.type.bits // 8)
    access.invariant = True
    return b.load(value.type, b.function.pooled(value), access)


def _is_local_data(value: Value) -> bool:
    """Under n64 any symbol can have its own entry in the GOT, but strings are too many."""
    assert isinstance(value, Symbol)
    return has_local_binding(value) and (value.source is None or value.source.kind != FUNCTION)


def _leaves(p: Patterns, variant: Variant) -> None:
    ops = M.INTEGERS[variant.word.bits]
    p.select(constant, partial(_constant, variant))
    p.select(simm16, M.LI(simm16))
    p.select(zero, ZERO)
    p.select(stack_address, ops.stack_address(stack_address, 0))
    if variant.uses_got:
        p.select(symbol, ops.got_entry(GP, _modified("%got_disp({})" if variant.is_64 else "%got({})")))
        p.select(symbol.where(_is_local_data) if variant.is_64 else local_symbol, pseudos.LOCAL_ADDRESS(GP, symbol))
        if "xgot" in variant.features:
            select_from_large_table(p)
    else:
        p.select(symbol, pseudos.ABSOLUTE_ADDRESS[ops.bits](symbol))


def _logic(p: Patterns) -> None:
    for generic, op, with_immediate in [(G.AND, M.AND, M.ANDI), (G.OR, M.OR, M.ORI), (G.XOR, M.XOR, M.XORI)]:
        p.select(generic(x, y), op(x, y))
        p.select(generic(x, uimm16), with_immediate(x, uimm16))
    p.select(G.XOR(x, -1), M.NOR(x, ZERO))
    p.select(G.XOR(G.OR(x, y), -1), M.NOR(x, y))


def _arithmetic(p: Patterns, ops: Integers, type: Type, release: int) -> None:
    p.select(G.ADD(x, y).of(type), ops.add(x, y))
    p.select(G.SUB(x, y).of(type), ops.sub(x, y))
    p.select(G.ADD(x, simm16).of(type), ops.addi(x, simm16))
    shifts = [(G.SHL, ops.sll, ops.sllv), (G.LSHR, ops.srl, ops.srlv), (G.ASHR, ops.sra, ops.srav)]
    for generic, by_constant, by_register in [*shifts, (G.ROTR, ops.rotr, ops.rotrv)]:
        p.select(generic(x, y).of(type), by_register(x, y))
        p.select(generic(x, ops.amount).of(type), by_constant(x, ops.amount))
    p.select(G.CTLZ(x).of(type), (ops.clz6 if release == 6 else ops.clz)(x))
    p.select(G.BSWAP(x).of(type), ops.rotr(M.WSBH(x), 16) if type is I32 else M.DSHD(M.DSBH(x)))
    unused = derived(constant, lambda bits: type.bits - bits)
    p.select(G.SEXT_INREG(x, constant).of(type), ops.sra(ops.sll(x, unused), unused))
    for bits, op in [(8, M.SEB), (16, M.SEH)] if release > 1 else []:
        p.select(G.SEXT_INREG(x, bits).of(type), op(x if type is I32 else G.TRUNC(x).of(I32)))
    if release == 6:
        p.select(G.ADD(G.SHL(x, M.scale), y).of(type), ops.lsa(x, y, M.scale))


def _products(p: Patterns, ops: Integers, type: Type, release: int) -> None:
    generics = [G.MUL, G.SMULH, G.UMULH, G.SDIV, G.SREM, G.UDIV, G.UREM]
    if release == 6:
        chosen = [ops.mul6, ops.muh, ops.muhu, ops.div6, ops.mod, ops.divu6, ops.modu]
    else:
        chosen = [M.MUL if type is I32 else through_hilo(ops.multu, M.MFLO)]
        chosen += [through_hilo(ops.mult, M.MFHI), through_hilo(ops.multu, M.MFHI)]
        chosen += [through_hilo(op, half) for op in (ops.div, ops.divu) for half in (M.MFLO, M.MFHI)]
        p.select(G.SMUL_PAIR(x, y).of(type), through_hilo(ops.mult, M.MFLO, M.MFHI)(x, y))
        p.select(G.UMUL_PAIR(x, y).of(type), through_hilo(ops.multu, M.MFLO, M.MFHI)(x, y))
    for generic, op in zip(generics, chosen, strict=True):
        p.select(generic(x, y).of(type), op(x, y), _whole_sources(type) if generic is G.MUL else None)
    for step, op in [(1, ops.add), (-1, ops.sub)]:
        beside = Field("factor", low=3, accepts=partial(lambda step, number: is_power_of_two(number - step), step))
        shift = derived(beside, partial(lambda step, number: _trailing_zeros(number - step), step))
        if release == 6 and step == 1:
            small = Field("factor", low=3, high=17, accepts=beside.accepts)
            shift = derived(small, lambda number: _trailing_zeros(number - 1))
            p.select(G.MUL(x, small).of(type), ops.lsa(x, x, shift), _whole_sources(type))
        elif release < 6:
            when = runs_seldom if type is I32 else None
            p.select(G.MUL(x, beside).of(type), op(ops.sll(x, shift), x), when)


def _bit_fields(p: Patterns, ops: Integers, type: Type) -> None:
    start, size = ops.amount, derived(low_mask, int.bit_length)

    def is_inside(match: Match) -> bool:
        return match[start].number + match[low_mask].number.bit_length() <= type.bits

    p.select(G.AND(x, long_mask).of(type), ops.extract(x, 0, derived(long_mask, int.bit_length)), _whole_sources(type))
    for shift in (G.LSHR, G.ASHR):
        p.select(G.AND(shift(x, start).even_if_shared(), low_mask).of(type), ops.extract(x, start, size), is_inside)
    gap_start, gap_size = derived(gap, lambda n: _trailing_zeros(~n)), derived(gap, lambda n: (~n).bit_count())
    p.select(G.AND(x, gap).of(type), ops.insert(ZERO, gap_start, gap_size, x), lambda match: match[x].uses == 1)


def _words_in_doublewords(p: Patterns, release: int) -> None:
    # Where only its low half is read, a source may not be sign-extended, which only the 64-bit instructions allow.
    p.select(G.ADD(x, y).of(I32).low_bits(32), DOUBLEWORDS.add(x, y))
    p.select(G.SUB(x, y).of(I32).low_bits(32), DOUBLEWORDS.sub(x, y))
    p.select(G.ADD(x, simm16).of(I32).low_bits(32), DOUBLEWORDS.addi(x, simm16))

    p.select(G.SEXT(x), x)
    p.select(G.ANYEXT(x), x)
    p.select(G.ZEXT(x), M.ZERO_EXTEND(x) if release > 1 else DOUBLEWORDS.srl(DOUBLEWORDS.sll(x, 32), 32))
    p.select(G.ZEXT(x).low_bits(32), x)
    p.select(G.ZEXT(x.where(lambda value: value.unsigned_bits < 32)), x)
    p.select(G.SHL(G.ZEXT(x).even_if_shared(), 32), DOUBLEWORDS.sll(x, 32))
    p.select(G.SEXT_INREG(x, 32), WORDS.sll(x, 0))
    p.select(G.TRUNC(x), WORDS.sll(x, 0))
    p.select(G.TRUNC(G.SHL(x, shamt5)), WORDS.sll(x, shamt5))
    p.select(G.TRUNC(G.LSHR(x, 32)), DOUBLEWORDS.sra(x, 32))
    p.select(G.TRUNC(x).low_bits(32), x)
    p.select(G.TRUNC(x.where(lambda value: value.signed_bits <= 32)), x)


def _comparisons(p: Patterns) -> None:
    negated = derived(negative16, lambda number: -number)
    for second, difference in [(y, G.XOR(x, y)), (negative16, G.ADD(x, negated)), (0, x)]:
        p.select(G.EQ(x, second), M.SLTIU(difference, 1))
        p.select(G.NE(x, second), M.SLTU(ZERO, difference))
    for less, op, with_immediate in [(G.SLT, M.SLT, M.SLTI), (G.ULT, M.SLTU, M.SLTIU)]:
        p.select(less(x, y), op(x, y))
        p.select(less(x, simm16), with_immediate(x, simm16))
        p.select(G.inverse(less)(x, y), M.XORI(less(x, y), 1))
    p.select(G.SGE(x, 1), M.SLT(ZERO, x))


def _branches(p: Patterns, variant: Variant) -> None:
    def branch(test: Tree, result: Tree, when: Callable[[Match], bool] | None = None) -> None:
        p.select(G.BRANCH(test.even_if_shared()), result, when)

    p.select(G.BRANCH(x), M.BNE(x, ZERO))
    branch(G.XOR(x, 1), M.BEQ(x, ZERO))
    branch(G.EQ(x, y), M.BEQ(x, y))
    branch(G.NE(x, y), M.BNE(x, y))
    if variant.release == 6:
        for generic, op in {G.SLT: M.BLTC, G.SGE: M.BGEC, G.ULT: M.BLTUC, G.UGE: M.BGEUC}.items():
            branch(generic(x, y), op(x, y))
    else:
        branch(G.SGE(x, y), M.BEQ(G.SLT(x, y), ZERO))
        branch(G.UGE(x, y), M.BEQ(G.ULT(x, y), ZERO))
    for generic, number, op in [(G.SLT, 0, M.BLTZ), (G.SGE, 0, M.BGEZ), (G.SLT, 1, M.BLEZ), (G.SGE, 1, M.BGTZ)]:
        branch(generic(x, number), op(x))
    ops = M.INTEGERS[variant.word.bits]
    to_sign = ops.sll(x, derived(one_bit, lambda bit: ops.bits - bit.bit_length()))
    branch(G.EQ(G.AND(x, one_bit), 0), M.BGEZ(to_sign))
    branch(G.NE(G.AND(x, one_bit), 0), M.BLTZ(to_sign))


def _selects(p: Patterns, variant: Variant) -> None:
    """Each chooses by whether some register is zero."""
    tests: list[tuple[Tree | Hole, Tree | Hole, bool]] = [(x, x, True)]
    for generic, is_set in [(G.NE, True), (G.EQ, False)]:
        tests += [(generic(x, y), G.XOR(x, y), is_set), (generic(x, 0).even_if_shared(), x, is_set)]
    tests += [(G.inverse(less)(x, y).even_if_shared(), less(x, y).of(variant.word), False) for less in (G.SLT, G.ULT)]
    moves = dict.fromkeys([I32, variant.word], (M.MOVN, M.MOVZ))
    if variant.release < 6 and variant.floats != "soft":
        moves |= {type: (f.movn, f.movz) for type, f in floats.PRECISIONS.items()}
    for test, register, is_set in tests:
        for type, pair in moves.items():
            if_true, if_false = ((M.SELNEZ, M.SELEQZ) if variant.release == 6 else pair)[:: 1 if is_set else -1]
            select = G.SELECT(test, z, w).of(type)
            if variant.release == 6:
                p.select(select, M.OR(if_true(z, register), if_false(w, register)))
                p.select(G.SELECT(test, z, 0).of(type), if_true(z, register))
                p.select(G.SELECT(test, 0, w).of(type), if_false(w, register))
            else:
                p.select(select, if_true(z, register, w))
                p.select(select, if_false(w, register, z), _true_side_is_spare)


def _true_side_is_spare(match: Match) -> bool:
    """A conditional move overwrites one side, which must be copied if it is needed again."""
    if_true, if_false = match[z], match[w]
    if if_true.kind != VIRTUAL or if_false.kind != VIRTUAL:
        return if_false.equals(0) or (if_false.kind != VIRTUAL and if_true.kind == VIRTUAL and if_true.uses == 1)
    if if_true.defined_by(G.PHI) or if_false.defined_by(G.PHI):
        return if_false.defined_by(G.PHI) is None
    return if_true.uses < if_false.uses


def _is_rare_access_to_variable(match: Match) -> bool:
    """A relative jump table needs its whole address anyway."""
    found = match[symbol]
    return isinstance(found, Symbol) and found.source is not None and runs_seldom(match)


def _memory(p: Patterns, variant: Variant) -> None:
    ops = M.INTEGERS[variant.word.bits]
    addresses: list[tuple[object, list[object], Callable[[Match], bool] | None]] = [(at(x, offset), [x, offset], None)]

    def is_worth_its_own_page(match: Match) -> bool:
        return match[symbol].number == 0 or runs_seldom(match)

    if variant.uses_got or not variant.is_64:
        high, low = map(_modified, pseudos.PAGE_AND_OFFSET[ops.bits] if variant.uses_got else ["%hi({})", "%lo({})"])
        direct, page = (local_symbol, ops.got_entry(GP, high)) if variant.uses_got else (symbol, M.LUI(high))
        addresses.append((direct, [page, low], is_worth_its_own_page))
        addresses.append((G.ADD(direct, _index), [ops.add(page, z), low], _is_rare_access_to_variable))

    def load(generic: Op, size: int, op: Op, type: Type | None = None) -> None:
        for address, operands, when in addresses:
            source = generic(address).sized(size)
            source.type = type
            p.select(source, op(*operands), when)

    def store(size: int, op: Op, type: Type | None = None) -> None:
        for address, operands, when in addresses:
            p.select(G.STORE(y if type is None else y.of(type), address).sized(size), op(y, *operands), when)

    narrow = [(1, M.LBU, M.LB, M.SB), (2, M.LHU, M.LH, M.SH), (4, M.LWU, WORDS.load, WORDS.store)]
    for size, unsigned, signed, stored in narrow:
        load(G.ZEXTLOAD, size, unsigned)
        load(G.SEXTLOAD, size, signed)
        store(size, stored)
    load(G.LOAD, 4, WORDS.load)
    if variant.is_64:
        load(G.LOAD, 8, ops.load)
        store(8, ops.store)
    for f in floats.PRECISIONS.values() if variant.floats != "soft" else []:
        load(G.LOAD, f.type.bits // 8, f.load, f.type)
        store(f.type.bits // 8, f.store, f.type)
        if floats.has_cop1x(variant):
            p.select(G.LOAD(G.ADD(x, _index)).of(f.type), f.load_indexed(x, z))
            p.select(G.STORE(y.of(f.type), G.ADD(x, _index)), f.store_indexed(y, x, z))
