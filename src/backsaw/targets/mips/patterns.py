"""Which instructions stand for each generic operation. On MIPS64 an i32 is kept sign-extended if any user can tell."""

from backsaw.frame.table_pointer import has_local_binding, is_hidden_weak
from backsaw.ir.module import FUNCTION
from backsaw.ir.types import F32, F64, I32, I64, Type
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import VIRTUAL, Symbol, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.function import Datum
from backsaw.mir.ops import Field, Tree, commute
from backsaw.select import common
from backsaw.select.addresses import index
from backsaw.select.bundles import bundled
from backsaw.select.constants import pool_access
from backsaw.select.guards import derived, has_one_use, relocated, runs_seldom
from backsaw.select.matcher import Match
from backsaw.select.patterns import Hole, Patterns, constant, stack_address, symbol, w, x, y, z
from backsaw.stdlib import partial
from backsaw.targets.mips import floats, pseudos
from backsaw.targets.mips import instructions as M
from backsaw.targets.mips.got import FAR_ADDRESS
from backsaw.targets.mips.instructions import DOUBLEWORDS, WORDS, Integers, simm16
from backsaw.targets.mips.registers import GP, ZERO
from backsaw.targets.mips.variant import Variant

LONGEST_CONSTANT = 3  # instructions; a load takes two

zero = Field("zero", low=0, high=0)
negative16 = Field("negative", low=-32767, high=-1)
low_mask = Field("mask", low=1, accepts=lambda number: is_power_of_two(number + 1))
long_mask = Field("mask", low=0x10000, accepts=low_mask.accepts)
one_bit = Field("bit", low=0x10000, accepts=is_power_of_two)
gap = Field("gap", high=-2, accepts=lambda number: is_power_of_two(~number + (~number & -~number)))  # one run of zeros
local_symbol = symbol.where(has_local_binding)


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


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
    _comparisons(p, variant)
    _selects(p, variant)
    _memory(p, variant)
    if variant.floats != "soft":
        floats.declare_patterns(p, variant)
    p.select_each({G.JUMP_INDIRECT: M.jumps_of(variant.release).jump_to, G.TRAP: M.BREAK, G.DEBUG_TRAP: M.BREAK})
    return p


def _constant(variant: Variant, b: Builder, match: Match) -> Value:
    value = match[constant]
    steps = pseudos.CONSTANTS.steps(value.number)
    if value.type is F32:
        if len(steps) == 1:
            return b.machine(floats.MTC1, b.constant(I32, value.number))
    elif value.type is F64:
        if variant.is_64 and len(steps) <= 2:
            return b.machine(floats.DMTC1, b.constant(I64, value.number))
        if value.number == 0 and variant.release > 1:
            return b.machine(floats.DOUBLE_ZERO)
    elif len(steps) <= LONGEST_CONSTANT or not variant.uses_got:
        return pseudos.CONSTANTS.build(b, value)
    return b.load(value.type, b.function.pooled(value), pool_access(value))


def _is_local_data(value: Value) -> bool:
    """Under n64 any symbol can have its own entry in the GOT, but strings are too many."""
    assert isinstance(value, Symbol)
    return has_local_binding(value) and (value.source is None or value.source.kind != FUNCTION)


def _from_data(b: Builder, match: Match) -> Value:
    value = match[symbol]
    assert isinstance(value, Symbol)
    name = f".Lweak.{value.name}.{value.number}"
    b.function.shared_data[name] = Datum(name, ".data.rel.ro", b.word.bits // 8, [value])
    return b.load(b.word, Symbol(name, b.word, True), pool_access(value))


def _leaves(p: Patterns, variant: Variant) -> None:
    ops = M.INTEGERS[variant.word.bits]
    p.select(constant, partial(_constant, variant))
    p.select(simm16, M.LI(simm16))
    p.select(zero, ZERO)
    p.select(stack_address, ops.stack_address(stack_address, 0))
    if variant.uses_got:
        p.select(symbol, ops.got_entry(GP, relocated("%got_disp({})" if variant.is_64 else "%got({})")))
        local = pseudos.LOCAL_ADDRESS[ops.bits](GP, symbol)
        p.select(symbol.where(_is_local_data) if variant.is_64 else local_symbol, local)
        if "xgot" in variant.features:  # local symbols keep their pages, which the linker puts first
            p.select(symbol, FAR_ADDRESS[ops.bits](GP, symbol))
            p.select(local_symbol, local)
        p.select(symbol.where(is_hidden_weak), _from_data)
    else:
        p.select(symbol, pseudos.ABSOLUTE_ADDRESS[ops.bits](symbol))


def _logic(p: Patterns) -> None:
    p.select_each({G.AND: M.AND, G.OR: M.OR, G.XOR: M.XOR})
    p.select_each({G.AND: M.ANDI, G.OR: M.ORI, G.XOR: M.XORI})
    p.select(G.XOR(x, -1), M.NOR(x, ZERO))
    p.select(G.XOR(G.OR(x, y), -1), M.NOR(x, y))


def _arithmetic(p: Patterns, ops: Integers, type: Type, release: int) -> None:
    p.select_each({G.ADD: ops.add, G.SUB: ops.sub, G.CTLZ: ops.clz6 if release == 6 else ops.clz}, type)
    p.select_each({G.SHL: ops.sllv, G.LSHR: ops.srlv, G.ASHR: ops.srav, G.ROTR: ops.rotrv}, type)
    p.select_each({G.SHL: ops.sll, G.LSHR: ops.srl, G.ASHR: ops.sra, G.ROTR: ops.rotr, G.ADD: ops.addi}, type)
    p.select(G.BSWAP(x).of(type), ops.rotr(M.WSBH(x), 16) if type is I32 else M.DSHD(M.DSBH(x)))
    common.extend_by_shifts(p, type, ops.sll, ops.sra)
    if release > 1:
        for bits, op in [(8, M.SEB), (16, M.SEH)]:
            p.select(G.SEXT_INREG(x, bits).of(type), op(x if type is I32 else G.TRUNC(x).of(I32)))
    if release == 6:
        p.select(G.ADD(G.SHL(x, M.scale), y).of(type), ops.lsa(x, y, M.scale))


def _products(p: Patterns, ops: Integers, type: Type, release: int) -> None:
    generics = [G.MUL, G.SMULH, G.UMULH, G.SDIV, G.SREM, G.UDIV, G.UREM]
    if release == 6:
        chosen = [ops.mul6, ops.muh, ops.muhu, ops.div6, ops.mod, ops.divu6, ops.modu]
    else:
        chosen = [M.MUL if type is I32 else bundled(ops.multu, M.MFLO)]
        chosen += [bundled(ops.mult, M.MFHI), bundled(ops.multu, M.MFHI)]
        chosen += [bundled(op, half) for op in (ops.div, ops.divu) for half in (M.MFLO, M.MFHI)]
        chosen += [bundled(bundled(op, M.MFLO), M.MFHI) for op in (ops.mult, ops.multu)]
        generics += [G.SMUL_PAIR, G.UMUL_PAIR]
    p.select_each(dict(zip(generics, chosen, strict=True)), type)
    for step, op in [(1, ops.add), (-1, ops.sub)]:
        beside = Field("factor", low=3, accepts=partial(lambda step, number: is_power_of_two(number - step), step))
        shift = derived(beside, partial(lambda step, number: _trailing_zeros(number - step), step))
        if release == 6 and step == 1:
            small = Field("factor", low=3, high=17, accepts=beside.accepts)
            shift = derived(small, lambda number: _trailing_zeros(number - 1))
            p.select(G.MUL(x, small).of(type), ops.lsa(x, x, shift))
        elif release < 6:
            when = runs_seldom if type is I32 else None
            p.select(G.MUL(x, beside).of(type), op(ops.sll(x, shift), x), when)


def _bit_fields(p: Patterns, ops: Integers, type: Type) -> None:
    start, size = ops.amount, derived(low_mask, lambda mask: mask.bit_length())

    def is_inside(match: Match) -> bool:
        return match[start].number + match[low_mask].number.bit_length() <= type.bits

    p.select(G.AND(x, long_mask).of(type), ops.extract(x, 0, derived(long_mask, lambda mask: mask.bit_length())))
    for shift in (G.LSHR, G.ASHR):
        p.select(G.AND(shift(x, start).even_if_shared(), low_mask).of(type), ops.extract(x, start, size), is_inside)
    gap_start, gap_size = derived(gap, lambda n: _trailing_zeros(~n)), derived(gap, lambda n: (~n).bit_count())
    p.select(G.AND(x.where(has_one_use), gap).of(type), ops.insert(ZERO, gap_start, gap_size, x))


def _words_in_doublewords(p: Patterns, release: int) -> None:
    # Where only its low half is read, a source may not be sign-extended, which only the 64-bit instructions allow.
    p.select(G.ADD(x, y).of(I32).low_bits(32), DOUBLEWORDS.add(x, y))
    p.select(G.SUB(x, y).of(I32).low_bits(32), DOUBLEWORDS.sub(x, y))
    p.select(G.ADD(x, simm16).of(I32).low_bits(32), DOUBLEWORDS.addi(x, simm16))
    p.select(G.ZEXT(x), M.ZERO_EXTEND(x) if release > 1 else DOUBLEWORDS.srl(DOUBLEWORDS.sll(x, 32), 32))
    common.keep_words_sign_extended(p, WORDS.sll(x, 0), WORDS.sll, DOUBLEWORDS.sll, DOUBLEWORDS.sra)


def _comparisons(p: Patterns, variant: Variant) -> None:
    common.compare_by_set_less(p, [M.SLT, M.SLTI], [M.SLTU, M.SLTIU], M.XORI, ZERO)
    for generic in (G.EQ, G.NE):
        p.select(generic(x, negative16), generic(G.ADD(x, derived(negative16, abs)), 0))
    branches = {G.EQ: M.BEQ, G.NE: M.BNE}
    if variant.release == 6:
        branches |= {G.SLT: M.BLTC, G.SGE: M.BGEC, G.ULT: M.BLTUC, G.UGE: M.BGEUC}
    else:
        p.branch(G.SGE(x, y), M.BEQ(G.SLT(x, y), ZERO))
        p.branch(G.UGE(x, y), M.BEQ(G.ULT(x, y), ZERO))
    common.branch_by_comparing(p, branches, ZERO)
    for generic, number, op in [(G.SLT, 0, M.BLTZ), (G.SGE, 0, M.BGEZ), (G.SLT, 1, M.BLEZ), (G.SGE, 1, M.BGTZ)]:
        p.branch(generic(x, number), op(x))
    ops = M.INTEGERS[variant.word.bits]
    to_sign = ops.sll(x, derived(one_bit, lambda bit: ops.bits - bit.bit_length()))
    p.branch(G.EQ(G.AND(x, one_bit), 0), M.BGEZ(to_sign))
    p.branch(G.NE(G.AND(x, one_bit), 0), M.BLTZ(to_sign))


def _selects(p: Patterns, variant: Variant) -> None:
    """Each chooses by whether some register is zero."""
    tests: list[tuple[Tree | Hole, Tree | Hole, bool]] = [(x, x, True)]
    for generic, is_set in [(G.NE, True), (G.EQ, False)]:
        tests += [(generic(x, y), G.XOR(x, y), is_set), (generic(x, 0).even_if_shared(), x, is_set)]
    tests += [(G.inverse(less)(x, y).even_if_shared(), less(x, y).of(variant.word), False) for less in (G.SLT, G.ULT)]
    moves = dict.fromkeys([I32, variant.word], (M.MOVN, M.MOVZ))
    if variant.release < 6 and variant.floats != "soft":
        moves |= {type: (f.movn, f.movz) for type, f in floats.PRECISIONS.items()}
    for pair in moves.values():
        commute(*pair, 0)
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
    """A conditional move overwrites one side. Between two variables the allocator chooses."""
    if_true, if_false = match[z], match[w]
    return if_false.equals(0) or (if_false.kind != VIRTUAL and if_true.kind == VIRTUAL and if_true.uses == 1)


def _is_rare_access_to_variable(match: Match) -> bool:
    """A relative jump table needs its whole address anyway."""
    found = match[symbol]
    return isinstance(found, Symbol) and found.source is not None and runs_seldom(match)


def _is_worth_its_own_page(match: Match) -> bool:
    return match[symbol].number == 0 or runs_seldom(match)


def _memory(p: Patterns, variant: Variant) -> None:
    ops = M.INTEGERS[variant.word.bits]
    if variant.uses_got or not variant.is_64:
        high, low = map(relocated, pseudos.PAGE_AND_OFFSET[ops.bits] if variant.uses_got else ["%hi({})", "%lo({})"])
        direct, page = (local_symbol, ops.got_entry(GP, high)) if variant.uses_got else (symbol, M.LUI(high))
        p.addressing.add_symbolic(direct, [page, low], _is_worth_its_own_page)
        p.addressing.add_symbolic(G.ADD(direct, index), [ops.add(page, index), low], _is_rare_access_to_variable)
    p.addressing.steps[ops.addi] = 1
    p.transfers(4, WORDS.load, WORDS.store)
    p.narrow_transfers({1: [M.LBU, M.LB, M.SB], 2: [M.LHU, M.LH, M.SH]})
    if variant.is_64:
        p.transfer(G.ZEXTLOAD, 4, M.LWU)
        p.transfer(G.SEXTLOAD, 4, WORDS.load)
        p.transfers(8, ops.load, ops.store)
