"""The generic operations. Import this module as `G`.

Pointers are integers of the target's word size. A boolean is a word holding 0 or 1, and a mask a vector of i1:
comparisons and overflow checks make them, selects and branches take them. No operation carries flags such as nsw,
except as a `detail` while naive IR is being optimised.
"""

from typing import Final

from backsaw.mir.directives import size_of_directive
from backsaw.mir.ops import BRANCHES, CALLS, COMPARES, EFFECTS, LANEWISE, LOADS, STOPS, STORES, TRAPS, Op, opposites

BY_NAME: Final[dict[str, Op]] = {}

# Details that hold of one instruction's very sources, so that no rewrite passes them on.
NO_SIGNED_WRAP: Final = "nsw"
DERIVED: Final = "derived"  # the sum points into the object that its first source does
COUNTER: Final = "counter"  # it truncates a widened loop counter


def _op(name: str, flags: int = 0, commutative: bool = False) -> Op:
    made = BY_NAME[name] = Op(name, flags=flags, commutative=commutative, generic=True, size=0)
    return made


def _lanewise(name: str, commutative: bool = False) -> Op:
    return _op(name, LANEWISE, commutative)


def _comparison(name: str, commutative: bool = False) -> Op:
    return _op(name, LANEWISE | COMPARES, commutative)


# These outlive selection.
COPY: Final[Op] = _op("copy")
PHI: Final[Op] = _op("phi")  # one source for each predecessor, in their order
JUMP: Final[Op] = _op("jump", BRANCHES | STOPS)
UNREACHABLE: Final[Op] = _op("unreachable", STOPS)
BARRIER: Final[Op] = _op("barrier", EFFECTS)  # orders the compiler only
LABEL: Final[Op] = _op("label", EFFECTS)  # defines its symbol here
DIRECTIVE: Final[Op] = _op("directive", EFFECTS)  # `detail` is an mir.directives.Directive
DIRECTIVE.measure = size_of_directive

# Integers. Shifts by the width or more give any value; rotates and funnel shifts reduce their amount.
ADD: Final[Op] = _lanewise("add", True)
SUB: Final[Op] = _lanewise("sub")
MUL: Final[Op] = _lanewise("mul", True)
UMULH: Final[Op] = _lanewise("umulh", True)
SMULH: Final[Op] = _lanewise("smulh", True)
UDIV: Final[Op] = _op("udiv", LANEWISE | TRAPS)
SDIV: Final[Op] = _op("sdiv", LANEWISE | TRAPS)
UREM: Final[Op] = _op("urem", LANEWISE | TRAPS)
SREM: Final[Op] = _op("srem", LANEWISE | TRAPS)
AND: Final[Op] = _lanewise("and", True)
OR: Final[Op] = _lanewise("or", True)
XOR: Final[Op] = _lanewise("xor", True)
SHL: Final[Op] = _lanewise("shl")
LSHR: Final[Op] = _lanewise("lshr")
ASHR: Final[Op] = _lanewise("ashr")
ROTL: Final[Op] = _lanewise("rotl")
ROTR: Final[Op] = _lanewise("rotr")
FSHL: Final[Op] = _lanewise("fshl")
FSHR: Final[Op] = _lanewise("fshr")
SMIN: Final[Op] = _lanewise("smin", True)
SMAX: Final[Op] = _lanewise("smax", True)
UMIN: Final[Op] = _lanewise("umin", True)
UMAX: Final[Op] = _lanewise("umax", True)
ABS: Final[Op] = _lanewise("abs")
CTLZ: Final[Op] = _lanewise("ctlz")  # the width, for zero
CTTZ: Final[Op] = _lanewise("cttz")
CTPOP: Final[Op] = _lanewise("ctpop")
BSWAP: Final[Op] = _lanewise("bswap")
BITREVERSE: Final[Op] = _lanewise("bitreverse")
SCMP: Final[Op] = _lanewise("scmp")
UCMP: Final[Op] = _lanewise("ucmp")
UADDSAT: Final[Op] = _lanewise("uadd.sat", True)
SADDSAT: Final[Op] = _lanewise("sadd.sat", True)
USUBSAT: Final[Op] = _lanewise("usub.sat")
SSUBSAT: Final[Op] = _lanewise("ssub.sat")
USHLSAT: Final[Op] = _lanewise("ushl.sat")
SSHLSAT: Final[Op] = _lanewise("sshl.sat")

# Two results: the value and a boolean.
UADDO: Final[Op] = _lanewise("uadd.with.overflow")
SADDO: Final[Op] = _lanewise("sadd.with.overflow")
USUBO: Final[Op] = _lanewise("usub.with.overflow")
SSUBO: Final[Op] = _lanewise("ssub.with.overflow")
UMULO: Final[Op] = _lanewise("umul.with.overflow")
SMULO: Final[Op] = _lanewise("smul.with.overflow")
ADD_CARRY: Final[Op] = _op("add.carry")  # a, b, carry
SUB_BORROW: Final[Op] = _op("sub.borrow")

# Two results: the low and the high word. A carry flag can stay inside one pseudo-instruction.
ADD_PAIR: Final[Op] = _op("add.pair")  # a low, a high, b low, b high
SUB_PAIR: Final[Op] = _op("sub.pair")
UMUL_PAIR: Final[Op] = _op("umul.pair")  # a, b
SMUL_PAIR: Final[Op] = _op("smul.pair")
ULT_PAIR: Final[Op] = _op("ult.pair")  # the sources of ADD_PAIR, but one result: a boolean
SLT_PAIR: Final[Op] = _op("slt.pair")

ZEXT: Final[Op] = _lanewise("zext")
SEXT: Final[Op] = _lanewise("sext")
ANYEXT: Final[Op] = _lanewise("anyext")
TRUNC: Final[Op] = _lanewise("trunc")
SEXT_INREG: Final[Op] = _op("sext.inreg")  # value, how many low bits to keep
BITCAST: Final[Op] = _op("bitcast")
MERGE: Final[Op] = _op("merge")  # words, lowest first; legal, it makes a float register from two
UNMERGE: Final[Op] = _op("unmerge")
SELECT: Final[Op] = _lanewise("select")

# Copies that no pass looks past.
FREEZE: Final[Op] = _op("freeze")  # gives one valid value of the type, whatever its source holds
PIN: Final[Op] = _op("pin", EFFECTS)  # its source is made before this place, and its result used after

# Against a constant, only EQ, NE and the LT and GE forms remain.
EQ: Final[Op] = _comparison("eq", True)
NE: Final[Op] = _comparison("ne", True)
SLT: Final[Op] = _comparison("slt")
SGE: Final[Op] = _comparison("sge")
SGT: Final[Op] = _comparison("sgt")
SLE: Final[Op] = _comparison("sle")
ULT: Final[Op] = _comparison("ult")
UGE: Final[Op] = _comparison("uge")
UGT: Final[Op] = _comparison("ugt")
ULE: Final[Op] = _comparison("ule")

FOEQ: Final[Op] = _comparison("foeq", True)
FONE: Final[Op] = _comparison("fone", True)
FOLT: Final[Op] = _comparison("folt")
FOLE: Final[Op] = _comparison("fole")
FOGT: Final[Op] = _comparison("fogt")
FOGE: Final[Op] = _comparison("foge")
FORD: Final[Op] = _comparison("ford", True)
FUEQ: Final[Op] = _comparison("fueq", True)
FUNE: Final[Op] = _comparison("fune", True)
FULT: Final[Op] = _comparison("fult")
FULE: Final[Op] = _comparison("fule")
FUGT: Final[Op] = _comparison("fugt")
FUGE: Final[Op] = _comparison("fuge")
FUNO: Final[Op] = _comparison("funo", True)

INTEGER_COMPARISONS: Final[list[Op]] = [EQ, NE, SLT, SGE, SGT, SLE, ULT, UGE, UGT, ULE]
FLOAT_COMPARISONS: Final[list[Op]] = [
    FOEQ,
    FUNE,
    FONE,
    FUEQ,
    FOLT,
    FUGE,
    FOLE,
    FUGT,
    FOGT,
    FULE,
    FOGE,
    FULT,
    FORD,
    FUNO,
]

FADD: Final[Op] = _lanewise("fadd", True)
FSUB: Final[Op] = _lanewise("fsub")
FMUL: Final[Op] = _lanewise("fmul", True)
FDIV: Final[Op] = _lanewise("fdiv")
FNEG: Final[Op] = _lanewise("fneg")
FABS: Final[Op] = _lanewise("fabs")
FCOPYSIGN: Final[Op] = _lanewise("copysign")
FSQRT: Final[Op] = _lanewise("sqrt")
FMA: Final[Op] = _lanewise("fma")
FMULADD: Final[Op] = _lanewise("fmuladd")  # fused or not
FMINNUM: Final[Op] = _lanewise("minnum", True)
FMAXNUM: Final[Op] = _lanewise("maxnum", True)
FMINIMUM: Final[Op] = _lanewise("minimum", True)
FMAXIMUM: Final[Op] = _lanewise("maximum", True)
FMINIMUMNUM: Final[Op] = _lanewise("minimumnum", True)
FMAXIMUMNUM: Final[Op] = _lanewise("maximumnum", True)
FCLASS: Final[Op] = _lanewise("is.fpclass")  # value, mask of classes; gives a boolean
FMATH: Final[Op] = _lanewise("math")  # `detail` names the libm routine for doubles
FPEXT: Final[Op] = _lanewise("fpext")
FPTRUNC: Final[Op] = _lanewise("fptrunc")
FPTOSI: Final[Op] = _lanewise("fptosi")
FPTOUI: Final[Op] = _lanewise("fptoui")
FPTOSI_SAT: Final[Op] = _lanewise("fptosi.sat")
FPTOUI_SAT: Final[Op] = _lanewise("fptoui.sat")
SITOFP: Final[Op] = _lanewise("sitofp")
UITOFP: Final[Op] = _lanewise("uitofp")
FPTRUNC_ROUND: Final[Op] = _lanewise("fptrunc.round")  # value, a rounding mode as in FLT_ROUNDS
STRICT: Final[Op] = _op("strict", LANEWISE | EFFECTS)  # sees the float environment; `detail` names the operation
FSIGNAL: Final[Op] = _op("fsignal", EFFECTS)  # raises invalid for any NaN; for targets whose comparisons are all quiet
GET_FLOAT_CONTROL: Final[Op] = _op("get.fpenv", EFFECTS)  # an i32, as `Rules.float_control` describes it
SET_FLOAT_CONTROL: Final[Op] = _op("set.fpenv", EFFECTS)

BUILD_VECTOR: Final[Op] = _op("vector")
EXTRACT_LANE: Final[Op] = _op("extractelement")
INSERT_LANE: Final[Op] = _op("insertelement")
SHUFFLE: Final[Op] = _op("shufflevector")  # two vectors, then a mask from mir.shuffles
REDUCE: Final[Op] = _op("reduce")  # [start,] vector; `detail` names the operation
# One address stands for the first of consecutive lanes. The access is that of one lane.
GATHER: Final[Op] = _op("gather", LOADS)  # addresses, mask, fallback
SCATTER: Final[Op] = _op("scatter", STORES)  # value, addresses, mask

# Memory. `access.size` may be less than the type's size for the extending loads and for stores.
LOAD: Final[Op] = _op("load", LOADS)
ZEXTLOAD: Final[Op] = _op("zextload", LOADS)
SEXTLOAD: Final[Op] = _op("sextload", LOADS)
STORE: Final[Op] = _op("store", STORES)  # value, address
MEMCPY: Final[Op] = _op("memcpy", LOADS | STORES)  # destination, source, size
MEMMOVE: Final[Op] = _op("memmove", LOADS | STORES)
MEMSET: Final[Op] = _op("memset", STORES)
COPY_BYVAL: Final[Op] = _op("copy.byval", LOADS | STORES)  # a memcpy of constant size into an argument
ATOMIC_LOAD: Final[Op] = _op("atomic.load", LOADS | EFFECTS)
ATOMIC_STORE: Final[Op] = _op("atomic.store", STORES | EFFECTS)
ATOMIC_RMW: Final[Op] = _op("atomicrmw", LOADS | STORES | EFFECTS)  # address, operand; `detail` names the operation
CMPXCHG: Final[Op] = _op("cmpxchg", LOADS | STORES | EFFECTS)  # address, expected, new; gives the old value
CMPXCHG_FLAG: Final[Op] = _op("cmpxchg.flag", LOADS | STORES | EFFECTS)  # and whether it matched
FENCE: Final[Op] = _op("fence", EFFECTS)
TLS_ADDRESS: Final[Op] = _op("tls.address")
THREAD_POINTER: Final[Op] = _op("thread.pointer")
CLEAR_CACHE: Final[Op] = _op("clear_cache", EFFECTS)  # start, end
READ_COUNTER: Final[Op] = _op("counter", EFFECTS)  # an i64; `detail` is "cycle" or "steady"

# Control. A block's last instruction goes to its `successors`; BRANCH takes the first if its boolean is 1.
BRANCH: Final[Op] = _op("branch", BRANCHES)
JUMP_INDIRECT: Final[Op] = _op("jump.indirect", BRANCHES | STOPS)
JUMP_TABLE: Final[Op] = _op("jump.table", BRANCHES | STOPS)  # an index in range; `detail` is the JumpTable
ARGUMENTS: Final[Op] = _op("arguments", EFFECTS)
CALL: Final[Op] = _op("call", CALLS)  # callee, arguments; `detail` is the Call
RETURN: Final[Op] = _op("return", STOPS)
LANDING: Final[Op] = _op("landing", EFFECTS)  # gives the exception and its selector
RESUME: Final[Op] = _op("resume", CALLS)
TRAP: Final[Op] = _op("trap", EFFECTS)
DEBUG_TRAP: Final[Op] = _op("debugtrap", EFFECTS)

ALLOCATE: Final[Op] = _op("alloca", EFFECTS)  # size, alignment
STACK_SAVE: Final[Op] = _op("stacksave", EFFECTS)
STACK_RESTORE: Final[Op] = _op("stackrestore", EFFECTS)
FRAME_ADDRESS: Final[Op] = _op("frameaddress", EFFECTS)  # depth
RETURN_ADDRESS: Final[Op] = _op("returnaddress", EFFECTS)
RETURN_PLACE: Final[Op] = _op("addressofreturnaddress", EFFECTS)
VA_START: Final[Op] = _op("va_start", EFFECTS)
VA_COPY: Final[Op] = _op("va_copy", EFFECTS)
VA_ARG: Final[Op] = _op("va_arg", EFFECTS)


def _relate() -> None:
    for comparisons in (INTEGER_COMPARISONS, FLOAT_COMPARISONS):
        for index in range(0, len(comparisons), 2):
            opposites(comparisons[index], comparisons[index + 1])
    lesser = [SLT, SLE, ULT, ULE, FOLT, FOLE, FULT, FULE]
    greater = [SGT, SGE, UGT, UGE, FOGT, FOGE, FUGT, FUGE]
    for less, more in zip(lesser, greater, strict=True):
        less.swapped, more.swapped = more, less


_relate()


def is_signed(comparison: Op) -> bool:
    return comparison is SLT or comparison is SGE or comparison is SGT or comparison is SLE


def inverse(op: Op) -> Op:
    assert op.inverse is not None
    return op.inverse
