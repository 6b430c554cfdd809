"""T-Head's XTheadBa, XTheadBb, XTheadCondMov, XTheadMac and XTheadMemIdx, for RV64 and RV32.

Written from the specification at https://github.com/XUANTIE-RV/thead-extension-spec.
"""

from functools import reduce

from backsaw.ir.types import I32, I64
from backsaw.mir import generic as G
from backsaw.mir.means import TOP_BIT, low
from backsaw.mir.ops import LOADS, STORES, Field, Op
from backsaw.select.patterns import Computed, variable, w, x, y, z
from backsaw.targets.riscv import instructions as R
from backsaw.targets.riscv.instructions import rd, rs1, rs2

ISAS = ["riscv"]

imm2 = Field("imm2", [(0, 2, 25)], low=0, high=3)
old = rd.but("old", tied=0)  # what rd held before


def extend(target):
    for extension in (shift_and_add, rotates, bit_fields, counts_and_bytes, conditional_moves, indexed_memory):
        extension(target)
    if "zmmul" in target.features:
        multiply_and_accumulate(target)


def add(target, syntax, funct3, upper, sources, means, results=(rd,), flags=0):
    """All are in the major opcode custom-0. `upper` is the seven bits at the top."""
    op = Op(f"th.{syntax}", results, sources, upper << 25 | funct3 << 12 | 0x0B, flags, means=means)
    target.add_instructions(op)
    return op


def computed(compute, *fields):
    """An immediate, from the numbers that `fields` matched."""
    return Computed(lambda match: compute(*(match[field].number for field in fields)))


def bit_number(name, position, type):
    return Field(name, [(0, 6 if type is I64 else 5, position)], low=0, high=type.bits - 1)


# XTheadBa


def shift_and_add(target):
    select, word = target.patterns.select, target.word
    addsl = add(target, "addsl {rd}, {rs1}, {rs2}, {imm2}", 1, 0x00, [rs1, rs2, imm2], G.ADD(rs1, G.SHL(rs2, imm2)))
    select(G.ADD(variable(x), G.SHL(y, imm2).even_if_shared()).of(word), addsl(x, y, imm2))
    select(G.ADD(variable(x), G.SHL(y, imm2).even_if_shared()).low_bits(32), addsl(x, y, imm2))
    for shift in (1, 2, 3):
        select(G.MUL(x, (1 << shift) + 1).of(word), addsl(x, x, shift))


# XTheadBb


def rotates(target):
    rotate(target, "srri", 0x08, target.word, R.SLL, R.SRL)
    if target.word is I64:
        rotate(target, "srriw", 0x0A, I32, R.SLLW, R.SRLW)


def rotate(target, name, upper, type, left, right):
    """It goes only right, and only by a constant. By a register, a rotate is two shifts."""
    select, amount = target.patterns.select, bit_number("amount", 20, type)
    op = add(target, name + " {rd}, {rs1}, {amount}", 1, upper, [rs1, amount], G.SEXT(G.ROTR(rs1, amount).of(type)))
    target.rules.of(G.ROTL, G.ROTR).legal_for(type)
    select(G.ROTR(x, amount).of(type), op(x, amount))
    select(G.ROTL(x, amount).of(type), op(x, computed(lambda bits: -bits % type.bits, amount)))
    select(G.ROTR(x, y).of(type), R.OR(right(x, y), left(x, R.SUB(0, y))))
    select(G.ROTL(x, y).of(type), R.OR(left(x, y), right(x, R.SUB(0, y))))


def is_run_of_ones(number):
    return number & (number + 1) == 0


def bit_fields(target):
    select, word = target.patterns.select, target.word
    msb, lsb = bit_number("msb", 26, word), bit_number("lsb", 20, word)
    above = G.SUB(TOP_BIT, msb)
    at_top, below = G.SHL(rs1, above), G.ADD(above, lsb)
    ext = add(target, "ext {rd}, {rs1}, {msb}, {lsb}", 2, 0x00, [rs1, msb, lsb], G.ASHR(at_top, below))
    extu = add(target, "extu {rd}, {rs1}, {msb}, {lsb}", 3, 0x00, [rs1, msb, lsb], G.LSHR(at_top, below))

    width, left, right = (Field(name, low=1, high=word.bits - 1) for name in ("width", "left", "right"))
    mask = Field("mask", low=1, accepts=is_run_of_ones)
    long_mask = Field("mask", low=2048, accepts=is_run_of_ones)  # too long for andi

    select(G.SEXT_INREG(x, width), ext(x, computed(lambda bits: bits - 1, width), 0))
    select(G.AND(x, long_mask), extu(x, computed(lambda ones: ones.bit_length() - 1, long_mask), 0))
    if word is I64:
        select(G.ZEXT(x), extu(x, 31, 0))

    def type_bits(match):
        return match[x].type.bits

    top = Computed(lambda match: type_bits(match) - 1 - match[left].number)
    bottom = computed(lambda up, down: down - up, left, right)
    for shift, op in [(G.ASHR, ext), (G.LSHR, extu)]:
        select(
            shift(G.SHL(x, left), right),
            op(x, top, bottom),
            lambda match: match[left].number <= match[right].number < type_bits(match),
        )
        select(
            G.AND(shift(x, right), mask),
            extu(x, computed(lambda at, ones: at + ones.bit_length() - 1, right, mask), right),
            lambda match: match[right].number + match[mask].number.bit_length() <= type_bits(match),
        )


def counts_and_bytes(target):
    select, word = target.patterns.select, target.word

    def unary(name, upper, means):
        return add(target, name + " {rd}, {rs1}", 1, upper, [rs1], means)

    zero_bytes = [G.SELECT(G.AND(rs1, 0xFF << at), 0, 0xFF << at) for at in range(0, word.bits, 8)]
    target.intrinsics["riscv.th.tstnbz"] = unary("tstnbz", 0x40, reduce(G.OR, zero_bytes))
    rev = unary("rev", 0x41, G.BSWAP(rs1))
    ff0 = unary("ff0", 0x42, G.CTLZ(G.XOR(rs1, -1)))
    ff1 = unary("ff1", 0x43, G.CTLZ(rs1))
    target.rules.of(G.BSWAP).legal_for(I32, word)
    target.rules.of(G.CTLZ).legal_for(word)
    select(G.BSWAP(x).of(word), rev(x))
    select(G.CTLZ(x).of(word), ff1(x))
    select(G.CTLZ(G.XOR(x, -1)).of(word), ff0(x))
    if word is I64:
        select(G.BSWAP(x).of(I32), unary("revw", 0x48, G.SEXT(G.BSWAP(rs1).of(I32)))(x))


# XTheadCondMov


def conditional_moves(target):
    select = target.patterns.select
    mveqz = add(target, "mveqz {rd}, {rs1}, {rs2}", 1, 0x20, [old, rs1, rs2], G.SELECT(rs2, old, rs1))
    mvnez = add(target, "mvnez {rd}, {rs1}, {rs2}", 1, 0x21, [old, rs1, rs2], G.SELECT(rs2, rs1, old))
    target.rules.of(G.SELECT).legal_for(I32, target.word)
    select(G.SELECT(z, x, y), mvnez(y, x, z))
    for test, op in [(G.EQ, mveqz), (G.NE, mvnez)]:
        select(G.SELECT(test(z, 0).even_if_shared(), x, y), op(y, x, z))
        select(G.SELECT(test(z, w), x, y), op(y, x, G.XOR(z, w)))
    for test, opposite in [(G.SGE, G.SLT), (G.UGE, G.ULT)]:
        select(G.SELECT(test(z, w), x, y), mveqz(y, x, opposite(z, w)))


# XTheadMac


def multiply_and_accumulate(target):
    def whole(value):
        return value

    def half(value):
        return G.SEXT_INREG(value, 16)

    kinds = [("", 0x10, target.word, whole), ("h", 0x14, I32, half)]
    if target.word is I64:
        kinds.append(("w", 0x12, I32, whole))
    for suffix, upper, type, factor in kinds:
        for name, code, combine in [("mula", 0, G.ADD), ("muls", 1, G.SUB)]:
            means = G.SEXT(combine(old, G.MUL(factor(rs1), factor(rs2))).of(type))
            op = add(target, name + suffix + " {rd}, {rs1}, {rs2}", 1, upper + code, [old, rs1, rs2], means)
            target.patterns.select(combine(variable(x), G.MUL(factor(y), factor(z))).of(type), op(x, y, z))


# XTheadMemIdx

# Each plain access: the letters of its width, its code, its size, and the generic operations that it stands for.
ACCESSES = {
    R.LB: ("b", 0, 1, [G.SEXTLOAD]),
    R.LH: ("h", 1, 2, [G.SEXTLOAD]),
    R.LW: ("w", 2, 4, [G.SEXTLOAD, G.LOAD]),
    R.LD: ("d", 3, 8, [G.LOAD]),
    R.LBU: ("bu", 4, 1, [G.ZEXTLOAD]),
    R.LHU: ("hu", 5, 2, [G.ZEXTLOAD]),
    R.LWU: ("wu", 6, 4, [G.ZEXTLOAD]),
    R.SB: ("b", 0, 1, [G.STORE]),
    R.SH: ("h", 1, 2, [G.STORE]),
    R.SW: ("w", 2, 4, [G.STORE]),
    R.SD: ("d", 3, 8, [G.STORE]),
}

# A step is five signed bits, shifted left by up to three.
STEPS = {imm5 << shift: (imm5, shift) for shift in (3, 2, 1, 0) for imm5 in range(-16, 16)}
step = Field(
    "step",
    [(0, 7, 20)],
    low=min(STEPS),
    high=max(STEPS),
    accepts=lambda number: number in STEPS,
    encode=lambda number: STEPS[number][1] << 5 | STEPS[number][0] & 31,
    show=lambda value: "{}, {}".format(*STEPS[value.number]),
)


def indexed_memory(target):
    for plain, row in ACCESSES.items():
        if target.word is I64 or plain not in (R.LD, R.LWU, R.SD):
            more_modes(target, plain, *row)


def more_modes(target, plain, width, code, size, generics):
    is_store = G.STORE in generics

    def declare(name, mode, operands, sources, address, *new_base):
        """One that steps gives the new base as its last result. A store reads the register in the field rd."""
        syntax, upper, updated = name + " {rd}, " + operands, code << 4 | mode << 2, [rs1] if new_base else []
        if is_store:
            means = [*new_base, G.STORE(rd, address).sized(size)]
            return add(target, "s" + syntax, 5, upper, [rd.but(reads=8 * size), *sources], means, updated, STORES)
        means = [generics[0](address).sized(size), *new_base]
        return add(target, "l" + syntax, 4, upper, sources, means, [rd, *updated], LOADS)

    base, stepped = rs1.but(tied=0 if is_store else 1), G.ADD(rs1, step)
    target.patterns.add_modes(
        plain,
        scaled=declare(f"r{width}", 0, "{rs1}, {rs2}, {imm2}", [rs1, rs2, imm2], G.ADD(rs1, G.SHL(rs2, imm2))),
        before=declare(f"{width}ib", 1, "({rs1}), {step}", [base, step], stepped, stepped),
        after=declare(f"{width}ia", 3, "({rs1}), {step}", [base, step], rs1, stepped),
    )
    if target.word is I32:
        return

    # No addressing mode has an index of 32 unsigned bits, so this form gets patterns of its own.
    address = G.ADD(rs1, G.SHL(G.ZEXT(low(rs2)), imm2))
    op = declare(f"ur{width}", 2, "{rs1}, {rs2}, {imm2}", [rs1, rs2.but(reads=32), imm2], address)
    stored = [z] if is_store else []
    for index in (G.ZEXT(y).even_if_shared(), G.AND(y, 0xFFFFFFFF).even_if_shared()):
        for offset, shift in [(index, 0), (G.SHL(index, imm2).even_if_shared(), imm2)]:
            for generic in generics:
                target.patterns.select(generic(*stored, G.ADD(x, offset)).sized(size), op(*stored, x, y, shift))
