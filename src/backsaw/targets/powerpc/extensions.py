"""On a 64-bit core the upper half of an i32's register is unknown, but many instructions do extend their result."""

from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.pseudos import CONSTANTS
from backsaw.tune.extensions import BOTH, SIGN, ZERO, Extensions


def _is_equality(test: Instr) -> bool:
    return (
        test.args[-1].number == P.EQ if test.op.second in (P.ISEL, P.ISEL_ZERO) else test.op.second in P.BRANCH_IF[P.EQ]
    )


def _of_number(args: list[Value]) -> int:
    return 0 if args[0].kind != CONSTANT or args[0].signed_bits > 32 else BOTH if args[0].number >= 0 else SIGN


def _of_clearing(args: list[Value]) -> int:
    return BOTH if args[-1].number > 32 else ZERO if args[-1].number == 32 else 0


def declare() -> Extensions:
    e = Extensions(P.CMPWI, P.CMPDI, _is_equality)
    e.recording = P.RECORDING
    e.extenders = {P.ZERO_EXTEND: ZERO, P.EXTSW: SIGN}
    e.always = dict.fromkeys([P.SRWI, P.CNTLZW, P.CNTLZD, P.CNTTZW, P.CNTTZD, P.POPCNTD, P.ANDI], BOTH)
    e.always |= dict.fromkeys([P.SLW, P.SRW, P.SLWI, P.ROTLW, P.ANDIS, P.ZERO_EXTEND], ZERO)
    e.always |= dict.fromkeys([P.SRAW, P.SRAWI, P.EXTSB, P.EXTSH, P.EXTSW], SIGN)
    for load, extension in [(P.LBZ, BOTH), (P.LHZ, BOTH), (P.LWZ, ZERO), (P.LHA, SIGN), (P.LWA, SIGN)]:
        e.always |= {load.offset: extension, load.indexed: extension}
    for reversals in P.LOAD_REVERSED:
        e.always |= {reversals[2]: BOTH, reversals[4]: ZERO}
    e.by_immediates = {P.LI: _of_number, P.LIS: _of_number, CONSTANTS.pair: _of_number}
    e.by_immediates |= {P.RLDICL: _of_clearing, P.SRDI: _of_clearing}
    e.by_immediates[P.RLWINM] = lambda args: 0 if args[2].number > args[3].number else BOTH if args[2].number else ZERO
    e.bitwise |= {P.AND, P.OR, P.XOR, P.ORI, P.XORI, P.ISEL, P.ISEL_ZERO}
    e.masks, e.sums = {P.AND}, {P.ADD, P.ADDI}
    e.inserts = {P.RLWIMI: lambda args: args[3].number <= args[4].number}
    return e
