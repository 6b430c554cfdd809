"""Branches, selects and booleans.

Each is one pseudo-instruction with its comparison, so until they are expanded cr0 holds nothing from one to the next.
"""

from collections.abc import Callable
from typing import NamedTuple

from backsaw.ir.types import FLOAT, I64, Type
from backsaw.late.flags import Flags
from backsaw.late.relax import destination
from backsaw.mir import generic as G
from backsaw.mir.builder import Builder
from backsaw.mir.code import CONSTANT, Instr, Value
from backsaw.mir.emitter import Emitter
from backsaw.mir.function import Function
from backsaw.mir.ops import BRANCHES, CALLS, COMPARES, Field, Op, opposites
from backsaw.select.matcher import Match
from backsaw.targets.powerpc import addresses, pseudos, rotates
from backsaw.targets.powerpc import instructions as P
from backsaw.targets.powerpc.instructions import EQ, GT, LT, UNORDERED, near, rt, simm16, uimm16

EITHER = 4  # EITHER + n stands for the two of LT, GT and EQ other than n
# Each comparison holds when its bit is set, and its inverse when it is clear.
_BITS = {G.EQ: EQ, G.SLT: LT, G.SGT: GT, G.ULT: LT, G.UGT: GT, G.FOEQ: EQ, G.FOLT: LT, G.FOGT: GT, G.FUNO: UNORDERED}
_BITS |= {G.FOGE: EITHER + LT, G.FOLE: EITHER + GT, G.FONE: EITHER + EQ}
_UNSIGNED = {G.ULT, G.UGT, G.ULE, G.UGE}
# By whether the operands are doublewords, then unsigned, then the second an immediate.
_COMPARES = [[[P.CMPW, P.CMPWI], [P.CMPLW, P.CMPLWI]], [[P.CMPD, P.CMPDI], [P.CMPLD, P.CMPLDI]]]
_ALL_COMPARES = [P.FCMPU, *(op for width in _COMPARES for pair in width for op in pair)]


class Test(NamedTuple):
    compare: Op
    left: Value
    right: Value
    bit: int
    wanted: bool


def _test(b: Builder, op: Op, left: Value, right: Value) -> Test:
    wanted = op in _BITS
    bit = _BITS[op if wanted else G.inverse(op)]
    if left.type.kind == FLOAT:
        return Test(P.FCMPU, left, right, bit, wanted)
    unsigned, is_small = op in _UNSIGNED, False
    if right.kind == CONSTANT:
        if bit == EQ and right.number == 0:
            left = rotates.field_to_test(b, left)
        unsigned = unsigned or (bit == EQ and right.number > 0x7FFF)
        field = uimm16 if unsigned else simm16
        if bit == LT and right.number in (1, field.high + 1):  # zero suits a record form, and the other then fits
            right, bit, wanted = b.constant(right.type, right.number - 1), GT, not wanted
        is_small = field.fits(right.number)
    return Test(_COMPARES[left.type is I64][unsigned][is_small], left, right, bit, wanted)


def _test_of(b: Builder, condition: Value) -> Test:
    made = condition.definition
    if made is not None and made.op is G.XOR and made.args[1].equals(1) and made.args[0].unsigned_bits == 1:
        test = _test_of(b, made.args[0])
        return test._replace(wanted=not test.wanted)
    if made is not None and made.op.flags & COMPARES:
        return _test(b, made.op, *made.args)
    return _test(b, G.NE, condition, b.constant(condition.type, 0))


def branch(b: Builder, match: Match) -> None:
    compare, left, right, bit, wanted = _test_of(b, match.instr.args[0])
    b.machine(_BRANCHES[compare][wanted], left, right, bit)


def select(b: Builder, match: Match) -> Value:
    return _select_by(b, *match.instr.args)


def _select_by(b: Builder, condition: Value, if_true: Value, if_false: Value) -> Value:
    """Two conditions select one after the other, so that neither becomes a number."""
    made = condition.definition
    if made is not None and condition.uses == 1 and made.op in (G.AND, G.OR) and _is_comparison(made.args[0]):
        first, second = made.args
        if _is_comparison(second):
            inner = _select(b, _test_of(b, second), if_true, if_false)
            if_true, if_false = (inner, if_false) if made.op is G.AND else (if_true, inner)
            condition = first
    return _select(b, _test_of(b, condition), if_true, if_false)


def _is_comparison(value: Value) -> bool:
    return value.definition is not None and value.definition.op.flags & COMPARES != 0


def _select(b: Builder, test: Test, if_true: Value, if_false: Value) -> Value:
    if_set, if_clear = (if_true, if_false) if test.wanted else (if_false, if_true)
    if if_set.equals(0):
        return b.machine(_CLEARS[test.compare], test.left, test.right, test.bit, if_clear, type=if_true.type)
    return b.machine(_SELECTS[test.compare], test.left, test.right, test.bit, if_set, if_clear, type=if_true.type)


def boolean(b: Builder, match: Match) -> Value:
    """For the comparisons that have no shorter pattern."""
    op, (left, right), word = match.instr.op, match.instr.args, b.word
    test = _test(b, op, left, right)
    if "isel" in b.target.features:
        return _select(b, test, b.constant(word, 1), b.constant(word, 0))
    if op in _UNSIGNED and left.type is word:
        borrow = b.machine(pseudos.BORROW, *((left, right) if op is G.ULT or op is G.UGE else (right, left)))
        return b.machine(P.NEG, borrow, type=word) if op in _BITS else b.machine(P.ADDI, borrow, 1, type=word)
    bit = b.machine(_READS[test.compare], test.left, test.right, test.bit, type=word)
    return bit if test.wanted else b.machine(P.XORI, bit, 1, type=word)


def _compare(e: Emitter, compare: Op, instr: Instr) -> int:
    """Gives the bit of cr0 that then has the answer."""
    bit = instr.args[2].number
    e.emit(compare, instr.args[0], instr.args[1])
    if bit < EITHER:
        return bit
    e.emit(P.CROR, EQ, *(other for other in (LT, GT, EQ) if other != bit - EITHER))
    return EQ


def _pseudos(
    name: str, defs: list[Field], args: list[Field], use: Callable[[Emitter, Instr, int], object]
) -> dict[Op, Op]:
    """One for each comparison, whose two operands and a bit come before `args`."""

    def declare(compare: Op) -> Op:
        def expand(e: Emitter, instr: Instr) -> None:
            use(e, instr, _compare(e, compare, instr))

        fields = [*compare.args, Field("bit"), *args]
        operands = ", ".join(f"{{{field.name}}}" for field in defs + fields)
        return Op(f"{compare.name}.{name} {operands}", defs, fields, 0, 0 if defs else BRANCHES, size=16, expand=expand)

    return {compare: declare(compare) for compare in _ALL_COMPARES}


def _read_bit(e: Emitter, instr: Instr, bit: int) -> None:
    e.emit(P.MFOCRF if "mfocrf" in e.function.target.features else P.MFCR, instr.result)
    e.emit(P.RLWINM, instr.result, instr.result, bit + 1, 31, 31)


_set, _clear = rt.but("if_set"), rt.but("if_clear")
_IF_CLEAR = _pseudos("bf", [], [near], lambda e, instr, bit: e.emit(P.BRANCH_IF[bit][0], instr.args[3]))
_IF_SET = _pseudos("bt", [], [near], lambda e, instr, bit: e.emit(P.BRANCH_IF[bit][1], instr.args[3]))
_BRANCHES = {compare: (_IF_CLEAR[compare], _IF_SET[compare]) for compare in _ALL_COMPARES}
for _pair in _BRANCHES.values():
    opposites(*_pair)
_SELECTS = _pseudos("isel", [rt], [_set, _clear], lambda e, i, bit: e.emit(P.ISEL, i.result, *i.args[3:], bit))
_CLEARS = _pseudos("isel0", [rt], [_clear], lambda e, i, bit: e.emit(P.ISEL_ZERO, i.result, i.args[3], bit))
_READS = _pseudos("bit", [rt], [], _read_bit)
# Each test of a word against an immediate, and the same for a doubleword.
WIDENED = {family[P.CMPWI]: family[P.CMPDI] for family in (_IF_CLEAR, _IF_SET, _SELECTS, _CLEARS, _READS)}
SELECTS = {*_SELECTS.values(), *_CLEARS.values()}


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


def _only_returns(instrs: list[Instr]) -> bool:
    return bool(instrs) and instrs[-1].op is P.BLR and all(instr.op is G.DIRECTIVE for instr in instrs[:-1])


def return_conditionally(function: Function) -> None:
    """A branch to a bare return returns by itself."""
    returns = {block for block in function.blocks if _only_returns(block.instrs)}
    for block in function.blocks if returns and function.level else []:
        for instr in block.instrs[-2:]:
            if instr.op in P.RETURN_IF and destination(instr) in returns:
                instr.op, instr.args = P.RETURN_IF[instr.op], []
