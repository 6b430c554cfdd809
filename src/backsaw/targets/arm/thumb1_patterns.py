"""Which Thumb-1 instructions stand for each generic operation."""

from backsaw.ir.types import I32
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, STACK, Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.ops import Field, Op
from backsaw.select.matcher import Match
from backsaw.select.patterns import Computed, Hole, Patterns, at, constant, other_constant, stack_address, w, x, y, z
from backsaw.targets.arm import pseudos
from backsaw.targets.arm.conditions import ARITHMETIC, SHIFTS
from backsaw.targets.arm.isa import pseudo
from backsaw.targets.arm.patterns import (
    EXTENSIONS,
    LOADS,
    STORES,
    base,
    common,
    computed,
    index,
    is_worth_folding,
    low_mask,
    negated,
)
from backsaw.targets.arm.thumb1 import Narrow, Thumb1, amount, imm3, imm8, rd, rn

high_mask = constant.where(lambda value: value.number < -1 and is_power_of_two(-value.number))


def declare(p: Patterns, isa: Thumb1, pic: bool) -> None:
    common(p, isa, pic)
    n = isa.narrow
    p.select(imm8, n.mov_immediate(imm8))
    _arithmetic(p, n)
    _masks(p, n)
    _booleans(p, n)
    _memory(p, n)
    if isa.core.version >= 6:
        for name, generic, operand in EXTENSIONS:
            p.select(generic(x, operand), n.unary[name](x))
        p.select(G.BSWAP(x), n.unary["rev"](x))
        p.select(G.LSHR(G.BSWAP(x), 16).low_bits(16), n.unary["rev16"](x))
    for generic in (G.ADD_PAIR, G.SUB_PAIR):
        p.select(generic(x, y, z, w), lambda b, match: _add_pair(b, match.instr, n))


def _second_dies(match: Match) -> bool:
    """The result takes the register of the first source, so that one should not be needed afterwards."""
    first, second = match[x], match[y]
    return first.uses > 1 and (second.kind == CONSTANT or second.uses == 1) and first.defined_by(G.PHI) is None


def _arithmetic(p: Patterns, n: Narrow) -> None:
    for generic, name in (ARITHMETIC | SHIFTS | {G.MUL: "mul"}).items():
        op = n.binary[name]
        p.select(generic(x, y), op(x, y))
        if op.swapped is op:
            p.select(generic(x, y), op(y, x), _second_dies)
    for generic, name in SHIFTS.items():
        if name in n.shifts:
            p.select(generic(x, amount), n.shifts[name](x, amount))
    for ops, field in [(n.in_place, imm8), (n.small, imm3)]:
        below, size = negated(field)
        p.select(G.ADD(x, field), ops["add"](x, field))
        p.select(G.ADD(x, below), ops["sub"](x, size))
    p.select(G.SUB(0, x), n.negate(x, 0))
    p.select(G.XOR(x, -1), n.mvn(x))
    p.select(G.AND(x, G.XOR(y, -1)), n.binary["bic"](x, y))


def _masks(p: Patterns, n: Narrow) -> None:
    """Two shifts replace a mask, which would take a register and an instruction itself."""
    left, right = n.shifts["lsl"], n.shifts["lsr"]
    above = computed(constant, lambda mask: 32 - mask.bit_length())
    below = computed(constant, lambda mask: (-mask).bit_length() - 1)
    unused = computed(constant, lambda bits: 32 - bits)
    p.select(G.SEXT_INREG(x, constant), n.shifts["asr"](left(x, unused), unused))
    p.select(G.AND(x, low_mask), right(left(x, above), above))
    p.select(G.AND(x, high_mask), left(right(x, below), below))

    def spare(match: Match) -> int:
        return 32 - match[other_constant].unsigned - match[constant].number.bit_length()

    def is_inside(match: Match) -> bool:
        return spare(match) > 0

    p.select(G.AND(G.LSHR(x, other_constant), low_mask), right(left(x, Computed(spare)), above), is_inside)
    p.select(G.SHL(G.AND(x, low_mask), other_constant), right(left(x, above), Computed(spare)), is_inside)


def _booleans(p: Patterns, n: Narrow) -> None:
    """These come from the carry, with no branch."""

    def from_carry(name: str, test: Op, operand: int, finish: Op) -> Op:
        def expand(e: Emitter, instr: Instr) -> None:
            result, scratch = instr.defs
            e.emit(test, scratch, result, operand)
            e.emit(finish, result, result, scratch)

        return pseudo(name, [rd, rn.but(early=True)], [rd.but("same", tied=0)], expand, size=4)

    is_zero, is_not_zero = (
        from_carry("seqz", n.negate, 0, n.binary["adc"]),
        from_carry("snez", n.small["sub"], 1, n.binary["sbc"]),
    )
    for generic, op in [(G.EQ, is_zero), (G.NE, is_not_zero)]:
        p.select(generic(x, y), op(G.SUB(x, y)), lambda match: match[y].kind != CONSTANT)
        p.select(generic(x, constant), op(G.ADD(x, computed(constant, lambda number: -number))))
        p.select(generic(x, 0), op(x))
    p.select(G.SLT(x, 0), n.shifts["lsr"](x, 31))


def _memory(p: Patterns, n: Narrow) -> None:
    """Only words can be reached from the stack pointer, and signed loads need their offset in a register."""
    in_register = Hole("x", accepts=lambda value: value.kind != STACK)

    def forms(name: str) -> list[tuple[object, Op, list[object]]]:
        indexed = n.indexed[name]
        if name not in n.offset:
            return [(x, indexed, [x, 0]), (G.ADD(x, constant).even_if_shared(), indexed, [x, constant])]
        op = n.offset[name]
        offset: Field = op.args[-1]
        beyond = constant.where(lambda value: not offset.fits(value.number))
        ways: list[tuple[object, Op, list[object]]] = [(G.ADD(in_register, beyond), indexed, [x, constant])]
        if name in n.stack:
            return [*ways, (at(x, offset), op, [x, offset]), (stack_address, n.stack[name], [stack_address, 0])]
        return [*ways, (x, op, [x, 0]), (G.ADD(x, offset).even_if_shared(), op, [x, offset])]

    sum_ = G.ADD(base, index).even_if_shared()
    for generic, size, name in LOADS:
        p.select(generic(sum_).sized(size), n.indexed[name](x, y), is_worth_folding)
        for address, op, operands in forms(name):
            p.select(generic(address).sized(size), op(*operands))
    for size, name in STORES:
        p.select(G.STORE(z.of(I32), sum_).sized(size), n.indexed[name](z, x, y), is_worth_folding)
        for address, op, operands in forms(name):
            p.select(G.STORE(z, address).sized(size), op(z, *operands))


def _add_pair(b: Builder, instr: Instr, n: Narrow) -> None:
    a, c, low, high = instr.args
    name, carrying = ("add", "adc") if instr.op is G.ADD_PAIR else ("sub", "sbc")
    first = n.small[name] if low.kind == CONSTANT and imm3.fits(low.number) else n.binary[name]
    b.insert(b.make(pseudos.with_carry(first, n.binary[carrying], a.uses == 1), instr.defs, [a, low, c, high]))
