"""RV32G and RV64G, and the formats from which extensions declare more."""

from backsaw.ir.types import F32, F64, I32, Type
from backsaw.mir import generic as G
from backsaw.mir.encoding import branch_target
from backsaw.mir.means import low, wrapped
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
    Tree,
    opposites,
)
from backsaw.mir.relocations import RELATIVE, Relocation
from backsaw.stdlib import Callable, partial
from backsaw.targets.riscv.registers import ARGUMENTS, TEMPORARIES

# A register field's type only chooses the bank, so I32 serves both word sizes.
rd = Field("rd", [(0, 5, 7)], type=I32)
rs1 = Field("rs1", [(0, 5, 15)], type=I32)
rs2 = Field("rs2", [(0, 5, 20)], type=I32)


def _low_parts(form: str, extra: int) -> list[Relocation]:
    return [
        Relocation(f"PCREL_LO12_{form}", 24 + extra, "%pcrel_lo({})"),
        Relocation(f"LO12_{form}", 27 + extra, "%lo({})", origin=0),
        Relocation(f"TPREL_LO12_{form}", 30 + extra, "%tprel_lo({})"),
    ]


_high = partial(Relocation, shift=12, carry=0x800)
_U_RELOCATIONS = [
    _high("GOT_HI20", 20, "%got_pcrel_hi({})", RELATIVE),
    _high("TLS_GOT_HI20", 21, "%tls_ie_pcrel_hi({})", RELATIVE),
    _high("TLS_GD_HI20", 22, "%tls_gd_pcrel_hi({})", RELATIVE),
    _high("PCREL_HI20", 23, "%pcrel_hi({})", RELATIVE),
    _high("HI20", 26, "%hi({})", origin=0),
    _high("TPREL_HI20", 29, "%tprel_hi({})"),
]
simm12 = Field("imm", [(0, 12, 20)], low=-2048, high=2047, relocations=_low_parts("I", 0))
store_offset = Field("imm", [(0, 5, 7), (5, 7, 25)], low=-2048, high=2047, relocations=_low_parts("S", 1))
uimm20 = Field("imm", [(0, 20, 12)], low=0, high=0xFFFFF, relocations=_U_RELOCATIONS)
shamt6 = Field("imm", [(0, 6, 20)], low=0, high=63)
shamt5 = Field("imm", [(0, 5, 20)], low=0, high=31)
near = branch_target([(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)], Relocation("BRANCH", 16, "", RELATIVE))
far = branch_target([(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)], Relocation("JAL", 17, "", RELATIVE))
# An auipc and a jalr share the distance, and the first makes up for the sign of the second's part.
_CALL = Relocation("CALL_PLT", 19, "", RELATIVE)
callee = Field("callee", [(12, 20, 44), (0, 12, 20)], encode=lambda n: n + 2 * (n & 0x800), relocations=[_CALL])

DECLARED: list[Op] = []
Binary = Callable[[object, object], Tree]
_ADDRESS = G.ADD(rs1, simm12)


def _declare(op: Op) -> Op:
    DECLARED.append(op)
    return op


def r_type(
    name: str,
    funct7: int,
    funct3: int,
    opcode: int = 0x33,
    *,
    commutative: bool = False,
    reads: int = ALL_BITS,
    flags: int = 0,
    means: object = None,
) -> Op:
    """`reads` is how many low bits of the second source matter; word instructions read 32 of both."""
    both = 32 if opcode == 0x3B else ALL_BITS
    sources = [rs1.but(reads=both), rs2.but(reads=min(reads, both))]
    bits = funct7 << 25 | funct3 << 12 | opcode
    return Op(f"{name} {{rd}}, {{rs1}}, {{rs2}}", [rd], sources, bits, flags, commutative=commutative, means=means)


def i_type(
    name: str,
    funct3: int,
    opcode: int = 0x13,
    imm: Field = simm12,
    funct7: int = 0,
    *,
    flags: int = 0,
    means: object = None,
) -> Op:
    source = rs1.but(reads=32) if opcode == 0x1B else rs1
    bits = funct7 << 25 | funct3 << 12 | opcode
    return Op(f"{name} {{rd}}, {{rs1}}, {{imm}}", [rd], [source, imm], bits, flags, means=means)


def meaning(compute: Binary, second: Field = rs2, on_words: bool = False) -> Callable[[], Tree]:
    """An instruction on words takes the low halves, and sign-extends its result."""
    return lambda: G.SEXT(compute(low(rs1), low(second)).of(I32)) if on_words else compute(rs1, second)


def _shift(op: Op) -> Binary:
    return lambda a, b: op(a, wrapped(b))


def _division(op: Op) -> Binary:
    """Nothing traps: a quotient by zero is all ones, and one that overflows wraps."""

    def divide(a: object, b: object) -> Tree:
        by_zero, by_minus_one = (-1, G.SUB(0, a)) if op in (G.SDIV, G.UDIV) else (a, 0)
        usual = G.SELECT(G.EQ(b, -1), by_minus_one, op(a, b)) if op in (G.SDIV, G.SREM) else op(a, b)
        return G.SELECT(G.EQ(b, 0), by_zero, usual)

    return divide


def _r(name: str, compute: Binary, funct7: int, funct3: int, reads: int = ALL_BITS) -> Op:
    opcode = 0x3B if name.endswith("w") else 0x33
    return _declare(r_type(name, funct7, funct3, opcode, reads=reads, means=meaning(compute, rs2, opcode == 0x3B)))


def _i(name: str, compute: Binary, funct3: int, imm: Field = simm12, funct7: int = 0) -> Op:
    opcode = 0x1B if name.endswith("w") else 0x13
    return _declare(i_type(name, funct3, opcode, imm, funct7, means=meaning(compute, imm, opcode == 0x1B)))


def _typed(field: Field, type: Type) -> Field:
    return Field(field.name, field.place, type=type)


def _load(name: str, funct3: int, type: Type = I32) -> Op:
    bits = funct3 << 12 | (0x03 if type is I32 else 0x07)
    means = (G.ZEXTLOAD if funct3 & 4 else G.SEXTLOAD)(_ADDRESS).sized(1 << (funct3 & 3)) if type is I32 else None
    return _declare(Op(f"{name} {{rd}}, {{imm}}({{rs1}})", [_typed(rd, type)], [rs1, simm12], bits, LOADS, means=means))


def _store(name: str, funct3: int, type: Type = I32) -> Op:
    value = _typed(rs2, type).but(reads=8 << funct3)
    bits = funct3 << 12 | (0x23 if type is I32 else 0x27)
    means = G.STORE(rs2, _ADDRESS).sized(1 << funct3) if type is I32 else None
    return _declare(Op(f"{name} {{rs2}}, {{imm}}({{rs1}})", [], [value, rs1, store_offset], bits, STORES, means=means))


def _branches(name: str, opposite: str, funct3: int, test: Op) -> tuple[Op, Op]:
    one, other = (
        Op(
            f"{each} {{rs1}}, {{rs2}}, {{label}}",
            [],
            [rs1, rs2, near],
            code << 12 | 0x63,
            BRANCHES,
            means=G.BRANCH(holds(rs1, rs2)),
        )
        for each, code, holds in [(name, funct3, test), (opposite, funct3 + 1, G.inverse(test))]
    )
    opposites(one, other)
    return _declare(one), _declare(other)


ADD, SUB, ADDW, SUBW = (
    _r("add", G.ADD, 0, 0),
    _r("sub", G.SUB, 0x20, 0),
    _r("addw", G.ADD, 0, 0),
    _r("subw", G.SUB, 0x20, 0),
)
SLT, SLTU = _r("slt", G.SLT, 0, 2), _r("sltu", G.ULT, 0, 3)
XOR, OR, AND = _r("xor", G.XOR, 0, 4), _r("or", G.OR, 0, 6), _r("and", G.AND, 0, 7)
_SHIFTS = [("sll", G.SHL, 0, 1), ("srl", G.LSHR, 0, 5), ("sra", G.ASHR, 0x20, 5)]
SLL, SRL, SRA = (_r(name, _shift(op), funct7, funct3, 6) for name, op, funct7, funct3 in _SHIFTS)
SLLW, SRLW, SRAW = (_r(name + "w", _shift(op), funct7, funct3, 5) for name, op, funct7, funct3 in _SHIFTS)
MUL, MULW = _r("mul", G.MUL, 1, 0), _r("mulw", G.MUL, 1, 0)
MULH, MULHU = _r("mulh", G.SMULH, 1, 1), _r("mulhu", G.UMULH, 1, 3)
_DIVISIONS = [("div", G.SDIV, 4), ("divu", G.UDIV, 5), ("rem", G.SREM, 6), ("remu", G.UREM, 7)]
DIV, DIVU, REM, REMU = (_r(name, _division(op), 1, funct3) for name, op, funct3 in _DIVISIONS)
DIVW, DIVUW, REMW, REMUW = (_r(name + "w", _division(op), 1, funct3) for name, op, funct3 in _DIVISIONS)

ADDI, ADDIW, SLTI, SLTIU = _i("addi", G.ADD, 0), _i("addiw", G.ADD, 0), _i("slti", G.SLT, 2), _i("sltiu", G.ULT, 3)
XORI, ORI, ANDI = _i("xori", G.XOR, 4), _i("ori", G.OR, 6), _i("andi", G.AND, 7)
SLLI, SRLI, SRAI = (_i(name + "i", op, funct3, shamt6, funct7) for name, op, funct7, funct3 in _SHIFTS)
SLLIW, SRLIW, SRAIW = (_i(name + "iw", op, funct3, shamt5, funct7) for name, op, funct7, funct3 in _SHIFTS)
LUI = _declare(Op("lui {rd}, {imm}", [rd], [uimm20], 0x37, CHEAP, means=G.SEXT_INREG(G.SHL(uimm20, 12), 32)))
AUIPC = _declare(Op("auipc {rd}, {imm}", [rd], [uimm20], 0x17))

LB, LH, LW, LD, LBU, LHU, LWU = (
    _load(name, funct3) for funct3, name in enumerate(["lb", "lh", "lw", "ld", "lbu", "lhu", "lwu"])
)
SB, SH, SW, SD = (_store(name, funct3) for funct3, name in enumerate(["sb", "sh", "sw", "sd"]))

BEQ, BNE = _branches("beq", "bne", 0, G.EQ)
BLT, BGE = _branches("blt", "bge", 4, G.SLT)
BLTU, BGEU = _branches("bltu", "bgeu", 6, G.ULT)
J = _declare(Op("j {label}", [], [far], 0x6F, BRANCHES | STOPS, means=G.BRANCH(1)))
JALR = _declare(Op("jalr {rs1}", [], [rs1], 0xE7, CALLS))
# A jump through t0 would be predicted as a return.
JR = _declare(Op("jr {rs1}", [], [rs1.but(registers=~(1 << 5))], 0x67, BRANCHES | STOPS))
CALL = _declare(Op("call {callee}", [], [callee], 0x00000097_000080E7, CALLS, size=8))
TAIL = _declare(Op("tail {callee}", [], [callee], 0x00000317_00030067, CALLS | RETURNS | STOPS, size=8))
UNIMP = _declare(Op("unimp", [], [], 0xC0001073, EFFECTS))
EBREAK = _declare(Op("ebreak", [], [], 0x00100073, EFFECTS))

# Other spellings and uses of the instructions above.
LI = Op("li {rd}, {imm}", [rd], [simm12], ADDI.bits, CHEAP, means=simm12)
MV = Op("mv {rd}, {rs1}", [rd], [rs1], ADDI.bits, means=rs1)
STACK_ADDRESS = Op(ADDI.syntax, ADDI.defs, ADDI.args, ADDI.bits, CHEAP, means=ADDI.means)
RET = Op("ret", [], [], 0x8067, RETURNS | STOPS)
_unsaved = sum(1 << register.number for register in ARGUMENTS + TEMPORARIES[1:])
TAIL_JR = Op(JR.syntax, [], [rs1.but(registers=_unsaved)], JR.bits, CALLS | RETURNS | STOPS)
_thread_symbol = Field("symbol", relocations=[Relocation("TPREL_ADD", 32, "%tprel_add({})")])
ADD_TP = Op("add {rd}, {rs1}, tp, {symbol}", [rd], [rs1, _thread_symbol], ADD.bits | 4 << 20)


def _fence(before: str, after: str) -> Op:
    sets = {"r": 2, "w": 1, "rw": 3}
    return _declare(Op(f"fence {before}, {after}", [], [], sets[before] << 24 | sets[after] << 20 | 0x0F, EFFECTS))


FENCE_FULL, FENCE_ACQUIRE, FENCE_RELEASE = _fence("rw", "rw"), _fence("r", "rw"), _fence("rw", "w")
FENCE_TSO = _declare(Op("fence.tso", [], [], 0x8330000F, EFFECTS))

AQ, RL = 2, 1
ATOMIC_CODES = {"amoadd": 0, "amoswap": 1, "lr": 2, "sc": 3, "amoxor": 4, "amoor": 8, "amoand": 12}
ATOMIC_CODES |= {"amomin": 16, "amomax": 20, "amominu": 24, "amomaxu": 28}


def atomic(name: str, size: int, ordering: int) -> Op:
    """There are many, and a program uses few, so they are made on demand. `ordering` is a sum of AQ and RL."""
    suffix = {1: ".b", 2: ".h", 4: ".w", 8: ".d"}[size] + ["", ".rl", ".aq", ".aqrl"][ordering]
    bits = ATOMIC_CODES[name] << 27 | ordering << 25 | size.bit_length() - 1 << 12 | 0x2F
    if name == "lr":
        return Op(f"lr{suffix} {{rd}}, ({{rs1}})", [rd], [rs1], bits, LOADS | EFFECTS)
    sources = [rs2.but(reads=size * 8), rs1]
    return Op(f"{name}{suffix} {{rd}}, {{rs2}}, ({{rs1}})", [rd], sources, bits, LOADS | STORES | EFFECTS)


DYNAMIC_ROUNDING, TOWARD_ZERO = 7, 1


def _float_op(name: str, code: int, funct3: int, result: Type, sources: list[Type], selector: int = 0) -> Op:
    """`code` is funct7 with the format in its low bits. `selector` stands where a second source would."""
    fields = [_typed(field, type) for field, type in zip([rs1, rs2], sources, strict=False)]
    operands = ", ".join(f"{{{field.name}}}" for field in fields)
    rounding = ", rtz" if name.startswith("fcvt") and funct3 == TOWARD_ZERO else ""
    bits = code << 25 | selector << 20 | funct3 << 12 | 0x53
    return _declare(Op(f"{name} {{rd}}, {operands}{rounding}", [_typed(rd, result)], fields, bits))


class Floats:
    """The instructions of one precision."""

    def __init__(self, type: Type, letter: str, format: int) -> None:
        def binary(name: str, funct5: int, funct3: int = DYNAMIC_ROUNDING, result: Type = type) -> Op:
            return _float_op(f"{name}.{letter}", funct5 << 2 | format, funct3, result, [type, type])

        def fused(name: str, opcode: int) -> Op:
            sources = [_typed(rs1, type), _typed(rs2, type), Field("rs3", [(0, 5, 27)], type=type)]
            bits = format << 25 | DYNAMIC_ROUNDING << 12 | opcode
            return _declare(Op(f"{name}.{letter} {{rd}}, {{rs1}}, {{rs2}}, {{rs3}}", [_typed(rd, type)], sources, bits))

        self.type = type
        whole = "w" if type is F32 else "d"
        self.load, self.store = _load(f"fl{whole}", 2 + format, type), _store(f"fs{whole}", 2 + format, type)
        self.add = binary("fadd", 0)
        self.sub = binary("fsub", 1)
        self.mul = binary("fmul", 2)
        self.div = binary("fdiv", 3)
        self.copy_sign, self.negated_sign = binary("fsgnj", 4, 0), binary("fsgnjn", 4, 1)
        self.xor_sign, self.min, self.max = binary("fsgnjx", 4, 2), binary("fmin", 5, 0), binary("fmax", 5, 1)
        self.le, self.lt, self.eq = binary("fle", 20, 0, I32), binary("flt", 20, 1, I32), binary("feq", 20, 2, I32)
        self.madd, self.msub = fused("fmadd", 0x43), fused("fmsub", 0x47)
        self.nmsub, self.nmadd = fused("fnmsub", 0x4B), fused("fnmadd", 0x4F)
        self.sqrt = _float_op(f"fsqrt.{letter}", 11 << 2 | format, DYNAMIC_ROUNDING, type, [type])
        self.to_bits = _float_op(f"fmv.x.{whole}", 28 << 2 | format, 0, I32, [type])
        self.from_bits = _float_op(f"fmv.{whole}.x", 30 << 2 | format, 0, type, [I32])
        both = Field("rs1", [(0, 5, 15), (0, 5, 20)], type=type)
        self.move = Op(f"fmv.{letter} {{rd}}, {{rs1}}", [_typed(rd, type)], [both], self.copy_sign.bits)
        self.to_integer: dict[str, Op] = {}
        self.from_integer: dict[str, Op] = {}
        for selector, kind in enumerate(["w", "wu", "l", "lu"]):
            rounding = 0 if type is F64 and selector < 2 else DYNAMIC_ROUNDING
            self.to_integer[kind] = _float_op(f"fcvt.{kind}.{letter}", 96 | format, TOWARD_ZERO, I32, [type], selector)
            self.from_integer[kind] = _float_op(f"fcvt.{letter}.{kind}", 104 | format, rounding, type, [I32], selector)


SINGLE, DOUBLE = Floats(F32, "s", 0), Floats(F64, "d", 1)
FCVT_S_D = _float_op("fcvt.s.d", 0x20, DYNAMIC_ROUNDING, F32, [F64], 1)
FCVT_D_S = _float_op("fcvt.d.s", 0x21, 0, F64, [F32])
