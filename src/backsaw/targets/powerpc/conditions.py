"""Tests, and the branches, selects and booleans that read them. Every test sets cr0.

A condition is twice the number of a bit, plus the value that the bit must have.
"""

from backsaw.ir.types import I32, I64, Type
from backsaw.late.flags import Flags
from backsaw.mir import generic as G
from backsaw.mir.code import Instr
from backsaw.mir.emitter import Emitter
from backsaw.mir.ops import CALLS, Field, Op, Tree
from backsaw.select.bundles import bundle
from backsaw.select.common import select_by_each
from backsaw.select.patterns import Patterns, boolean, on, x, y, z
from backsaw.stdlib import partial
from backsaw.targets.powerpc import addresses, pseudos, rotates
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import EQ, GT, LT, UNORDERED, rt

# The signed compare and the unsigned, each with a register and with an immediate.
_COMPARES = {I32: (P.CMPW, P.CMPWI, P.CMPLW, P.CMPLWI), I64: (P.CMPD, P.CMPDI, P.CMPLD, P.CMPLDI)}
_ALL_COMPARES = [P.FCMPU, *_COMPARES[I32], *_COMPARES[I64]]


def _is_set(bit: int) -> int:
    return 2 * bit + 1


def declare(p: Patterns, word: Type, has_isel: bool) -> None:
    for type in dict.fromkeys([I32, word]):
        _integer_tests(p, type)
    p.test(G.EQ(G.AND(x, rotates.high_field).of(I64), 0), _is_set(EQ), P.CMPDI(rotates.field_moved_down, 0))
    for generic, bit in {G.FOEQ: EQ, G.FOLT: LT, G.FOGT: GT, G.FUNO: UNORDERED}.items():
        p.test(generic(x, y), _is_set(bit), P.FCMPU(x, y))
    for generic, bits in {G.FOGE: (GT, EQ), G.FOLE: (LT, EQ), G.FONE: (LT, GT)}.items():
        p.test(generic(x, y), _is_set(EQ), bundle(P.FCMPU(x, y), P.CROR(EQ, *bits)))
    p.select(G.BRANCH(x), on(x, lambda condition: P.BRANCH_IF[condition >> 1][condition & 1]()))
    if has_isel:
        _selects(p)
    else:
        p.select(boolean(x), on(x, _READ_CONDITION))
        p.select(G.ULT(x.of(word), y), P.NEG(pseudos.BORROW(x, y)))
        p.select(G.UGE(x.of(word), y), P.ADDI(pseudos.BORROW(x, y), 1))


def _integer_tests(p: Patterns, type: Type) -> None:
    left, (signed, signed_immediate, unsigned, unsigned_immediate) = x.of(type), _COMPARES[type]
    p.test(G.EQ(left, y), _is_set(EQ), signed(x, y))
    for less, op, with_immediate in [(G.ULT, unsigned, unsigned_immediate), (G.SLT, signed, signed_immediate)]:
        field = with_immediate.args[1]
        p.test(less(left, y), _is_set(LT), op(x, y))
        p.test((G.SGT if less is G.SLT else G.UGT)(left, y), _is_set(GT), op(x, y))
        p.test(G.EQ(left, field), _is_set(EQ), with_immediate(x, field))
        p.test(less(left, field), _is_set(LT), with_immediate(x, field))
        for bound in (1, field.high + 1):  # zero suits a record form, and the other then fits
            p.test(less(left, bound), _is_set(GT) ^ 1, with_immediate(x, bound - 1))


def _isel(condition: int, if_true: object, if_false: object) -> Tree:
    if_set, if_clear = (if_true, if_false) if condition & 1 else (if_false, if_true)
    return P.ISEL_ZERO(if_clear, condition >> 1) if if_set == 0 else P.ISEL(if_set, if_clear, condition >> 1)


def _selects(p: Patterns) -> None:
    p.select(boolean(x), G.SELECT(x, 1, 0))
    for if_true, if_false in [(y, z), (0, z), (y, 0)]:
        p.select(G.SELECT(x, if_true, if_false), on(x, partial(_isel, if_true=if_true, if_false=if_false)))
    for type in (I32, I64):
        select_by_each(p, type)
        p.select(G.ABS(x).of(type), bundle(_COMPARES[type][1](x, 0), P.ISEL(P.NEG(x), x, LT)))


def _read_condition(e: Emitter, instr: Instr) -> None:
    bit, wanted = divmod(instr.args[0].number, 2)
    e.emit(P.MFOCRF if "mfocrf" in e.function.target.features else P.MFCR, instr.result)
    e.emit(P.RLWINM, instr.result, instr.result, bit + 1, 31, 31)
    if not wanted:
        e.emit(P.XORI, instr.result, instr.result, 1)


_READ_CONDITION = Op("condition {rt}, {condition}", [rt], [Field("condition")], size=12, expand=_read_condition)


def flags(word: Type) -> Flags:
    """What instructions do to cr0."""
    cr0 = Flags()
    cr0.compares = set(_ALL_COMPARES)
    cr0.writers = {*_ALL_COMPARES, *P.RECORDING.values(), *P.STORE_CONDITIONAL.values(), P.CROR}
    cr0.keepers |= {op for op in P.DECLARED if op not in cr0.writers and not op.flags & CALLS}
    cr0.keepers |= {P.STACK_ADDRESS, addresses.TOC_HIGH, *addresses.FROM_GOT2.values()}
    cr0.readers = {P.ISEL, P.ISEL_ZERO, P.MFCR, P.MFOCRF, P.CROR, *P.RETURN_IF}
    cr0.zero_tests = {P.CMPDI if word is I64 else P.CMPWI}
    cr0.recording = P.RECORDING
    cr0.after_recording = {op: op for op in cr0.readers}
    return cr0
