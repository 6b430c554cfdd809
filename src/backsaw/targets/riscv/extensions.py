"""Zba, Zbb, Zbs, Zicond, Zabha and Zacas. Each is a function of the target, just like a plug-in's `extend`."""

from functools import cache, reduce

from backsaw.ir.code import SEQ_CST
from backsaw.ir.types import I8, I16, I32, I64, Type
from backsaw.legalize.atomics import runtime
from backsaw.legalize.legalizer import Legalizer
from backsaw.machine.target import Target
from backsaw.mir import generic as G
from backsaw.mir.code import Instr, Value
from backsaw.mir.fold import is_power_of_two
from backsaw.mir.means import low, wrapped
from backsaw.mir.ops import ALL_BITS, EFFECTS, LOADS, STORES, Op, Tree
from backsaw.select.patterns import Computed, Hole, constant, variable, x, y, z
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.atomics import AMO_NAMES, ORDERING_BITS
from backsaw.targets.riscv.instructions import Binary, i_type, meaning, r_type, rd, rs1, rs2, shamt5, shamt6, simm12
from backsaw.targets.riscv.registers import ZERO


def _unary(name: str, means: Tree, funct12: int, funct3: int, opcode: int = 0x13, reads: int = ALL_BITS) -> Op:
    bits = funct12 << 20 | funct3 << 12 | opcode
    return Op(f"{name} {{rd}}, {{rs1}}", [rd], [rs1.but(reads=reads)], bits, means=means)


def _unsigned_word(name: str, funct7: int, shift: int) -> Op:
    """It zero-extends the low word of its first source."""
    bits, means = funct7 << 25 | shift << 13 | 0x3B, G.ADD(G.SHL(G.ZEXT(low(rs1)), shift), rs2)
    return Op(f"{name} {{rd}}, {{rs1}}, {{rs2}}", [rd], [rs1.but(reads=32), rs2], bits, means=means)


def zba(target: Target) -> None:
    p, word = target.patterns, target.word
    for shift in (1, 2, 3):
        shift_add = r_type(f"sh{shift}add", 0x10, 2 * shift, means=G.ADD(G.SHL(rs1, shift), rs2))
        target.add_instructions(shift_add, known_to_assembler=True)
        p.select(G.ADD(G.SHL(x, shift).even_if_shared(), y).low_bits(32), shift_add(x, y))
        p.select(G.ADD(G.SHL(x, shift).even_if_shared(), y).of(word), shift_add(x, y))
        factor = (1 << shift) + 1
        p.select(G.MUL(x, factor).of(word), shift_add(x, x))
        for zeros in range(1, 7):
            p.select(G.MUL(x, factor << zeros).of(word), R.SLLI(shift_add(x, x), zeros))
    if word is I64:
        _zba_unsigned_words(target)


def _zba_unsigned_words(target: Target) -> None:
    p = target.patterns
    adds = [_unsigned_word("add.uw", 0x04, 0), *(_unsigned_word(f"sh{n}add.uw", 0x10, n) for n in (1, 2, 3))]
    shift_left = i_type("slli.uw", 1, 0x1B, shamt6, 0x04, means=G.SHL(G.ZEXT(low(rs1)), shamt6))
    target.add_instructions(*adds, shift_left, known_to_assembler=True)
    p.select(G.ZEXT(x), adds[0](x, ZERO), lambda match: match[x].unsigned_bits == 32 < match.instr.result.demanded)
    p.select(G.AND(x, 0xFFFFFFFF), adds[0](x, ZERO))
    for extended in (G.ZEXT(x).even_if_shared(), G.AND(x, 0xFFFFFFFF).even_if_shared()):
        p.select(G.ADD(extended, variable(y)), adds[0](x, y), lambda match: match[x].unsigned_bits >= 32)
        p.select(G.SHL(extended, shamt6), shift_left(x, shamt6), lambda match: match[x].unsigned_bits >= 32)
        for shift in (1, 2, 3):
            p.select(G.ADD(G.SHL(extended, shift).even_if_shared(), y), adds[shift](x, y))
    # The front end writes the same with the mask after the shift.
    moved_mask = G.AND(G.SHL(x, shamt5), constant)
    p.select(moved_mask, shift_left(x, shamt5), lambda m: m[constant].number == 0xFFFFFFFF << m[shamt5].number)
    for shift in (1, 2, 3):
        p.select(G.ADD(G.AND(G.SHL(x, shift), 0xFFFFFFFF << shift), y), adds[shift](x, y))


def zbb(target: Target) -> None:
    p, word = target.patterns, target.word
    inverting = {
        op: r_type(name, 0x20, funct3, means=op(rs1, G.XOR(rs2, -1)))
        for op, name, funct3 in [(G.AND, "andn", 7), (G.OR, "orn", 6), (G.XOR, "xnor", 4)]
    }
    names = {G.SMIN: "min", G.UMIN: "minu", G.SMAX: "max", G.UMAX: "maxu"}
    extremes = {op: r_type(name, 5, funct3, means=op(rs1, rs2)) for funct3, (op, name) in enumerate(names.items(), 4)}
    byte = _unary("sext.b", G.SEXT_INREG(rs1, 8), 0x604, 1, reads=8)
    half = _unary("sext.h", G.SEXT_INREG(rs1, 16), 0x605, 1, reads=16)
    unsigned_half = _unary("zext.h", G.AND(rs1, 0xFFFF), 0x080, 4, 0x3B if word is I64 else 0x33, reads=16)
    swap = _unary("rev8", G.BSWAP(rs1), 0x680 | word.bits - 8, 5)
    filled = [G.SELECT(G.AND(rs1, 0xFF << at), 0xFF << at, 0) for at in range(0, word.bits, 8)]
    combine = _unary("orc.b", reduce(G.OR, filled), 0x287, 5)
    others = [byte, half, unsigned_half, swap, combine]
    target.add_instructions(*inverting.values(), *extremes.values(), *others, known_to_assembler=True)
    target.rules.of(*extremes, G.ABS, G.BSWAP, G.CTLZ, G.CTTZ, G.CTPOP, G.ROTL, G.ROTR).legal_for(I32, word)
    target.intrinsics["riscv.orc.b"] = combine
    for generic, op in inverting.items():
        p.select(generic(x, G.XOR(y, -1).even_if_shared()), op(x, y))
    p.select(G.XOR(G.XOR(x, y), -1), inverting[G.XOR](x, y))
    p.select_each(extremes)
    p.select(G.SEXT_INREG(x, 8), byte(x))
    p.select(G.SEXT_INREG(x, 16), half(x))
    p.select(G.AND(x, 0xFFFF), unsigned_half(x))
    p.select(G.BSWAP(x).of(word), swap(x))
    p.select(G.ABS(x).of(word), extremes[G.SMAX](x, R.SUB(ZERO, x)))
    _counts_and_rotates(target, word, "")
    if word is I64:
        p.select(G.BSWAP(x).of(I32), R.SRAI(swap(x), 32))
        p.select(G.ABS(x).of(I32), extremes[G.SMAX](x, R.SUBW(ZERO, x)))
        _counts_and_rotates(target, I32, "w")


def _counts_and_rotates(target: Target, type: Type, suffix: str) -> None:
    p, narrow = target.patterns, 8 if suffix else 0  # the opcodes for words differ in this bit
    for number, (generic, name) in enumerate([(G.CTLZ, "clz"), (G.CTTZ, "ctz"), (G.CTPOP, "cpop")]):
        count = _unary(name + suffix, G.ZEXT(generic(rs1).of(type)), 0x600 + number, 1, 0x13 | narrow, reads=type.bits)
        target.add_instructions(count, known_to_assembler=True)
        p.select(generic(x).of(type), count(x))
    amount = shamt6 if type is I64 else shamt5
    left, right = (
        r_type(name + suffix, 0x30, code, 0x33 | narrow, reads=6, means=meaning(op, rs2, bool(suffix)))
        for name, op, code in [("rol", G.ROTL, 1), ("ror", G.ROTR, 5)]
    )
    by_constant = i_type("rori" + suffix, 5, 0x13 | narrow, amount, 0x30, means=meaning(G.ROTR, amount, bool(suffix)))
    target.add_instructions(left, right, by_constant, known_to_assembler=True)
    p.select_each({G.ROTL: left, G.ROTR: right}, type)
    p.select(G.ROTL(x, amount).of(type), by_constant(x, Computed(lambda match: -match[amount].number % type.bits)))
    p.select(G.ROTR(x, amount).of(type), by_constant(x, amount))


_SINGLE_BITS: dict[str, tuple[int, int, Binary]] = {
    "bset": (0x14, 1, lambda a, at: G.OR(a, G.SHL(1, at))),
    "bclr": (0x24, 1, lambda a, at: G.AND(a, G.XOR(G.SHL(1, at), -1))),
    "binv": (0x34, 1, lambda a, at: G.XOR(a, G.SHL(1, at))),
    "bext": (0x24, 5, lambda a, at: G.AND(G.LSHR(a, at), 1)),
}


def zbs(target: Target) -> None:
    p, word = target.patterns, target.word
    index = shamt6 if word is I64 else shamt5
    ops: dict[str, Op] = {}
    for name, (funct7, funct3, compute) in _SINGLE_BITS.items():
        ops[name] = r_type(name, funct7, funct3, reads=6, means=compute(rs1, wrapped(rs2)))
        ops[name + "i"] = i_type(name + "i", funct3, 0x13, index, funct7, means=compute(rs1, index))
    target.add_instructions(*ops.values(), known_to_assembler=True)

    def select(source: Tree, result: Tree) -> None:
        """Bit 31 of an i32 on RV64 would change without its copies above."""
        p.select(source, result, lambda match: match.instr.result.type is word or match.instr.result.demanded <= 32)

    def single(flip: int) -> tuple[Hole, Computed]:
        """A constant that differs from `flip` in one bit and fits no immediate, and the index of that bit."""

        def bit(value: Value) -> int:
            return (value.number ^ flip) & ((1 << word.bits) - 1)

        hole = constant.where(lambda value: not simm12.fits(value.number) and is_power_of_two(bit(value)))
        return hole, Computed(lambda match: bit(match[constant]).bit_length() - 1)

    mask = G.SHL(1, y).even_if_shared()
    select(G.SHL(1, y), ops["bset"](ZERO, y))
    select(G.SHL(1, G.AND(y, word.bits - 1).even_if_shared()).of(word), ops["bset"](ZERO, y))
    select(G.OR(x, mask), ops["bset"](x, y))
    select(G.XOR(x, mask), ops["binv"](x, y))
    select(G.AND(x, G.XOR(mask, -1)), ops["bclr"](x, y))
    for generic, name, flip in [(G.OR, "bseti", 0), (G.XOR, "binvi", 0), (G.AND, "bclri", -1)]:
        hole, position = single(flip)
        p.select(generic(x, hole), ops[name](x, position))
    for shift in (G.LSHR, G.ASHR):
        p.select(G.AND(shift(x, variable(y)), 1), ops["bext"](x, y))
        p.select(G.AND(shift(x, shamt5), 1), ops["bexti"](x, shamt5))
        p.select(G.AND(shift(x, index), 1).of(word), ops["bexti"](x, index))
    beyond_lui = constant.of(word).where(lambda value: value.signed_bits > 32 and is_power_of_two(value.unsigned))
    p.select(beyond_lui, ops["bseti"](ZERO, single(0)[1]))


def zicond(target: Target) -> None:
    p = target.patterns
    if_nonzero = r_type("czero.eqz", 7, 5, means=G.SELECT(rs2, rs1, 0))
    if_zero = r_type("czero.nez", 7, 7, means=G.SELECT(rs2, 0, rs1))
    target.add_instructions(if_nonzero, if_zero)
    target.rules.of(G.SELECT).legal_for(I32, target.word)
    for test, first, second in [
        (z, if_nonzero, if_zero),
        (G.NE(z, 0).even_if_shared(), if_nonzero, if_zero),
        (G.EQ(z, 0).even_if_shared(), if_zero, if_nonzero),
    ]:
        p.select(G.SELECT(test, x, y), R.OR(first(x, z), second(y, z)))
        p.select(G.SELECT(test, x, 0), first(x, z))
        p.select(G.SELECT(test, 0, y), second(y, z))


def zabha(target: Target) -> None:
    ops = {
        (name, size, ordering): R.atomic(name, size, ordering)
        for name in dict.fromkeys(AMO_NAMES.values())
        for size in (1, 2)
        for ordering in range(4)
    }
    target.add_instructions(*ops.values())

    def modify(b: Legalizer, instr: Instr) -> Value | list[Value]:
        (address, operand), access = instr.args, instr.memory
        if instr.detail not in AMO_NAMES or runtime.is_needed(b, access):
            return b.default(instr)
        op = ops[AMO_NAMES[str(instr.detail)], access.size, ORDERING_BITS[access.ordering]]
        operand = b.negate(b.widened(operand)) if instr.detail == "sub" else b.widened(operand)
        return b.narrowed(b.machine(op, operand, address, access=access, type=b.word), instr.result.type)

    target.rules.of(G.ATOMIC_RMW).custom_for([I8, I16], modify)


@cache
def _compare_and_swap(size: int, ordering: int) -> Op:
    swap = R.atomic("amoswap", size, ordering)
    expected = rd.but("expected", tied=0)
    bits = swap.bits | 5 << 27
    return Op(swap.syntax.replace("swap", "cas"), [rd], [expected, *swap.args], bits, LOADS | STORES | EFFECTS)


def zacas(target: Target) -> None:
    types = [I32, *([I64] if target.word is I64 else []), *([I8, I16] if "zabha" in target.features else [])]
    target.add_instructions(*(_compare_and_swap(type.bits // 8, ordering) for type in types for ordering in range(4)))

    def exchange(b: Legalizer, instr: Instr) -> Value | list[Value]:
        (address, expected, new), access = instr.args, instr.memory
        if runtime.is_needed(b, access):
            return b.default(instr)
        if access.ordering == SEQ_CST:  # one that fails stores nothing, so its release bit would order nothing
            b.machine(R.FENCE_FULL)
        op = _compare_and_swap(access.size, ORDERING_BITS[access.ordering])
        old = b.machine(op, b.widened(expected), b.widened(new), address, access=access, type=b.word)
        return b.narrowed(old, instr.result.type)

    target.rules.of(G.CMPXCHG).custom_for(types, exchange)


def extend(target: Target) -> None:
    for extension in (zba, zbb, zbs, zicond, zabha, zacas):
        if extension.__name__ in target.features:
            extension(target)
