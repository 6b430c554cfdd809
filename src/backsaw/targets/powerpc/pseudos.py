"""Constants, carry chains and vector transfers. Each stays whole until it has its registers."""

from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import LOADS, STORES, Field, Op, Tree
from backsaw.select.constants import Constants
from backsaw.select.sequences import sequence
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import base, fa, fb, ft, ra, rb, rt, vt
from backsaw.targets.powerpc.registers import R0


def split(value: int) -> tuple[int, int]:
    """What `addis` and a sixteen-bit offset must hold to add up to `value`."""
    low = signed(value, 16)
    return signed((value - low) >> 16, 16), low


def _plan(value: int, bits: int) -> list[Tree]:
    if value == signed(value, 16):
        return [P.LI(value)]
    low = [P.ORI(value & 0xFFFF)] if value & 0xFFFF else []
    if value == signed(value, 32):
        return [P.LIS(value >> 16), *low]
    middle = [P.ORIS(value >> 16 & 0xFFFF)] if value >> 16 & 0xFFFF else []
    ways = [[*CONSTANTS.steps(value >> 32), P.SLDI(32), *middle, *low]]
    trailing = (value & -value).bit_length() - 1
    leading = 64 - value.bit_length() if value > 0 else 0
    core = signed(value >> trailing, 64 - leading - trailing)  # the ones that extend it are masked off
    if core == signed(core, 32):
        ways.append([*CONSTANTS.steps(core), P.RLDIC(trailing, leading)])
    return min(ways, key=len)


CONSTANTS: Constants = Constants(rt, _plan, 5)
set_number = CONSTANTS.emit

IS_NONZERO = sequence("is.nonzero", [rt], [ra], P.ADDIC(R0, ra, -1), P.SUBFE(rt, R0, ra))
# All ones if the first number is below the second.
_subtract, _borrow = P.SUBFC(R0, rb, ra), P.SUBFE(rt, R0, R0)
_high, _other = ra.but("high"), rb.but("other")
BORROW = sequence("borrow", [rt], [ra, rb], _subtract, _borrow)
BORROW_PAIR = sequence("borrow.pair", [rt], [ra, _high, rb, _other], _subtract, P.SUBFE(R0, _other, _high), _borrow)
DIVIDE_BY_POWER = [
    sequence(f"{op.name}.addze", [rt], op.args, op(rt, *op.args), P.ADDZE(rt, rt)) for op in (P.SRAWI, P.SRADI)
]
# The other half of a float's VSX register may look like a NaN, and comparing that would raise the invalid flag.
_spare = ft.but("spare", early=True)
_fills = P.JOIN_FLOATS(_spare, fb, fb), P.JOIN_FLOATS(ft, fa, fa)
MASK_EQUAL, MASK_GREATER, MASK_AT_LEAST = (
    sequence(f"{op.name}.float", [ft, _spare], [fa, fb], *_fills, op(ft, ft, _spare))
    for op in (P.MASK_EQUAL, P.MASK_GREATER, P.MASK_AT_LEAST)
)


def _expand_vector_transfer(e: Emitter, instr: Instr) -> None:
    vector, address, offset = instr.defs + instr.args
    set_number(e, R0, offset.number)
    e.emit(P.LVX if instr.defs else P.STVX, vector, address, R0, access=instr.access)


# The callee finds its TOC through r12, which the epilogue may have used.
_READ_CTR_INTO_R12 = P.MFLR.bits ^ 1 << 16 | 12 << 21
TAIL_TO_GLOBAL_ENTRY = Op("mfctr %r12\nbctr", [], [], _READ_CTR_INTO_R12 << 32 | P.BCTR.bits, P.TAIL_CTR.flags, size=8)

_offset = Field("imm", low=-(1 << 31), high=(1 << 31) - 1)
LOAD_VECTOR = Op("lv {vt}, {imm}({ra})", [vt], [base, _offset], 0, LOADS, size=12, expand=_expand_vector_transfer)
STORE_VECTOR = Op("stv {vt}, {imm}({ra})", [], [vt, base, _offset], 0, STORES, size=12, expand=_expand_vector_transfer)
