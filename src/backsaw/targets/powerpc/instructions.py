"""The instructions that Backsaw uses, from the 32-bit base to POWER9."""

from backsaw.ir.types import F64, F128, I32, I64, Type
from backsaw.mir.encoding import branch_target, place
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
from backsaw.mir.relocations import ANCHORED, RELATIVE, Relocation
from backsaw.stdlib import Callable, NamedTuple, partial
from backsaw.targets.powerpc.registers import TOC


def _register(name: str, position: int, type: Type = I32) -> Field:
    return Field(name, [(0, 5, position)], type=type)


# A register field's type only chooses the bank, so I32 serves both word sizes and F64 both precisions.
rt, rs, ra, rb = _register("rt", 21), _register("rs", 21), _register("ra", 16), _register("rb", 11)
base = ra.but(registers=~1)
ft, fa, fb, fc = _register("ft", 21, F64), _register("fa", 16, F64), _register("fb", 11, F64), _register("fc", 6, F64)
vt = _register("vt", 21, F128)

_low, _high = partial(Relocation, size=2), partial(Relocation, size=2, shift=16, carry=0x8000)
_LOW = [
    _low("ADDR16_LO", 4, "{}@l", origin=0),
    _low("REL16_LO", 250, "{}@l", ANCHORED),
    _low("TOC16_LO", 48, "{}@toc@l", origin=TOC),
]
_LOW += [_low("TPREL16_LO", 70, "{}@tprel@l"), _low("GOT_TPREL16", 87, "{}@got@tprel")]
_LOW += [_low("GOT_TLSGD16", 79, "{}@got@tlsgd"), _low("GOT_TLSGD16_LO", 80, "{}@got@tlsgd@l")]
_LOW_DS = [_low("GOT16_LO_DS", 59, "{}@got@l"), _low("TOC16_LO_DS", 64, "{}@toc@l", origin=TOC)]
_LOW_DS += [_low("GOT_TPREL16_LO_DS", 88, "{}@got@tprel@l")]
_HIGH = [
    _high("ADDR16_HA", 6, "{}@ha", origin=0),
    _high("REL16_HA", 252, "{}@ha", ANCHORED),
    _high("TOC16_HA", 50, "{}@toc@ha", origin=TOC),
]
_HIGH += [_high("GOT16_HA", 17, "{}@got@ha"), _high("GOT_TLSGD16_HA", 82, "{}@got@tlsgd@ha")]
_HIGH += [_high("TPREL16_HA", 72, "{}@tprel@ha"), _high("GOT_TPREL16_HA", 90, "{}@got@tprel@ha")]
_CALLS = [Relocation("REL24", 10, "", RELATIVE), Relocation("PLTREL24", 18, "{}@plt", RELATIVE)]
simm16 = Field("imm", [(0, 16, 0)], low=-0x8000, high=0x7FFF, relocations=_LOW)
high16 = Field("imm", [(0, 16, 0)], low=-0x8000, high=0x7FFF, relocations=_HIGH)
ds16 = Field("imm", [(2, 14, 2)], low=-0x8000, high=0x7FFC, step=4, relocations=_LOW_DS)
uimm16 = Field("imm", [(0, 16, 0)], low=0, high=0xFFFF)
near, far = branch_target([(2, 14, 2)], Relocation("REL14", 11, "", RELATIVE)), branch_target([(2, 24, 2)], *_CALLS)
sh5, mb5, me5 = (Field(name, [(0, 5, at)], low=0, high=31) for name, at in [("sh", 11), ("mb", 6), ("me", 1)])
sh6 = Field("sh", [(0, 5, 11), (5, 1, 1)], low=0, high=63)
mb6 = Field("mb", [(0, 5, 6), (5, 1, 5)], low=0, high=63)
LT, GT, EQ, UNORDERED = range(4)  # the bits of a condition register field

DECLARED: list[Op] = []
RECORDING: dict[Op, Op] = {}  # the form of an instruction that also compares its result with zero, into cr0


def declare(name: str, bits: int, defs: list[Field], args: list[Field], flags: int = 0, operands: str = "") -> Op:
    """The operands are written in order, unless `operands` spells them."""
    operands = operands or ", ".join([f"%{{{f.name}}}" if f.is_register else f"{{{f.name}}}" for f in defs + args])
    op = Op(f"{name} {operands}".rstrip(), defs, args, bits, flags)
    DECLARED.append(op)
    return op


def _recordable(name: str, bits: int, defs: list[Field], args: list[Field], operands: str = "") -> Op:
    op = declare(name, bits, defs, args, 0, operands)
    RECORDING[op] = declare(f"{name}.", bits | 1, defs, args, 0, op.syntax.partition(" ")[2])
    return op


def _x(code: int, primary: int = 31) -> int:
    return primary << 26 | code << 1


def _arithmetic(name: str, code: int, reads: int = ALL_BITS) -> Op:
    return _recordable(name, _x(code), [rt], [ra.but(reads=reads), rb.but(reads=reads)])


def _logical(name: str, code: int, reads: int = ALL_BITS, amount: int = ALL_BITS) -> Op:
    return _recordable(name, _x(code), [ra], [rs.but(reads=reads), rb.but(reads=amount)])


def _unary(name: str, code: int, reads: int = ALL_BITS) -> Op:
    return _recordable(name, _x(code), [ra], [rs.but(reads=reads)])


ADD, SUBF, NEG = _arithmetic("add", 266), _arithmetic("subf", 40), _recordable("neg", _x(104), [rt], [ra])
ADDC, ADDE = _arithmetic("addc", 10), _arithmetic("adde", 138)
SUBFC, SUBFE = _arithmetic("subfc", 8), _arithmetic("subfe", 136)
ADDZE, ADDME, SUBFZE = (
    declare(name, _x(code), [rt], [ra]) for name, code in [("addze", 202), ("addme", 234), ("subfze", 200)]
)
MULLW, MULHW, MULHWU = _arithmetic("mullw", 235, 32), _arithmetic("mulhw", 75, 32), _arithmetic("mulhwu", 11, 32)
MULLD, MULHD, MULHDU = _arithmetic("mulld", 233), _arithmetic("mulhd", 73), _arithmetic("mulhdu", 9)
DIVW, DIVWU = _arithmetic("divw", 491, 32), _arithmetic("divwu", 459, 32)
DIVD, DIVDU = _arithmetic("divd", 489), _arithmetic("divdu", 457)
MODSW, MODUW, MODSD, MODUD = (
    declare(f"mod{kind}", _x(code), [rt], [ra, rb])
    for kind, code in [("sw", 779), ("uw", 267), ("sd", 777), ("ud", 265)]
)
AND, OR, XOR = _logical("and", 28), _logical("or", 444), _logical("xor", 316)
ANDC, ORC = _logical("andc", 60), _logical("orc", 412)
NAND, NOR, EQV = _logical("nand", 476), _logical("nor", 124), _logical("eqv", 284)
SLW, SRW, SRAW = _logical("slw", 24, 32, 6), _logical("srw", 536, 32, 6), _logical("sraw", 792, 32, 6)
SLD, SRD, SRAD = _logical("sld", 27, amount=7), _logical("srd", 539, amount=7), _logical("srad", 794, amount=7)
EXTSB, EXTSH, EXTSW = _unary("extsb", 954, 8), _unary("extsh", 922, 16), _unary("extsw", 986, 32)
CNTLZW, CNTLZD = _unary("cntlzw", 26, 32), _unary("cntlzd", 58)
CNTTZW, CNTTZD = _unary("cnttzw", 538, 32), _unary("cnttzd", 570)
POPCNTW, POPCNTD = declare("popcntw", _x(378), [ra], [rs]), declare("popcntd", _x(506), [ra], [rs])
_twice = Field("rs", [(0, 5, 21), (0, 5, 11)], type=I32)
MR, NOT = _recordable("mr", OR.bits, [ra], [_twice]), _recordable("not", NOR.bits, [ra], [_twice])

ADDI, ADDIS = declare("addi", 14 << 26, [rt], [base, simm16]), declare("addis", 15 << 26, [rt], [base, high16])
LI, LIS = declare("li", ADDI.bits, [rt], [simm16], CHEAP), declare("lis", ADDIS.bits, [rt], [high16], CHEAP)
MULLI, SUBFIC, ADDIC, ADDIC_RECORD = (
    declare(name, code << 26, [rt], [ra, simm16])
    for name, code in [("mulli", 7), ("subfic", 8), ("addic", 12), ("addic.", 13)]
)
ORI, ORIS, XORI, XORIS, ANDI, ANDIS = (
    declare(name, code << 26, [ra], [rs, uimm16])
    for code, name in enumerate(["ori", "oris", "xori", "xoris", "andi.", "andis."], 24)
)
RECORDING |= {ADDI: ADDIC_RECORD, ANDI: ANDI, ANDIS: ANDIS}
STACK_ADDRESS = Op(ADDI.syntax, ADDI.defs, ADDI.args, ADDI.bits, CHEAP)
NOP = declare("nop", ORI.bits, [], [], EFFECTS)

# Rotate left, then keep the bits from mb to me, counted from the top. The inserts keep the others of the result.
_word, _kept = rs.but(reads=32), Field("kept", type=I32, tied=0)
RLWINM = _recordable("rlwinm", 21 << 26, [ra], [_word, sh5, mb5, me5])
RLWIMI = _recordable("rlwimi", 20 << 26, [ra], [_kept, _word, sh5, mb5, me5], "%{ra}, %{rs}, {sh}, {mb}, {me}")
RLDICL, RLDICR, RLDIC = (
    _recordable(name, 30 << 26 | code << 2, [ra], [rs, sh6, mb6])
    for code, name in enumerate(["rldicl", "rldicr", "rldic"])
)
RLDIMI = _recordable("rldimi", 30 << 26 | 3 << 2, [ra], [_kept, rs, sh6, mb6], "%{ra}, %{rs}, {sh}, {mb}")
ROTLW = _recordable("rotlw", 23 << 26 | 31 << 1, [ra], [_word, rb.but(reads=5)])
ROTLD = _recordable("rotld", _x(8, 30), [ra], [rs, rb.but(reads=6)])
SRAWI, SRADI = _recordable("srawi", _x(824), [ra], [_word, sh5]), _recordable("sradi", _x(826), [ra], [rs, sh6])


def _shift(name: str, rotate: Op, operands: Callable[[int], tuple[int, ...]]) -> Op:
    """Another spelling of `rotate`, whose `operands` follow from the amount."""
    fields = rotate.args[1:]

    def encode(amount: int) -> int:
        return sum(map(place, fields, operands(amount)))

    amount = Field("amount", [(0, 16, 0)], low=1, high=fields[0].high, encode=encode)
    return _recordable(name, rotate.bits, [ra], [rotate.args[0], amount])


SLWI, SRWI = _shift("slwi", RLWINM, lambda n: (n, 0, 31 - n)), _shift("srwi", RLWINM, lambda n: (32 - n, n, 31))
SLDI, SRDI = _shift("sldi", RLDICR, lambda n: (n, 63 - n)), _shift("srdi", RLDICL, lambda n: (64 - n, n))
ZERO_EXTEND = _recordable("clrldi", RLDICL.bits | 1 << 5, [ra], [_word], "%{ra}, %{rs}, 32")


class Transfer(NamedTuple):
    """A load or a store, in each way of addressing."""

    offset: Op
    indexed: Op
    updating: Op | None  # leaves the address in its base register


def _access(name: str, bits: int, value: Field, address: list[Field], updates: bool = False) -> Op:
    where = "0, %{rb}" if address[0] is rb else "%{ra}, %{rb}" if address[1] is rb else "{imm}(%{ra})"
    defs, args = ([value], address) if name[0] == "l" else ([], [value, *address])
    if updates:
        args = [field.but(tied=len(defs)) if field is base else field for field in args]
        defs = [*defs, Field("updated", type=I32, registers=~1)]
    return declare(name, bits, defs, args, LOADS if name[0] == "l" else STORES, f"%{{{value.name}}}, {where}")


def _transfer(name: str, primary: int, value: Field, code: int = 0) -> Transfer:
    """That of a doubleword needs the `code` of its indexed form, and its offset leaves two bits to the opcode."""
    offset, updates = (ds16, 1) if code else (simm16, 1 << 26)
    return Transfer(
        _access(name, primary << 26, value, [base, offset]),
        _access(f"{name}x", _x(code or (primary - 32) * 32 + 23), value, [base, rb]),
        _access(f"{name}u", primary << 26 | updates, value, [base, offset], updates=True),
    )


LBZ, LHZ, LHA, LWZ = (_transfer(name, code, rt) for name, code in [("lbz", 34), ("lhz", 40), ("lha", 42), ("lwz", 32)])
STB, STH, STW = (
    _transfer(name, code, rs.but(reads=bits)) for name, code, bits in [("stb", 38, 8), ("sth", 44, 16), ("stw", 36, 32)]
)
LFS, LFD, STFS, STFD = (_transfer(name, 48 + 2 * at, ft) for at, name in enumerate(["lfs", "lfd", "stfs", "stfd"]))
LD, STD = _transfer("ld", 58, rt, 21), _transfer("std", 62, rs, 149)
LWA = Transfer(_access("lwa", 58 << 26 | 2, rt, [base, ds16]), _access("lwax", _x(341), rt, [base, rb]), None)
STWUX, STDUX = _access("stwux", _x(183), rs, [base, rb], True), _access("stdux", _x(181), rs, [base, rb], True)
_stack = base.but(registers=1 << 1 | 1 << 12)
LMW = _access("lmw", 46 << 26, rt.but(registers=-1 << 14), [_stack, simm16])
STMW = _access("stmw", 47 << 26, rs, [_stack, simm16])
LVX, STVX = _access("lvx", _x(103), vt, [base, rb]), _access("stvx", _x(231), vt, [base, rb])
_xt = Field("vt", vt.place, type=F128, show=lambda register: f"vs{32 + register.number}")
_dq16 = Field("imm", [(4, 12, 4)], low=-0x8000, high=0x7FF0, step=16)
LXV, STXV = _access("lxv", 61 << 26 | 9, _xt, [base, _dq16]), _access("stxv", 61 << 26 | 13, _xt, [base, _dq16])
TRANSFERS = [LBZ, LHZ, LHA, LWZ, LWA, LD, STB, STH, STW, STD, LFS, LFD, STFS, STFD]


def has_vector_offsets(word: Type, features: frozenset[str]) -> bool:
    """Whether POWER9's lxv and stxv serve."""
    return word is I64 and "power9-vector" in features and "strict-align" not in features


def _by_size(name: str, value: Field, codes: dict[int, int], address: list[Field]) -> dict[int, Op]:
    letters, records = {1: "b", 2: "h", 4: "w", 8: "d"}, name.endswith(".")
    return {
        size: _access(name.format(letters[size]), _x(code) | records, value, address) for size, code in codes.items()
    }


# These have no offset. The reversals come with one register, then with two.
LOAD_REVERSED = [_by_size("l{}brx", rt, {2: 790, 4: 534, 8: 532}, address) for address in ([rb], [base, rb])]
STORE_REVERSED = [_by_size("st{}brx", rs, {2: 918, 4: 662, 8: 660}, address) for address in ([rb], [base, rb])]
LOAD_RESERVED = _by_size("l{}arx", rt, {1: 52, 2: 116, 4: 20, 8: 84}, [rb])
STORE_CONDITIONAL = _by_size("st{}cx.", rs, {1: 694, 2: 726, 4: 150, 8: 214}, [rb])
SYNC, LWSYNC = declare("sync", _x(598), [], [], EFFECTS), declare("lwsync", _x(598) | 1 << 21, [], [], EFFECTS)
TRAP = declare("trap", _x(4) | 31 << 21, [], [], EFFECTS)

# Every comparison goes to cr0.
_a32, _b32 = ra.but(reads=32), rb.but(reads=32)
CMPW, CMPLW = declare("cmpw", _x(0), [], [_a32, _b32]), declare("cmplw", _x(32), [], [_a32, _b32])
CMPWI, CMPLWI = declare("cmpwi", 11 << 26, [], [_a32, simm16]), declare("cmplwi", 10 << 26, [], [_a32, uimm16])
CMPD, CMPLD = declare("cmpd", CMPW.bits | 1 << 21, [], [ra, rb]), declare("cmpld", CMPLW.bits | 1 << 21, [], [ra, rb])
CMPDI = declare("cmpdi", CMPWI.bits | 1 << 21, [], [ra, simm16])
CMPLDI = declare("cmpldi", CMPLWI.bits | 1 << 21, [], [ra, uimm16])
FCMPU = declare("fcmpu", _x(0, 63), [], [fa, fb], 0, "0, %{fa}, %{fb}")
_bits = [Field(name, [(0, 5, at)], low=0, high=31) for name, at in [("bt", 21), ("ba", 16), ("bb", 11)]]
CROR = declare("cror", _x(449, 19), [], _bits)
CREQV, CRXOR = declare("creqv", _x(289, 19), [], _bits, EFFECTS), declare("crxor", _x(193, 19), [], _bits, EFFECTS)
_bit = Field("bit", [(0, 5, 6)], low=0, high=31)
ISEL = declare("isel", _x(15), [rt], [base, rb, _bit])
ISEL_ZERO = declare("isel", ISEL.bits, [rt], [rb, _bit], 0, "%{rt}, 0, %{rb}, {bit}")
MFCR = declare("mfcr", _x(19), [rt], [])
MFOCRF = declare("mfocrf", MFCR.bits | 0x180 << 12, [rt], [], 0, "%{rt}, 128")
RESTORE_FIELDS = declare("mtcrf", _x(144) | 0x38 << 12, [], [rs], EFFECTS, "56, %{rs}")
MFLR = declare("mflr", _x(339) | 8 << 16, [rt], [], EFFECTS)
MTLR = declare("mtlr", _x(467) | 8 << 16, [], [rs], EFFECTS)
MTCTR = declare("mtctr", _x(467) | 9 << 16, [], [rs], EFFECTS)


def _branches(names: str, bits: int, turned: int, flags: int = BRANCHES) -> list[Op]:
    """Two opposites. The second has the bit `turned` as well."""
    pair = [declare(name, 16 << 26 | bits | turned * n, [], [near], flags) for n, name in enumerate(names.split())]
    opposites(*pair)
    return pair


# By the bit of cr0, then by the value that it must have.
_CONDITIONS = ["bge blt", "ble bgt", "bne beq", "bnu bun"]
BRANCH_IF = [_branches(names, 4 << 21 | bit << 16, 8 << 21) for bit, names in enumerate(_CONDITIONS)]
RETURN_IF = {
    op: declare(f"{op.name}lr", _x(16, 19) | op.bits & 0x3FF0000, [], [], RETURNS) for pair in BRANCH_IF for op in pair
}
BDNZ, BDZ = _branches("bdnz bdz", 16 << 21, 2 << 21, BRANCHES | EFFECTS)
B = declare("b", 18 << 26, [], [far], BRANCHES | STOPS)
BL = declare("bl", B.bits | 1, [], [far], CALLS)
BLR = declare("blr", _x(16, 19) | 20 << 21, [], [], RETURNS | STOPS)
BCTR = declare("bctr", _x(528, 19) | 20 << 21, [], [], BRANCHES | STOPS)
BCTRL = declare("bctrl", BCTR.bits | 1, [], [], CALLS)
READ_PC = declare("bcl", 0x429F0005, [], [], EFFECTS, "20, 31, .+4")  # the one form that return predictors ignore
TAIL = Op(B.syntax, [], [far], B.bits, CALLS | RETURNS | STOPS)
TAIL_CTR = Op(BCTR.syntax, [], [], BCTR.bits, CALLS | RETURNS | STOPS)
JUMP_REGISTER = Op(
    "mtctr %{rs}\nbctr", [], [_register("rs", 53)], MTCTR.bits << 32 | BCTR.bits, BRANCHES | STOPS, size=8
)
# A call that may leave the module is followed by the restoring of r2, or by room for the linker to put it.
BL_NOP = Op("bl {label}\nnop", [], [branch_target([(2, 24, 34)], *_CALLS)], BL.bits << 32 | NOP.bits, CALLS, size=8)
BCTRL_TOC = Op("bctrl\nld %r2, 24(%r1)", [], [], BCTRL.bits << 32 | 0xE8410018, CALLS, size=8)


class Floats:
    """The instructions that round to one precision."""

    def __init__(self, suffix: str, primary: int) -> None:
        def make(name: str, code: int, *sources: Field) -> Op:
            return declare(name + suffix, _x(code, primary), [ft], list(sources))

        self.add, self.sub = make("fadd", 21, fa, fb), make("fsub", 20, fa, fb)
        self.mul, self.div, self.sqrt = make("fmul", 25, fa, fc), make("fdiv", 18, fa, fb), make("fsqrt", 22, fb)
        self.madd, self.msub = make("fmadd", 29, fa, fc, fb), make("fmsub", 28, fa, fc, fb)
        self.nmadd, self.nmsub = make("fnmadd", 31, fa, fc, fb), make("fnmsub", 30, fa, fc, fb)
        self.from_signed, self.from_unsigned = make("fcfid", 846, fb), make("fcfidu", 974, fb)


def _float(name: str, code: int) -> Op:
    return declare(name, _x(code, 63), [ft], [fb])


def _vsx(field: Field) -> Field:
    """The float registers are the first half of the VSX registers."""
    return Field(field.name, field.place, type=F64, show=lambda register: f"vs{register.number}")


SINGLE, DOUBLE = Floats("s", 59), Floats("", 63)
FMR, FNEG, FABS, FNABS = _float("fmr", 72), _float("fneg", 40), _float("fabs", 264), _float("fnabs", 136)
FRSP, FCPSGN = _float("frsp", 12), declare("fcpsgn", _x(8, 63), [ft], [fa, fb])
FCTIWZ, FCTIDZ, FCTIDUZ = _float("fctiwz", 15), _float("fctidz", 815), _float("fctiduz", 943)
ROUNDING = {"round": _float("frin", 392), "trunc": _float("friz", 424)}
ROUNDING |= {"ceil": _float("frip", 456), "floor": _float("frim", 488)}
MTFPRD, MFFPRD = declare("mtfprd", _x(179), [ft], [ra]), declare("mffprd", _x(51), [ra], [ft])
MTFPRWA, MTFPRWZ = declare("mtfprwa", _x(211), [ft], [_a32]), declare("mtfprwz", _x(243), [ft], [_a32])
PACK_SINGLE = declare("xscvdpspn", _x(534, 60), [_vsx(ft)], [_vsx(fb)])
UNPACK_SINGLE = declare("xscvspdpn", _x(662, 60), [_vsx(ft)], [_vsx(fb)])
XSMINDP = declare("xsmindp", _x(672, 60), [_vsx(ft)], [_vsx(fa), _vsx(fb)])
XSMAXDP = declare("xsmaxdp", _x(640, 60), [_vsx(ft)], [_vsx(fa), _vsx(fb)])
# These set all bits of each doubleword for which the relation holds. The first doubleword is the float register.
MASK_EQUAL, MASK_GREATER, MASK_AT_LEAST = (
    declare(f"xvcmp{name}dp", _x(code, 60), [_vsx(ft)], [_vsx(fa), _vsx(fb)])
    for name, code in [("eq", 396), ("gt", 428), ("ge", 460)]
)
JOIN_FLOATS = declare("xxmrghd", _x(40, 60), [_vsx(ft)], [_vsx(fa), _vsx(fb)])
BLEND = declare("xxsel", 60 << 26 | 0x30, [_vsx(ft)], [_vsx(fa), _vsx(fb), _vsx(fc)])
_thrice = Field("ft", [(0, 5, 21), (0, 5, 16), (0, 5, 11)])
FLOAT_ZERO = declare("xxlxor", _x(616, 60), [_vsx(_thrice)], [], CHEAP, "%{ft}, %{ft}, %{ft}")
VMR = declare("vmr", 4 << 26 | 1156, [vt], [Field("vs", [(0, 5, 16), (0, 5, 11)], type=F128)])
