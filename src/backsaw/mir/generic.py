"""The generic operations. Import this module as `G`.

Pointers are integers of the target's word size. A boolean is a word (or a vector of words) holding 0 or 1:
comparisons and overflow checks make them, selects and branches take them. No operation carries flags such as nsw.
"""

from typing import Final

from backsaw.mir.directives import size_of_directive
from backsaw.mir.ops import BRANCHES, CALLS, COMPARES, EFFECTS, LANEWISE, LOADS, STOPS, STORES, TRAPS, Op, opposites

BY_NAME: Final[dict[str, Op]] = {}


def _op(name: str, flags: int = 0, commutative: bool = False) -> Op:
    made = BY_NAME[name] = Op(name, flags=flags, commutative=commutative, generic=True, size=0)
    return made


def _lanewise(name: str, commutative: bool = False) -> Op:
    return _op(name, LANEWISE, commutative)


def _comparison(name: str, commutative: bool = False) -> Op:
    return _op(name, LANEWISE | COMPARES, commutative)


# These outlive selection.
COPY: Final = _op("copy")
PHI: Final = _op("phi")  # one source for each predecessor, in their order
JUMP: Final = _op("jump", BRANCHES | STOPS)
UNREACHABLE: Final = _op("unreachable", STOPS)
BARRIER: Final = _op("barrier", EFFECTS)  # orders the compiler only
LABEL: Final = _op("label", EFFECTS)  # defines its symbol here
DIRECTIVE: Final = _op("directive", EFFECTS)  # `detail` is an mir.directives.Directive
DIRECTIVE.measure = size_of_directive

# Integers. Shifts by the width or more give any value; rotates and funnel shifts reduce their amount.
ADD: Final = _lanewise("add", True)
SUB: Final = _lanewise("sub")
MUL: Final = _lanewise("mul", True)
UMULH: Final = _lanewise("umulh", True)
SMULH: Final = _lanewise("smulh", True)
UDIV: Final = _op("udiv", LANEWISE | TRAPS)
SDIV: Final = _op("sdiv", LANEWISE | TRAPS)
UREM: Final = _op("urem", LANEWISE | TRAPS)
SREM: Final = _op("srem", LANEWISE | TRAPS)
AND: Final = _lanewise("and", True)
OR: Final = _lanewise("or", True)
XOR: Final = _lanewise("xor", True)
SHL: Final = _lanewise("shl")
LSHR: Final = _lanewise("lshr")
ASHR: Final = _lanewise("ashr")
ROTL: Final = _lanewise("rotl")
ROTR: Final = _lanewise("rotr")
FSHL: Final = _lanewise("fshl")
FSHR: Final = _lanewise("fshr")
SMIN: Final = _lanewise("smin", True)
SMAX: Final = _lanewise("smax", True)
UMIN: Final = _lanewise("umin", True)
UMAX: Final = _lanewise("umax", True)
ABS: Final = _lanewise("abs")
CTLZ: Final = _lanewise("ctlz")  # the width, for zero
CTTZ: Final = _lanewise("cttz")
CTPOP: Final = _lanewise("ctpop")
BSWAP: Final = _lanewise("bswap")
BITREVERSE: Final = _lanewise("bitreverse")
SCMP: Final = _lanewise("scmp")
UCMP: Final = _lanewise("ucmp")
UADDSAT: Final = _lanewise("uadd.sat", True)
SADDSAT: Final = _lanewise("sadd.sat", True)
USUBSAT: Final = _lanewise("usub.sat")
SSUBSAT: Final = _lanewise("ssub.sat")
USHLSAT: Final = _lanewise("ushl.sat")
SSHLSAT: Final = _lanewise("sshl.sat")

# Two results: the value and a boolean.
UADDO: Final = _lanewise("uadd.with.overflow")
SADDO: Final = _lanewise("sadd.with.overflow")
USUBO: Final = _lanewise("usub.with.overflow")
SSUBO: Final = _lanewise("ssub.with.overflow")
UMULO: Final = _lanewise("umul.with.overflow")
SMULO: Final = _lanewise("smul.with.overflow")
ADD_CARRY: Final = _op("add.carry")  # a, b, carry
SUB_BORROW: Final = _op("sub.borrow")

# Two results: the low and the high word. A carry flag can stay inside one pseudo-instruction.
ADD_PAIR: Final = _op("add.pair")  # a low, a high, b low, b high
SUB_PAIR: Final = _op("sub.pair")
UMUL_PAIR: Final = _op("umul.pair")  # a, b
SMUL_PAIR: Final = _op("smul.pair")
ULT_PAIR: Final = _op("ult.pair")  # the sources of ADD_PAIR, but one result: a boolean
SLT_PAIR: Final = _op("slt.pair")

ZEXT: Final = _lanewise("zext")
SEXT: Final = _lanewise("sext")
ANYEXT: Final = _lanewise("anyext")
TRUNC: Final = _lanewise("trunc")
SEXT_INREG: Final = _op("sext.inreg")  # value, how many low bits to keep
BITCAST: Final = _op("bitcast")
MERGE: Final = _op("merge")  # words, lowest first; legal, it makes a float register from two
UNMERGE: Final = _op("unmerge")
SELECT: Final = _lanewise("select")

# Copies that no pass looks past.
FREEZE: Final = _op("freeze")  # gives one valid value of the type, whatever its source holds
PIN: Final = _op("pin", EFFECTS)  # its source is made before this place, and its result used after

# Against a constant, only EQ, NE and the LT and GE forms remain.
EQ: Final = _comparison("eq", True)
NE: Final = _comparison("ne", True)
SLT: Final = _comparison("slt")
SGE: Final = _comparison("sge")
SGT: Final = _comparison("sgt")
SLE: Final = _comparison("sle")
ULT: Final = _comparison("ult")
UGE: Final = _comparison("uge")
UGT: Final = _comparison("ugt")
ULE: Final = _comparison("ule")

FOEQ: Final = _comparison("foeq", True)
FONE: Final = _comparison("fone", True)
FOLT: Final = _comparison("folt")
FOLE: Final = _comparison("fole")
FOGT: Final = _comparison("fogt")
FOGE: Final = _comparison("foge")
FORD: Final = _comparison("ford", True)
FUEQ: Final = _comparison("fueq", True)
FUNE: Final = _comparison("fune", True)
FULT: Final = _comparison("fult")
FULE: Final = _comparison("fule")
FUGT: Final = _comparison("fugt")
FUGE: Final = _comparison("fuge")
FUNO: Final = _comparison("funo", True)

INTEGER_COMPARISONS: Final = [EQ, NE, SLT, SGE, SGT, SLE, ULT, UGE, UGT, ULE]
FLOAT_COMPARISONS: Final = [FOEQ, FUNE, FONE, FUEQ, FOLT, FUGE, FOLE, FUGT, FOGT, FULE, FOGE, FULT, FORD, FUNO]

FADD: Final = _lanewise("fadd", True)
FSUB: Final = _lanewise("fsub")
FMUL: Final = _lanewise("fmul", True)
FDIV: Final = _lanewise("fdiv")
FNEG: Final = _lanewise("fneg")
FABS: Final = _lanewise("fabs")
FCOPYSIGN: Final = _lanewise("copysign")
FSQRT: Final = _lanewise("sqrt")
FMA: Final = _lanewise("fma")
FMULADD: Final = _lanewise("fmuladd")  # fused or not
FMINNUM: Final = _lanewise("minnum", True)
FMAXNUM: Final = _lanewise("maxnum", True)
FMINIMUM: Final = _lanewise("minimum", True)
FMAXIMUM: Final = _lanewise("maximum", True)
FMINIMUMNUM: Final = _lanewise("minimumnum", True)
FMAXIMUMNUM: Final = _lanewise("maximumnum", True)
FCLASS: Final = _lanewise("is.fpclass")  # value, mask of classes; gives a boolean
FMATH: Final = _lanewise("math")  # `detail` names the libm routine for doubles
FPEXT: Final = _lanewise("fpext")
FPTRUNC: Final = _lanewise("fptrunc")
FPTOSI: Final = _lanewise("fptosi")
FPTOUI: Final = _lanewise("fptoui")
FPTOSI_SAT: Final = _lanewise("fptosi.sat")
FPTOUI_SAT: Final = _lanewise("fptoui.sat")
SITOFP: Final = _lanewise("sitofp")
UITOFP: Final = _lanewise("uitofp")
FPTRUNC_ROUND: Final = _lanewise("fptrunc.round")  # value, a rounding mode as in FLT_ROUNDS
STRICT: Final = _op("strict", LANEWISE | EFFECTS)  # sees the floating-point environment; `detail` names the operation
FSIGNAL: Final = _op("fsignal", EFFECTS)  # raises invalid for any NaN; only for targets whose comparisons are all quiet
GET_FLOAT_CONTROL: Final = _op("get.fpenv", EFFECTS)  # an i32, as `Rules.float_control` describes it
SET_FLOAT_CONTROL: Final = _op("set.fpenv", EFFECTS)

BUILD_VECTOR: Final = _op("vector")
EXTRACT_LANE: Final = _op("extractelement")
INSERT_LANE: Final = _op("insertelement")
SHUFFLE: Final = _op("shufflevector")  # two vectors, then one constant index for each lane
REDUCE: Final = _op("reduce")  # [start,] vector; `detail` names the operation
GATHER: Final = _op("gather", LOADS)  # addresses, mask, fallback
SCATTER: Final = _op("scatter", STORES)  # value, addresses, mask

# Memory. `access.size` may be less than the type's size for the extending loads and for stores.
LOAD: Final = _op("load", LOADS)
ZEXTLOAD: Final = _op("zextload", LOADS)
SEXTLOAD: Final = _op("sextload", LOADS)
STORE: Final = _op("store", STORES)  # value, address
MEMCPY: Final = _op("memcpy", LOADS | STORES)  # destination, source, size
MEMMOVE: Final = _op("memmove", LOADS | STORES)
MEMSET: Final = _op("memset", STORES)
COPY_BYVAL: Final = _op("copy.byval", LOADS | STORES)  # a memcpy of constant size into an argument
ATOMIC_LOAD: Final = _op("atomic.load", LOADS | EFFECTS)
ATOMIC_STORE: Final = _op("atomic.store", STORES | EFFECTS)
ATOMIC_RMW: Final = _op("atomicrmw", LOADS | STORES | EFFECTS)  # address, operand; `detail` names the operation
CMPXCHG: Final = _op("cmpxchg", LOADS | STORES | EFFECTS)  # address, expected, new; gives the old value
CMPXCHG_FLAG: Final = _op("cmpxchg.flag", LOADS | STORES | EFFECTS)  # and whether it matched
FENCE: Final = _op("fence", EFFECTS)
TLS_ADDRESS: Final = _op("tls.address")
THREAD_POINTER: Final = _op("thread.pointer")
CLEAR_CACHE: Final = _op("clear_cache", EFFECTS)  # start, end
READ_COUNTER: Final = _op("counter", EFFECTS)  # an i64; `detail` is "cycle" or "steady"

# Control. A block's last instruction goes to its `successors`; BRANCH takes the first if its boolean is 1.
BRANCH: Final = _op("branch", BRANCHES)
JUMP_INDIRECT: Final = _op("jump.indirect", BRANCHES | STOPS)
JUMP_TABLE: Final = _op("jump.table", BRANCHES | STOPS)  # an index in range; `detail` is the JumpTable
ARGUMENTS: Final = _op("arguments", EFFECTS)
CALL: Final = _op("call", CALLS)  # callee, arguments; `detail` is the Call
RETURN: Final = _op("return", STOPS)
LANDING: Final = _op("landing", EFFECTS)  # gives the exception and its selector
RESUME: Final = _op("resume", CALLS)
TRAP: Final = _op("trap", EFFECTS)
DEBUG_TRAP: Final = _op("debugtrap", EFFECTS)

ALLOCATE: Final = _op("alloca", EFFECTS)  # size, alignment
STACK_SAVE: Final = _op("stacksave", EFFECTS)
STACK_RESTORE: Final = _op("stackrestore", EFFECTS)
FRAME_ADDRESS: Final = _op("frameaddress", EFFECTS)  # depth
RETURN_ADDRESS: Final = _op("returnaddress", EFFECTS)
RETURN_PLACE: Final = _op("addressofreturnaddress", EFFECTS)
VA_START: Final = _op("va_start", EFFECTS)
VA_COPY: Final = _op("va_copy", EFFECTS)
VA_ARG: Final = _op("va_arg", EFFECTS)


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
