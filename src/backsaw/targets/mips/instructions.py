"""The integer instructions of MIPS32 and MIPS64, releases 1 to 6.

On MIPS64, most 32-bit instructions are unpredictable unless their sources are sign-extended, so they read all bits.
Those that add have 64-bit twins for when only low bits matter; the others say that their sources stay `whole`.
"""

from backsaw.ir.types import I32
from backsaw.mir.code import Instr, RegisterSet
from backsaw.mir.encoding import branch_target
from backsaw.mir.ops import (
    ALL_BITS,
    BRANCHES,
    CALLS,
    CHEAP,
    EFFECTS,
    LOADS,
    RETURNS,
    STOPS,
    STORES,
    Field,
    Op,
    opposites,
)
from backsaw.mir.relocations import ANCHORED, INTERNAL, RELATIVE, Relocation
from backsaw.stdlib import Callable, partial
from backsaw.targets.mips.registers import GP, HILO, T9, V1

# A register field's type only chooses the bank, so I32 serves both word sizes.
rs = Field("rs", [(0, 5, 21)], type=I32)
rt = Field("rt", [(0, 5, 16)], type=I32)
rd = Field("rd", [(0, 5, 11)], type=I32)
_whole = [rs.but(whole=True), rt.but(whole=True)]

_high = partial(Relocation, shift=16, carry=0x8000)
HI16, LO16 = _high("HI16", 5, "%hi({})", origin=0), Relocation("LO16", 6, "%lo({})", origin=0)
GP_HIGH, GP_LOW = "%hi(%neg(%gp_rel({})))", "%lo(%neg(%gp_rel({})))"
_NEGATED_GP_OFFSET = 24 << 8 | 7  # n64 composes up to three relocations
_HIGH_PARTS = [HI16, _high("TLS_TPREL_HI16", 49, "%tprel_hi({})"), _high("HI16", INTERNAL, "%hi({})", ANCHORED)]
_HIGH_PARTS += [Relocation("HIGHEST", 29, "%highest({})", shift=48, carry=0x8000_8000_8000, origin=0)]
_HIGH_PARTS += [_high("GPREL16 SUB HI16", HI16.number << 16 | _NEGATED_GP_OFFSET, GP_HIGH)]
_LOW_PARTS = [LO16, Relocation("TLS_TPREL_LO16", 50, "%tprel_lo({})")]
_LOW_PARTS += [Relocation("GOT_OFST", 21, "%got_ofst({})", origin=0)]
_SUMMANDS = [HI16, Relocation("TLS_GD", 42, "%tlsgd({})"), Relocation("LO16", INTERNAL, "%lo({})", ANCHORED)]
_SUMMANDS += [Relocation("HIGHER", 28, "%higher({})", shift=32, carry=0x8000_8000, origin=0)]
_SUMMANDS += [Relocation("GPREL16 SUB LO16", LO16.number << 16 | _NEGATED_GP_OFFSET, GP_LOW)]
_GOT_ENTRIES = [Relocation("GOT16", 9, "%got({})", stored_like=HI16), Relocation("CALL16", 11, "%call16({})")]
_GOT_ENTRIES += [Relocation("GOT_DISP", 19, "%got_disp({})", origin=GP, entry=1)]
_GOT_ENTRIES += [Relocation("GOT_PAGE", 20, "%got_page({})", origin=GP, entry=1 << 16)]
_GOT_ENTRIES += [Relocation("TLS_GOTTPREL", 46, "%gottprel({})")]
_ABSOLUTE_CALL, _RELATIVE_CALL = Relocation("26", 4), Relocation("PC26_S2", 61, "", RELATIVE, bias=4)

simm16 = Field("imm", [(0, 16, 0)], low=-32768, high=32767, relocations=_LOW_PARTS + _SUMMANDS)
offset = Field("imm", [(0, 16, 0)], low=-32768, high=32767, relocations=_LOW_PARTS + _GOT_ENTRIES)
uimm16 = Field("imm", [(0, 16, 0)], low=0, high=0xFFFF)
upper = Field("imm", [(0, 16, 0)], low=0, high=0xFFFF, relocations=_HIGH_PARTS)
shamt5 = Field("sa", [(0, 5, 6)], low=0, high=31)
shamt6 = Field("sa", [(0, 5, 6), (5, 1, 2)], low=0, high=63)  # from 32 up, it is another function code
scale = Field("sa", [(0, 2, 6)], low=1, high=4, encode=lambda amount: amount - 1)
near, _farther, _farthest = (branch_target([(2, bits, 0)]) for bits in (16, 21, 26))

# Each instruction, and what it needs: "64", "r2" (or later), "r6", "pre6", "fpu" and "absolute" (no GOT).
DECLARED: dict[Op, frozenset[str]] = {}
DELAYED: list[Op] = []
CHANGES_HILO = RegisterSet([HILO])


def declare(op: Op, needs: str = "") -> Op:
    DECLARED[op] = frozenset(needs.split())
    return op


def delayed(op: Op) -> Op:
    DELAYED.append(op)
    return op


def r_type(name: str, bits: int, *, reads: int = ALL_BITS, commutative: bool = False) -> Op:
    sources = [rs, rt] if reads == ALL_BITS else [rs.but(reads=reads), rt.but(reads=reads)]
    return Op(f"{name} {{rd}}, {{rs}}, {{rt}}", [rd], sources, bits, commutative=commutative)


def i_type(name: str, opcode: int, imm: Field = simm16) -> Op:
    return Op(f"{name} {{rt}}, {{rs}}, {{imm}}", [rt], [rs, imm], opcode << 26)


def _r(name: str, bits: int, needs: str = "") -> Op:
    return declare(r_type(name, bits), needs)


def _shift(name: str, bits: int, amount: Field, needs: str = "", reads: int = ALL_BITS) -> Op:
    syntax = f"{name} {{rd}}, {{rt}}, {{{amount.name}}}"
    return declare(Op(syntax, [rd], [rt.but(reads=reads), amount], bits), needs)


def _unary(name: str, bits: int, needs: str, result: Field = rd, source: Field = rt) -> Op:
    return declare(Op(f"{name} {{rd}}, {{{source.name}}}", [result], [source], bits), needs)


def load(name: str, opcode: int, needs: str = "", result: Field = rt) -> Op:
    return declare(Op(f"{name} {{{result.name}}}, {{imm}}({{rs}})", [result], [rs, offset], opcode << 26, LOADS), needs)


def store(name: str, opcode: int, needs: str = "", value: Field = rt) -> Op:
    return declare(
        Op(f"{name} {{{value.name}}}, {{imm}}({{rs}})", [], [value, rs, offset], opcode << 26, STORES), needs
    )


class Integers:
    """The instructions of one width. The codes of the 64-bit ones mostly lie a fixed distance from the others."""

    def __init__(self, bits: int) -> None:
        wide = bits == 64
        d, letter, needs = ("d", "d", "64") if wide else ("", "w", "")

        def pick(narrow_code: int, wide_code: int) -> int:
            return wide_code if wide else narrow_code

        def to_hilo(name: str, code: int) -> Op:
            syntax = f"{d}{name} {'$zero, ' if 'div' in name else ''}{{rs}}, {{rt}}"
            return declare(Op(syntax, [], [rs, rt], code + 4 * wide, clobbers=CHANGES_HILO), f"{needs} pre6")

        def to_register(name: str, code: int, high: int) -> Op:
            syntax, sources = f"{d}{name} {{rd}}, {{rs}}, {{rt}}", [rs, rt] if wide else _whole
            return declare(Op(syntax, [rd], sources, (2 + high) << 6 | code + 4 * wide), f"{needs} r6")

        def linked(name: str, code: int, needed: str) -> Op:
            results, sources = ([rt], [rs]) if name == "ll" else ([rt], [rt.but("value", tied=0), rs])
            flags = EFFECTS | (LOADS if name == "ll" else STORES)
            return declare(Op(f"{name}{d} {{rt}}, 0({{rs}})", results, sources, code, flags), f"{needs} {needed}")

        self.bits = bits
        self.add, self.sub = _r(f"{d}addu", pick(0x21, 0x2D), needs), _r(f"{d}subu", pick(0x23, 0x2F), needs)
        self.addi = declare(i_type(f"{d}addiu", pick(0x09, 0x19)), needs)
        self.amount = amount = shamt6 if wide else shamt5
        shifted = ALL_BITS if wide else 32
        self.sll = _shift(f"{d}sll", pick(0, 0x38), amount, needs, shifted)
        self.srl = _shift(f"{d}srl", pick(2, 0x3A), amount, needs)
        self.sra = _shift(f"{d}sra", pick(3, 0x3B), amount, needs)
        self.rotr = _shift(f"{d}rotr", 1 << 21 | self.srl.bits, amount, f"{needs} r2")
        by = rs.but(reads=6 if wide else 5)
        self.sllv = _shift(f"{d}sllv", pick(4, 0x14), by, needs, shifted)
        self.srlv = _shift(f"{d}srlv", pick(6, 0x16), by, needs)
        self.srav = _shift(f"{d}srav", pick(7, 0x17), by, needs)
        self.rotrv = _shift(f"{d}rotrv", 1 << 6 | self.srlv.bits, by, f"{needs} r2")
        twice = Field("rd", [(0, 5, 11), (0, 5, 16)], type=I32)
        self.clz = _unary(f"{d}clz", 0x70000000 | pick(0x20, 0x24), f"{needs} pre6", twice, rs)
        self.clz6 = _unary(f"{d}clz", pick(0x50, 0x52), f"{needs} r6", rd, rs)
        self.lsa = declare(
            Op(f"{d}lsa {{rd}}, {{rs}}, {{rt}}, {{sa}}", [rd], [*_whole, scale], pick(5, 0x15)), f"{needs} r6"
        )
        self.extract, self.insert = _bit_field(f"{d}ext", bits, False), _bit_field(f"{d}ins", bits, True)

        self.mult, self.multu = to_hilo("mult", 0x18), to_hilo("multu", 0x19)
        self.div, self.divu = to_hilo("div", 0x1A), to_hilo("divu", 0x1B)
        self.mul6 = to_register("mul", 0x18, 0)
        self.muh = to_register("muh", 0x18, 1)
        self.muhu = to_register("muhu", 0x19, 1)
        self.div6, self.mod = to_register("div", 0x1A, 0), to_register("mod", 0x1A, 1)
        self.divu6, self.modu = to_register("divu", 0x1B, 0), to_register("modu", 0x1B, 1)

        self.load = load(f"l{letter}", pick(0x23, 0x37), needs)
        stored = rt.but(reads=bits)
        self.store = store(f"s{letter}", pick(0x2B, 0x3F), needs, stored)
        self.load_left = load(f"l{letter}l", pick(0x22, 0x1A), f"{needs} pre6")
        merging = [rs, offset, rt.but("old", tied=0)]
        right = Op(f"l{letter}r {{rt}}, {{imm}}({{rs}})", [rt], merging, pick(0x26, 0x1B) << 26, LOADS)
        self.load_right = declare(right, f"{needs} pre6")
        self.store_left = store(f"s{letter}l", pick(0x2A, 0x2C), f"{needs} pre6", stored)
        self.store_right = store(f"s{letter}r", pick(0x2E, 0x2D), f"{needs} pre6", stored)
        self.ll, self.sc = linked("ll", pick(0x30, 0x34) << 26, "pre6"), linked("sc", pick(0x38, 0x3C) << 26, "pre6")
        self.ll6, self.sc6 = linked("ll", 0x7C000036 + wide, "r6"), linked("sc", 0x7C000026 + wide, "r6")

        # Other uses of the instructions above.
        self.stack_address = Op(self.addi.syntax, [rt], self.addi.args, self.addi.bits, CHEAP)
        self.got_entry = Op(self.load.syntax, [rt], self.load.args, self.load.bits, CHEAP)


def _bit_field(name: str, bits: int, inserts: bool) -> Op:
    """A 64-bit one has further function codes for a field that starts or ends in the upper half."""

    def encode(instr: Instr) -> int:
        start, size = instr.args[1].number, instr.args[2].number
        last = start + size - 1 if inserts else size - 1
        code = 0 if bits == 32 else 2 if start >= 32 else 1 if last >= 32 else 3
        return 0x7C000000 | (last & 31) << 11 | (start & 31) << 6 | 4 * inserts + code

    sources = [rs.but(whole=bits == 32), Field("start", low=0, high=bits - 1), Field("size", low=1, high=bits)]
    sources += [rt.but("old", tied=0, whole=bits == 32)] if inserts else []
    op = Op(f"{name} {{rt}}, {{rs}}, {{start}}, {{size}}", [rt], sources, encode=encode)
    return declare(op, "r2 64" if bits == 64 else "r2")


WORDS, DOUBLEWORDS = Integers(32), Integers(64)
INTEGERS = {32: WORDS, 64: DOUBLEWORDS}

AND, OR, XOR, NOR = _r("and", 0x24), _r("or", 0x25), _r("xor", 0x26), _r("nor", 0x27)
SLT, SLTU = _r("slt", 0x2A), _r("sltu", 0x2B)
SLTI, SLTIU = declare(i_type("slti", 0x0A)), declare(i_type("sltiu", 0x0B))
ANDI, ORI, XORI = (declare(i_type(name, 0x0C + index, uimm16)) for index, name in enumerate(["andi", "ori", "xori"]))
LUI = declare(Op("lui {rt}, {imm}", [rt], [upper], 0x0F << 26, CHEAP))
SEB, SEH, WSBH = _unary("seb", 0x7C000420, "r2"), _unary("seh", 0x7C000620, "r2"), _unary("wsbh", 0x7C0000A0, "r2")
DSBH, DSHD = _unary("dsbh", 0x7C0000A4, "r2 64"), _unary("dshd", 0x7C000164, "r2 64")
MUL = declare(Op("mul {rd}, {rs}, {rt}", [rd], _whole, 0x70000002, clobbers=CHANGES_HILO), "pre6")
MFHI, MFLO = declare(Op("mfhi {rd}", [rd], [], 0x10), "pre6"), declare(Op("mflo {rd}", [rd], [], 0x12), "pre6")
MOVZ, MOVN = (
    declare(Op(f"{name} {{rd}}, {{rs}}, {{rt}}", [rd], [rs, rt, rd.but("old", registers=~1, tied=0)], code), "pre6")
    for name, code in [("movz", 0x0A), ("movn", 0x0B)]
)
SELEQZ, SELNEZ = _r("seleqz", 0x35, "r6"), _r("selnez", 0x37, "r6")

LB = load("lb", 0x20)
LH = load("lh", 0x21)
LBU = load("lbu", 0x24)
LHU = load("lhu", 0x25)
LWU = load("lwu", 0x27, "64")
SB, SH = store("sb", 0x28, value=rt.but(reads=8)), store("sh", 0x29, value=rt.but(reads=16))

SYNC = declare(Op("sync", [], [], 0x0F, EFFECTS))
BREAK = declare(Op("break", [], [], 0x0D, EFFECTS))
NOP = declare(Op("nop"))
# Linux emulates it on older cores, and quickly only with this register.
RDHWR = declare(Op("rdhwr {rt}, $29", [rt.but(registers=1 << V1.number)], [], 0x7C00E83B), "r2")
EMULATED_RDHWR = Op(f".set push\n.set mips64r2\n{RDHWR.syntax}\n.set pop", RDHWR.defs, [], RDHWR.bits)

# Other spellings of the instructions above.
LI = Op("addiu {rt}, $zero, {imm}", [rt], [simm16], WORDS.addi.bits, CHEAP)
LI_UNSIGNED = Op("ori {rt}, $zero, {imm}", [rt], [uimm16], ORI.bits, CHEAP)
MOVE = Op("move {rd}, {rs}", [rd], [rs], OR.bits)
ZERO_EXTEND = declare(Op("dext {rt}, {rs}, 0, 32", [rt], [rs.but(reads=32)], 0x7C00F803), "r2 64")


def branch(name: str, bits: int, sources: list[Field], needs: str, encode: Callable[[Instr], int] | None = None) -> Op:
    syntax = f"{name} " + ", ".join(f"{{{field.name}}}" for field in sources)
    return declare(Op(syntax, [], sources, bits, BRANCHES, encode=encode), needs)


def _delayed_branches(names: str, first: int, second: int, sources: list[Field]) -> tuple[Op, Op]:
    one, other = (
        branch(name, bits, [*sources, near], "") for name, bits in zip(names.split(), [first, second], strict=True)
    )
    opposites(one, other)
    return delayed(one), delayed(other)


BEQ, BNE = _delayed_branches("beq bne", 4 << 26, 5 << 26, [rs, rt])
BLEZ, BGTZ = _delayed_branches("blez bgtz", 6 << 26, 7 << 26, [rs])
BLTZ, BGEZ = _delayed_branches("bltz bgez", 1 << 26, 1 << 26 | 1 << 16, [rs])


def _equality(name: str, opcode: int) -> Op:
    """The lower register comes first; the other order encodes a test for overflow."""

    def encode(instr: Instr) -> int:
        low, high = sorted(register.number for register in instr.args[:2])
        return opcode << 26 | low << 21 | high << 16

    return branch(
        name, 0, [Field("rs", type=I32, registers=~1), Field("rt", type=I32, registers=~1), near], "r6", encode
    )


# Compact branches share their opcodes, and tell each other apart by which registers are zero or the same.
_pair = [rs.but(registers=~1), rt.but(registers=~1), near]
_doubled = Field("rt", [(0, 5, 16), (0, 5, 21)], type=I32, registers=~1)
BEQC, BNEC = _equality("beqc", 0x08), _equality("bnec", 0x18)
BLTC, BGEC = branch("bltc", 0x17 << 26, _pair, "r6"), branch("bgec", 0x16 << 26, _pair, "r6")
BLTUC, BGEUC = branch("bltuc", 0x07 << 26, _pair, "r6"), branch("bgeuc", 0x06 << 26, _pair, "r6")
BLEZC, BGTZC = branch("blezc", 0x16 << 26, _pair[1:], "r6"), branch("bgtzc", 0x17 << 26, _pair[1:], "r6")
BGEZC, BLTZC = branch("bgezc", 0x16 << 26, [_doubled, near], "r6"), branch("bltzc", 0x17 << 26, [_doubled, near], "r6")
BEQZC = branch("beqzc", 0x36 << 26, [_pair[0], _farther], "r6")
BNEZC = branch("bnezc", 0x3E << 26, [_pair[0], _farther], "r6")
opposites(BLTC, BGEC)
opposites(BLTUC, BGEUC)


class Jumps:
    """The unconditional transfers of control: those with a delay slot, or release 6's compact ones."""

    def __init__(self, compact: bool) -> None:
        def transfer(syntax: str, sources: list[Field], bits: int, flags: int, needs: str = "") -> Op:
            op = declare(Op(syntax, [], sources, bits, flags), f"{needs} {'r6' if compact else 'pre6'}")
            return op if compact else delayed(op)

        leaves = CALLS | RETURNS | STOPS
        callee = Field("callee", [(2, 26, 0)], relocations=[_RELATIVE_CALL if compact else _ABSOLUTE_CALL])
        if compact:
            self.jump = transfer("bc {label}", [_farthest], 0x32 << 26, BRANCHES | STOPS)
            self.call = transfer("balc {callee}", [callee], 0x3A << 26, CALLS)
            self.tail = transfer("bc {callee}", [callee], 0x32 << 26, leaves)
            self.jump_to = transfer("jic {rt}, 0", [rt], 0x36 << 26, BRANCHES | STOPS)
            self.call_to = transfer("jialc {rt}, 0", [rt.but(registers=1 << T9.number)], 0x3E << 26, CALLS)
            self.back = transfer("jic $ra, 0", [], 0x36 << 26 | 31 << 16, RETURNS | STOPS)
        else:
            self.jump = transfer("b {label}", [near], BEQ.bits, BRANCHES | STOPS)
            self.call = transfer("jal {callee}", [callee], 3 << 26, CALLS, "absolute")
            self.tail = transfer("j {callee}", [callee], 2 << 26, leaves, "absolute")
            self.jump_to = transfer("jr {rs}", [rs], 0x08, BRANCHES | STOPS)
            self.call_to = transfer("jalr {rs}", [rs.but(registers=1 << T9.number)], 31 << 11 | 0x09, CALLS)
            self.back = transfer("jr $ra", [], 31 << 21 | 0x08, RETURNS | STOPS)
        self.tail_to = transfer(self.jump_to.syntax, self.call_to.args, self.jump_to.bits, leaves)


DELAYED_JUMPS, COMPACT_JUMPS = Jumps(False), Jumps(True)
# `call_to` leaves the callee's address in $25, as the ABIs demand. This takes it in any register.
JALR = delayed(declare(Op("jalr {rs}", [], [rs], DELAYED_JUMPS.call_to.bits, CALLS), "pre6"))


def jumps_of(release: int) -> Jumps:
    return COMPACT_JUMPS if release == 6 else DELAYED_JUMPS
