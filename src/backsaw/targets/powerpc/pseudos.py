"""Constants, carry chains and vector transfers. Each stays whole until it has its registers."""

from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import signed
from backsaw.mir.ops import LOADS, STORES, Field, Op, Tree
from backsaw.select.constants import Constants
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import base, ra, rb, rt, vt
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


def _expand_is_nonzero(e: Emitter, instr: Instr) -> None:
    e.emit(P.ADDIC, R0, instr.args[0], -1)
    e.emit(P.SUBFE, instr.result, R0, instr.args[0])


def _expand_borrow(e: Emitter, instr: Instr) -> None:
    e.emit(P.SUBFC, R0, instr.args[1], instr.args[0])
    e.emit(P.SUBFE, instr.result, R0, R0)


def _expand_borrow_pair(e: Emitter, instr: Instr) -> None:
    low, high, other_low, other_high = instr.args
    e.emit(P.SUBFC, R0, other_low, low)
    e.emit(P.SUBFE, R0, other_high, high)
    e.emit(P.SUBFE, instr.result, R0, R0)


def _rounding_shift(shift: Op) -> Op:
    def expand(e: Emitter, instr: Instr) -> None:
        e.emit(shift, instr.result, *instr.args)
        e.emit(P.ADDZE, instr.result, instr.result)

    return Op(f"{shift.name}.addze {{ra}}, {{rs}}, {{sh}}", shift.defs, shift.args, size=8, expand=expand)


IS_NONZERO = Op("is.nonzero {rt}, {ra}", [rt], [ra], size=8, expand=_expand_is_nonzero)
BORROW = Op("borrow {rt}, {ra}, {rb}", [rt], [ra, rb], size=8, expand=_expand_borrow)  # all ones if ra is below rb
_pairs = [ra.but(name) for name in ("a", "b", "c", "d")]
BORROW_PAIR = Op("borrow.pair {rt}, {a}, {b}, {c}, {d}", [rt], _pairs, size=12, expand=_expand_borrow_pair)
DIVIDE_WORD_BY_POWER, DIVIDE_DOUBLEWORD_BY_POWER = _rounding_shift(P.SRAWI), _rounding_shift(P.SRADI)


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
