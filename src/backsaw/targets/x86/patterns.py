"""Which instructions stand for each operation on integers. The upper half of an i32's register is unknown."""

from __future__ import annotations

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import ABSENT, Symbol, Value
from backsaw.mir.ops import Field, Op
from backsaw.select import common
from backsaw.select.bundles import bundle
from backsaw.select.guards import is_local, relocated, runs_seldom, within
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Patterns, constant, memory, stack_address, symbol, variable, w, x, y, z
from backsaw.stdlib import partial
from backsaw.targets.x86 import conditions, floats
from backsaw.targets.x86 import fields as F
from backsaw.targets.x86 import instructions as X
from backsaw.targets.x86.instructions import Integers, L, Q

ARITHMETIC = {G.ADD: "add", G.SUB: "sub", G.AND: "and", G.OR: "or", G.XOR: "xor"}
SHIFTS = {G.SHL: "shl", G.LSHR: "shr", G.ASHR: "sar", G.ROTL: "rol", G.ROTR: "ror"}
uimm32 = Field("uimm32", low=0, high=(1 << 32) - 1)
huge = Field("huge", accepts=lambda number: not F.LEAST <= number < 1 << 32)
scale = Field("scale", low=1, high=3)


def declare(is_static: bool) -> Patterns:
    p = Patterns()
    p.addressing.make_compound(is_static)
    _leaves(p, is_static)
    for integers in (L, Q):
        _arithmetic(p, integers)
        _sums(p, integers)
        _shifts(p, integers)
        _products(p, integers)
    common.step_hashes_by_shifts(p)
    _low_halves(p)
    _extensions(p)
    _memory(p)
    _pairs(p)
    conditions.declare(p)
    floats.declare(p)
    p.select_each({G.JUMP_INDIRECT: X.JMP_REGISTER, G.TRAP: X.UD2, G.DEBUG_TRAP: X.INT3})
    return p


def _leaves(p: Patterns, is_static: bool) -> None:
    p.select(constant.of(I64), X.SET_ANY(constant))
    p.select(constant.of(I32), X.SET_LONG(constant))
    p.select(constant.of(I64).where(within(signed=32)), X.SET_QUAD(constant))
    p.select(uimm32, X.SET_LONG(uimm32))
    p.select(F.zero, X.CLEAR())
    p.select(stack_address, X.STACK_ADDRESS(stack_address, 0))
    p.select(symbol, X.TABLE_ENTRY(relocated(F.GOT_ENTRY)))
    p.select(symbol.where(is_local), X.SET_LONG(symbol) if is_static else X.ADDRESS(symbol))
    p.select(G.THREAD_POINTER(), X.THREAD_POINTER(0))
    p.select(G.LOAD(G.ADD(G.THREAD_POINTER(), F.simm32)).of(I64), X.LOAD_FROM_THREAD(F.simm32))


def _arithmetic(p: Patterns, i: Integers) -> None:
    type, imm, bits = i.type, i.width.imm, i.width.bits
    for generic, name in ARITHMETIC.items():
        forms = i.arithmetic[name]
        if generic is not G.ADD:
            p.select(generic(x, y).of(type), forms.register(x, y))
            p.select(generic(x, imm).of(type), forms.immediate(x, imm))
        p.select(generic(variable(x), G.LOAD(memory)).of(type), forms.memory(x, memory))
        if type is I64:
            p.select(generic(huge, G.LOAD(memory)).of(type), forms.memory(huge, memory), runs_seldom)
    p.select(G.SUB(0, x).of(type), i.neg(x))
    p.select(G.XOR(x, -1).of(type), i.not_(x))
    p.select_each({G.ABS: i.abs, G.BSWAP: i.bswap}, type)
    p.select(G.CTTZ(x).of(type), i.bsf(bits, x))
    p.select(G.CTLZ(x).of(type), i.arithmetic["xor"].immediate(i.bsr(2 * bits - 1, x), bits - 1))


def _moved(distance: Field, match: Match) -> Value:
    found = match[symbol]
    assert isinstance(found, Symbol)
    return found.but(offset=match[distance].number)


def _sums(p: Patterns, i: Integers) -> None:
    type, offset, scaled = i.type, F.simm32, G.SHL(y, scale)
    p.select(G.ADD(x, y).of(type), i.sum(x, y))
    p.select(G.ADD(x, offset).of(type), i.sum_immediate(x, offset))
    p.select(G.ADD(variable(x), scaled).of(type), i.lea(x, 0, y, scale))
    p.select(G.ADD(scaled, offset).of(type), i.lea(ABSENT, offset, y, scale))
    p.select(G.ADD(G.ADD(x, variable(y)), offset).of(type), i.lea(x, offset, y, 0))
    p.select(G.ADD(G.ADD(x, offset), variable(y)).of(type), i.lea(x, offset, y, 0))
    p.select(G.ADD(G.ADD(x, scaled), offset).of(type), i.lea(x, offset, y, scale))
    p.select(G.ADD(G.ADD(x, offset), scaled).of(type), i.lea(x, offset, y, scale))
    if type is I64:
        p.select(G.ADD(stack_address, variable(y)), i.lea(stack_address, 0, y, 0))
        p.select(G.ADD(stack_address, scaled), i.lea(stack_address, 0, y, scale))
        near = Field("near", low=0, high=1 << 20)
        p.select(G.ADD(symbol.where(is_local), near), X.ADDRESS(Computed(partial(_moved, near))))


def _shifts(p: Patterns, i: Integers) -> None:
    type, amount = i.type, i.width.amount
    for generic, name in SHIFTS.items():
        p.select(generic(x, y).of(type), i.shift[name](x, y))
        p.select(generic(x, amount).of(type), i.shift_immediate[name](x, amount))
    p.select(G.SHL(x, scale).of(type), i.scaled(x, scale))
    p.select(G.SHL(x, 1).of(type), i.sum(x, x))
    for generic, name, operands in [(G.FSHL, "shld", (x, y)), (G.FSHR, "shrd", (y, x))]:
        p.select(generic(x, y, z).of(type), i.shift[name](*operands, z))
        p.select(generic(x, y, amount).of(type), i.shift_immediate[name](*operands, amount))
    common.extend_by_shifts(p, type, i.shift_immediate["shl"], i.shift_immediate["sar"])


def _divide(op: Op, wanted: int, b: Builder, match: Match) -> Value:
    """A quotient and its remainder become equal instructions, which value numbering joins."""
    return b.build_many(op, [match.instr.result.type] * 2, [match[x], match[y]])[wanted]


def _needs_multiplier(match: Match) -> bool:
    return match[F.simm32].number not in (3, 5, 9)


def _products(p: Patterns, i: Integers) -> None:
    type = i.type
    p.select(G.MUL(x, y).of(type), i.imul(x, y))
    p.select(G.MUL(x, F.simm32).of(type), i.imul_immediate(x, F.simm32))
    p.select(G.MUL(variable(x), G.LOAD(memory)).of(type), i.imul_memory(x, memory))
    p.select(G.MUL(G.LOAD(memory), F.simm32).of(type), i.memory_imul(F.simm32, memory), _needs_multiplier)
    for amount in (1, 2, 3):
        p.select(G.MUL(x, 1 + (1 << amount)).of(type), i.lea(x, 0, x, amount))
    p.select(G.SMULO(x, y).of(type), bundle(i.imul(x, y), conditions.BOOLEANS[F.OVERFLOW]()))
    for op, generics in [(i.udiv, [G.UDIV, G.UREM]), (i.sdiv, [G.SDIV, G.SREM])]:
        for wanted, generic in enumerate(generics):
            p.select(generic(x, y).of(type), partial(_divide, op, wanted))


def _low_halves(p: Patterns) -> None:
    """Bytes and halfwords are computed in words, but need no REX prefix."""
    p.select(G.ADD(x, y).of(I64).low_bits(32), L.sum(x, y))
    p.select(G.ADD(x, F.simm32).of(I64).low_bits(32), L.sum_immediate(x, F.simm32))
    p.select(G.MUL(x, y).of(I64).low_bits(32), L.imul(x, y))
    for generic in (G.SUB, G.AND, G.OR, G.XOR):
        p.select(generic(x, y).of(I64).low_bits(32), L.arithmetic[ARITHMETIC[generic]].register(x, y))


def _extensions(p: Patterns) -> None:
    p.select(G.TRUNC(x), x)
    p.select(G.ANYEXT(x), x)
    p.select(G.ZEXT(x), L.move(x))
    p.select(G.SEXT(x), X.SIGN_EXTENSIONS[32, 64][0](x))
    p.select(G.SEXT(x.where(within(unsigned=31))), L.move(x))
    for generic in (G.ZEXT, G.SEXT):
        p.select(generic(x).low_bits(32), x)
    p.select(G.AND(x, uimm32).of(I64), L.arithmetic["and"].immediate(x, uimm32))
    for bits, (by_register, _) in X.ZERO_EXTENSIONS.items():
        p.select(G.AND(x, (1 << bits) - 1), by_register(x))
    p.select(G.AND(G.LSHR(x, 8), 255), X.SECOND_BYTE(x))
    p.select(G.LSHR(x, 8).low_bits(8), X.SECOND_BYTE(x), lambda match: match[x].uses > 1)
    p.select(G.LSHR(x.of(I64).where(within(unsigned=32)), L.width.amount), L.shift_immediate["shr"](x, L.width.amount))
    for (bits, result), (by_register, load) in X.SIGN_EXTENSIONS.items():
        type = I64 if result == 64 else I32
        p.select(G.SEXT_INREG(x, bits).of(type), by_register(x))
        p.select(G.SEXTLOAD(memory).sized(bits // 8).of(type), load(memory))


def _memory(p: Patterns) -> None:
    for i in (L, Q):
        p.select(G.LOAD(memory).of(i.type), i.load(memory))
    for bits, (_, load) in X.ZERO_EXTENSIONS.items():
        p.select(G.ZEXTLOAD(memory).sized(bits // 8), load(memory))
    for size, forms in X.ACCESSES.items():
        imm = forms.width.imm
        p.select(G.STORE(y, memory).sized(size), forms.store(y, memory))
        p.select(G.STORE(imm, memory).sized(size), forms.store_immediate(imm, memory))
        old = (G.ZEXTLOAD if size < 4 else G.LOAD)(memory).sized(size)
        for generic, name in ARITHMETIC.items():
            update = forms.updates[name]
            p.select(G.STORE(generic(old, y), memory).sized(size), update.by_register(y, memory))
            p.select(G.STORE(generic(old, imm), memory).sized(size), update.by_immediate(imm, memory))
        for step, op in [(1, forms.inc), (-1, forms.dec)]:
            p.select(G.STORE(G.ADD(old, step), memory).sized(size), op(step, memory))


def _pairs(p: Patterns) -> None:
    p.select_each({G.UMUL_PAIR: Q.mul_wide, G.SMUL_PAIR: Q.imul_wide})
    low, high = F.simm32, F.simm32.but("high")
    for generic, first, second in [(G.ADD_PAIR, "add", "adc"), (G.SUB_PAIR, "sub", "sbb")]:
        lower, upper = Q.arithmetic[first], Q.arithmetic[second]
        p.select(generic(x, y, z, w), bundle(lower.register(x, z), upper.register(y, w)))
        p.select(generic(x, y, z, high), bundle(lower.register(x, z), upper.immediate(y, high)))
        p.select(generic(x, y, low, high), bundle(lower.immediate(x, low), upper.immediate(y, high)))
